import type { Cancel, Clock } from '../../util/clock';
import { Semaphore } from '../../util/semaphore';

// Together these stay below the transport's 64 sending connections.
const WORKING = 8;
const MAX_SLOW = 36;
const FOR_STALLED = 16;
const SLOW_MS = 250;

export interface SendSlot {
  /** Says that the wait for the broker begins. The signal ends it, if its connection is needed for another send. */
  startWaiting(): AbortSignal | undefined;
  /** The broker kept it waiting. */
  readonly slow: boolean;
  release(): void;
}

/**
 * Bounds the pages that are on their way to the broker, so that no number of stalled destinations can hold up another.
 * A send that turns slow gives up its working slot, and the oldest of too many slow ones is ended. Destinations that are
 * known to stall take turns in slots of their own, where nothing hurries them.
 */
export class SendSlots {
  private working = 0;
  private readonly waiting: (() => void)[] = [];
  /** Oldest first. */
  private readonly slow = new Set<AbortController>();
  private readonly forStalled = new Semaphore(FOR_STALLED);

  constructor(private readonly clock: Clock) {}

  async acquire(stalled: boolean): Promise<SendSlot> {
    if (stalled) {
      await this.forStalled.acquire();
      return { startWaiting: () => undefined, slow: true, release: () => this.forStalled.release() };
    }
    if (this.working < WORKING) this.working++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));

    let controller: AbortController | undefined;
    let cancel: Cancel | undefined;
    const slot = {
      slow: false,
      startWaiting: () => {
        controller = new AbortController();
        cancel = this.clock.upkeep(SLOW_MS, () => {
          slot.slow = true;
          this.addSlow(controller!);
          this.passOn();
        });
        return controller.signal;
      },
      release: () => {
        cancel?.();
        if (slot.slow) this.slow.delete(controller!);
        else this.passOn();
      },
    };
    return slot;
  }

  private addSlow(controller: AbortController): void {
    if (this.slow.add(controller).size <= MAX_SLOW) return;
    const [oldest] = this.slow;
    this.slow.delete(oldest!);
    oldest!.abort(new Error('no receipt, while many other destinations waited for theirs'));
  }

  /** While sends are stalling, the newest waiter goes first, because the older ones are probably stalled too. */
  private passOn(): void {
    const next = this.slow.size > 0 ? this.waiting.pop() : this.waiting.shift();
    if (next) next();
    else this.working--;
  }
}
