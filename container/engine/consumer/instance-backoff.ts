import type { Cancel, Clock } from '../../util/clock';
import { messageOf } from '../../util/failures';
import { backoff } from '../../util/backoff';

const WAITS = { firstMs: 100, slowestMs: 10_000 };

/** Slows a bean whose constructor or `postConstruct` fails. Its messages are not at fault, so they spend no attempt. */
export class InstanceBackoff {
  /** Why no instance can be made, while that is so. */
  error: string | undefined;
  private failures = 0;
  private cancel: Cancel | undefined;
  private stopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly onRetry: () => void,
  ) {}

  get waiting(): boolean {
    return this.cancel !== undefined;
  }

  failed(error: unknown): void {
    if (this.waiting || this.stopped) return;
    this.error = messageOf(error);
    this.cancel = this.clock.after(backoff(WAITS, this.failures++), () => {
      this.cancel = undefined;
      this.onRetry();
    });
  }

  succeeded(): void {
    this.error = undefined;
    this.failures = 0;
  }

  stop(): void {
    this.stopped = true;
    this.cancel?.();
  }
}
