import type { Receipt } from '../../transport/contract';
import type { Inbox } from '../../store/legacy/inbox';
import type { InboundMessage } from './inbound-message';

const MAX_HOLD_MS = 30_000;
/** Their rows are looked up every second, in one statement. */
const MAX_HELD = 5000;

/**
 * The broker's copies of messages that wait in the inbox. As in JMS, they stay unacknowledged for a while. A retry
 * reads the inbox row, so acknowledging a copy early loses nothing, and frees the prefetch window.
 */
export class HeldCopies {
  private readonly copies = new Map<string, { receipt: Receipt; since: number }>();

  constructor(
    private readonly inbox: Inbox,
    private readonly capacity: number,
  ) {}

  /** Takes over the entry's receipt, now that its row is stored. */
  hold(entry: InboundMessage, dueAt: number | null, now: number): void {
    const { key, receipt } = entry;
    entry.receipt = undefined;
    if (receipt) {
      this.release(key);
      this.copies.set(key, { receipt, since: now });
      receipt.unload?.(true);
    }
    const since = this.copies.get(key)?.since ?? now;
    // With no id, a redelivered copy could not be matched with the row.
    if (entry.id === undefined || (dueAt ?? now) - since > MAX_HOLD_MS) this.release(key);
    if (this.copies.size > Math.min(this.capacity, MAX_HELD)) this.release(this.copies.keys().next().value!);
  }

  /** Unless it has been `handled`, a message whose body the inbox may lack is left in the broker's dead letter queue. */
  release(key: string, handled = false): void {
    if (this.copies.size === 0) return;
    if (!handled) this.reject(key);
    this.copies.get(key)?.receipt.acknowledge();
    this.copies.delete(key);
  }

  reject(key: string): void {
    this.copies.get(key)?.receipt.reject?.();
  }

  /** Lets go of copies that have waited too long, or whose rows another container has finished. */
  async review(now: number): Promise<void> {
    const keys = [...this.copies.keys()];
    const rows = await this.inbox.find(keys, 'upkeep');
    for (const key of keys) {
      const since = this.copies.get(key)?.since ?? now;
      const state = rows.get(key)?.state;
      if (state !== 'waiting' || now - since > MAX_HOLD_MS) this.release(key, state === 'done');
    }
  }
}
