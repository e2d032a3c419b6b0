import { worded } from '../../../beans/duration';
import type { OrderingModel } from '../../../descriptors/model';
import type { Clock } from '../../util/clock';
import type { Statement } from '../../store/database';
import { failureKind } from '../../store/errors';
import type { Inbox } from '../../store/legacy/inbox';
import { headOf, moveCursor, wake, type Sequences } from '../../store/legacy/sequences';
import type { Transaction } from '../../transactions/transaction';
import type { InboundMessage } from './inbound-message';

export type Parking =
  | { result: 'parked'; dueAt: number | null; skipped?: { from: number; to: number } }
  | { result: 'in-turn'; skipped?: { from: number; to: number } }
  | { result: 'duplicate' }
  | { result: 'expired' };

const MAX_CATCH_UP_MS = 10_000;

/** In one order everywhere, so that two batches cannot deadlock on their cursors. */
function byKey(entries: InboundMessage[]): InboundMessage[] {
  return entries.toSorted((a, b) => (a.orderingKey!.key < b.orderingKey!.key ? -1 : 1));
}

/** Releases each key's messages in order. Without a sequence field, it numbers them itself as they arrive. */
export class Sequencer {
  private caughtUpAt = 0;
  private contended = false;

  constructor(
    private readonly ordering: OrderingModel,
    private readonly sequences: Sequences,
    private readonly inbox: Inbox,
    private readonly clock: Clock,
  ) {}

  /** After a pause, a missing number may be waiting on the broker. No gap times out until it has had time to arrive. */
  allowCatchingUp(): void {
    this.caughtUpAt = this.clock.now() + Math.min(this.ordering.gapTimeoutMs ?? 0, MAX_CATCH_UP_MS);
  }

  /** Compares the entry's number with its key's cursor. A number that is already past sets the entry's `defect`. */
  async judge(entry: InboundMessage): Promise<'DONE' | 'EARLY' | 'UNUSABLE'> {
    const position = entry.position!;
    const { next = this.ordering.first, last } = await this.sequences.cursor(position.key);
    const byArrival = this.ordering.sequence === undefined;
    // A dead letter that was skipped and then replayed joins the end of the line.
    if (byArrival && (position.sequence ?? -Infinity) < next) position.sequence = Math.max(next, last + 1);
    if (position.sequence! >= next) return position.sequence === next ? 'DONE' : 'EARLY';
    entry.defect = `Sequence number ${position.sequence} of key ${this.nameOf(entry)} is already past; the next is ${next}`;
    return 'UNUSABLE';
  }

  /** Stores an early entry, or applies the gap policy if it has waited too long. The caller commits. */
  async park(entry: InboundMessage, transaction: Transaction): Promise<Parking> {
    const { first, gapPolicy, gapTimeoutMs = Infinity } = this.ordering;
    const { key } = entry.position!;
    const sequence = entry.position!.sequence!;
    const now = this.clock.now();
    const next = (await transaction.run([this.sequences.lock(entry.orderingKey!, first, now)]))[0]!.rows[0]!
      .next as number;
    if (sequence <= next) return { result: 'in-turn' };

    const expiresAt =
      gapPolicy === 'wait' ? Infinity : Math.max(entry.counts.receivedAt + gapTimeoutMs, this.caughtUpAt);
    let skipped: { from: number; to: number } | undefined;
    if (expiresAt <= now) {
      const head = Math.min(
        ((await transaction.run([headOf(key, next)]))[0]!.rows[0]!.head as number | null) ?? sequence,
        sequence,
      );
      if (head > next && gapPolicy === 'deadLetter') {
        entry.defect = `Sequence number ${next} of key ${this.nameOf(entry)} did not arrive within the gapTimeout of ${worded(gapTimeoutMs)}`;
        return { result: 'expired' };
      }
      if (head > next) {
        skipped = { from: next, to: head - 1 };
        await transaction.run([moveCursor(key, head, now), wake(key, head, head)]);
        if (head === sequence) return { result: 'in-turn', skipped };
      }
    }
    // An overdue entry gets no due time. It is woken when it becomes the lowest waiting number of its key.
    const dueAt = expiresAt > now && expiresAt < Infinity ? expiresAt : null;
    const counts = { ...entry.counts, crashCount: 0 };
    const [stored] = await transaction.run([this.inbox.store(entry, { state: 'waiting', dueAt, counts }, now)]);
    return stored!.count === 1 ? { result: 'parked', dueAt, skipped } : { result: 'duplicate' };
  }

  /**
   * Above READ COMMITTED, a cursor cannot move if a peer has parked a message behind it since the bean began. Where such a
   * level is the default, or once that has happened, cursors are locked with the claim. The peer then waits, and the bean
   * need not run again.
   */
  locksForClaim(entries: InboundMessage[]): Statement[] {
    if (!this.contended && !this.sequences.mayConflict) return [];
    return byKey(entries).map(({ orderingKey }) =>
      this.sequences.lock(orderingKey!, this.ordering.first, this.clock.now()),
    );
  }

  /** Moves the entries' cursors on, and wakes their successors. */
  async advance(entries: InboundMessage[], transaction: Transaction): Promise<{ inTurn: boolean; woke: boolean }> {
    const sorted = byKey(entries);
    const now = this.clock.now();
    const advances = sorted.map(({ orderingKey, position }) =>
      this.sequences.advance(orderingKey!, position!.sequence!, now),
    );
    const wakes = sorted.flatMap((entry) => {
      const { key, sequence } = entry.position!;
      return [wake(key, sequence!, sequence! + 1), ...this.afterLeaving(entry)];
    });
    const results = await transaction.run([...advances, ...wakes]).catch((error: unknown) => {
      this.contended ||= failureKind(error) === 'contention';
      throw error;
    });
    return {
      inTurn: results.slice(0, advances.length).every(({ count }) => count === 1),
      woke: results.slice(advances.length).some(({ count }) => count > 0),
    };
  }

  /**
   * Creates the cursor, so that the dead letter can be skipped later, and locks it so that nothing is parked meanwhile.
   */
  afterDeadLetter(entry: InboundMessage): Statement[] {
    if (!entry.orderingKey) return [];
    return [this.sequences.lock(entry.orderingKey, this.ordering.first, this.clock.now()), ...this.afterLeaving(entry)];
  }

  /** What must follow when an entry leaves the line, whether done or dead. */
  private afterLeaving({ position }: InboundMessage): Statement[] {
    const timed = this.ordering.gapPolicy !== 'wait' && position?.sequence !== undefined;
    return timed ? [this.sequences.wakeOverdueHead(position.key, position.sequence!)] : [];
  }

  nameOf(entry: InboundMessage): string {
    return JSON.stringify(entry.orderingKey!.fields).slice(0, 200);
  }
}
