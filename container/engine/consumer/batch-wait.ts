import type { Cancel, Clock } from '../../util/clock';
import type { Backlog } from './backlog';

/** Holds a batch back until it is full, or its first message has waited `maxWait`. */
export class BatchWait {
  private cancel: Cancel | undefined;
  private expired = false;

  constructor(
    private readonly maxWaitMs: number,
    private readonly clock: Clock,
    private readonly onExpired: () => void,
  ) {}

  /** The caller takes a batch if so, and the wait then starts afresh. */
  isOver(backlog: Backlog, size: number): boolean {
    const count = backlog.size;
    if (count >= size || backlog.urgent || this.expired) {
      this.stop();
      return true;
    }
    if (count > 0) {
      this.cancel ??= this.clock.after(this.maxWaitMs, () => {
        this.expired = true;
        this.onExpired();
      });
    }
    return false;
  }

  stop(): void {
    this.cancel?.();
    this.cancel = undefined;
    this.expired = false;
  }
}
