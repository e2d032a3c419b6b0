import type { Delivery } from '../delivery/delivery';
import type { InboundMessage } from '../delivery/inbound-message';
import type { Inbox } from '../../store/contract';
import type { Backlog } from './backlog';

const REVIEWED_AT_ONCE = 2000;

/** Keeps a group's turn while one of its messages waits in the inbox for a retry, a deferral or a rate limit. */
export class MessageGroups {
  /** The turns that are kept, by the inbox key of the message that each waits for. */
  private readonly kept = new Map<string, string>();

  constructor(
    private readonly backlog: Backlog,
    private readonly inbox: Inbox,
    private readonly onReleased: () => void,
  ) {}

  /** Passes on the turn of a message whose delivery has ended, unless its group must wait for it. */
  finished({ key, turn, grouped }: InboundMessage, { outcome, dueAt, losesPlace }: Delivery): void {
    const isPutOff = outcome === 'rolled-back' || (outcome === 'deferred' && !losesPlace);
    const comesBack = outcome === 'parked' || (isPutOff && dueAt !== undefined);
    // After a restart, the broker's copy shows which group a stored message belongs to.
    const stillWaits = outcome === 'duplicate' && dueAt !== undefined;
    if (grouped && (comesBack || stillWaits)) return void this.kept.set(key, turn);
    this.backlog.passTurn({ turn });
    if (!comesBack && outcome !== 'duplicate') this.release(key);
  }

  /** Another container may have finished a message. Each call looks up the next few. */
  async review(): Promise<void> {
    const some: [string, string][] = [];
    for (const kept of this.kept) if (some.push(kept) === REVIEWED_AT_ONCE) break;
    const found = await this.inbox.find(
      some.map(([key]) => key),
      true,
    );
    const finished = some.filter(([key]) => found.get(key)?.state !== 'waiting');
    for (const [key] of finished) this.release(key);
    for (const [key, turn] of some) if (this.kept.delete(key)) this.kept.set(key, turn);
    if (finished.length > 0) this.onReleased();
  }

  private release(key: string): void {
    const turn = this.kept.get(key);
    if (turn === undefined) return;
    this.kept.delete(key);
    this.backlog.passTurn({ turn });
  }
}
