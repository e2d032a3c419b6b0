import { worded } from '../../beans/duration';
import type { OrderingModel } from '../../descriptors/model';
import type { Clock } from '../clock';
import type { Statement } from '../database/database';
import type { Inbox } from '../store/inbox';
import { headOf, moveCursor, wake, wakeOverdueHead, type Sequences } from '../store/sequences';
import type { Transaction } from '../transactions/transaction';
import type { Entry } from './entry';

export type Parking =
  | { result: 'parked'; dueAt: number | null; skipped?: { from: number; to: number } }
  | { result: 'in-turn'; skipped?: { from: number; to: number } }
  | { result: 'duplicate' }
  | { result: 'expired' };

const LONGEST_CATCH_UP_MS = 10_000;

/** Releases each key's messages in order. Without a sequence field, it numbers them itself as they arrive. */
export class Sequencer {
  private caughtUpAt = 0;

  constructor(
    private readonly ordering: OrderingModel,
    private readonly sequences: Sequences,
    private readonly inbox: Inbox,
    private readonly clock: Clock,
  ) {}

  /** After a spell of not consuming, a missing number may be on the broker. No gap times out until it could arrive. */
  allowCatchingUp(): void {
    this.caughtUpAt = this.clock.now() + Math.min(this.ordering.gapTimeoutMs ?? 0, LONGEST_CATCH_UP_MS);
  }

  /** Where the entry stands. One that is too late is given its defect. */
  async judge(entry: Entry): Promise<'DONE' | 'EARLY' | 'UNUSABLE'> {
    const place = entry.place!;
    const { next = this.ordering.first, last } = await this.sequences.cursor(place.key);
    const byArrival = this.ordering.sequence === undefined;
    // A dead letter that was skipped and then replayed joins the end of the line.
    if (byArrival && (place.sequence ?? -Infinity) < next) place.sequence = Math.max(next, last + 1);
    if (place.sequence! >= next) return place.sequence === next ? 'DONE' : 'EARLY';
    entry.defect = `Sequence number ${place.sequence} of key ${this.nameOf(entry)} is already past; the next is ${next}`;
    return 'UNUSABLE';
  }

  /** Stores an early entry, or applies the gap policy if it has waited too long. The caller commits. */
  async park(entry: Entry, transaction: Transaction): Promise<Parking> {
    const { first, gapPolicy, gapTimeoutMs = Infinity } = this.ordering;
    const { key } = entry.place!;
    const sequence = entry.place!.sequence!;
    const now = this.clock.now();
    const next = (await transaction.run([this.sequences.lock(entry.line!, first, now)]))[0]!.rows[0]!.next as number;
    if (sequence <= next) return { result: 'in-turn' };

    const expiresAt =
      gapPolicy === 'wait' ? Infinity : Math.max(entry.tally.receivedAt + gapTimeoutMs, this.caughtUpAt);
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
    // An overdue entry that is behind no gap just now is woken when it reaches the head of the line.
    const dueAt = expiresAt > now && expiresAt < Infinity ? expiresAt : null;
    const tally = { ...entry.tally, orphanings: 0 };
    const [stored] = await transaction.run([this.inbox.store(entry, { state: 'waiting', dueAt, tally }, now)]);
    return stored!.count === 1 ? { result: 'parked', dueAt, skipped } : { result: 'duplicate' };
  }

  /** Moves the entries' cursors on, and wakes their successors. */
  async advance(entries: Entry[], transaction: Transaction): Promise<{ inTurn: boolean; woke: boolean }> {
    // In one order everywhere, so that two batches cannot deadlock on their cursors.
    const sorted = entries.toSorted((a, b) => (a.line!.key < b.line!.key ? -1 : 1));
    const now = this.clock.now();
    const advances = sorted.map(({ line, place }) => this.sequences.advance(line!, place!.sequence!, now));
    const wakes = sorted.flatMap((entry) => {
      const { key, sequence } = entry.place!;
      return [wake(key, sequence!, sequence! + 1), ...this.afterLeaving(entry)];
    });
    const results = await transaction.run([...advances, ...wakes]);
    return {
      inTurn: results.slice(0, advances.length).every(({ count }) => count === 1),
      woke: results.slice(advances.length).some(({ count }) => count > 0),
    };
  }

  /** The cursor is made, so that a dead letter can be skipped, and locked against a message being parked behind it. */
  afterDying(entry: Entry): Statement[] {
    if (!entry.line) return [];
    return [this.sequences.lock(entry.line, this.ordering.first, this.clock.now()), ...this.afterLeaving(entry)];
  }

  /** What must follow when an entry leaves the line, whether done or dead. */
  private afterLeaving({ place }: Entry): Statement[] {
    const timed = this.ordering.gapPolicy !== 'wait' && place?.sequence !== undefined;
    return timed ? [wakeOverdueHead(place.key, place.sequence!)] : [];
  }

  nameOf(entry: Entry): string {
    return JSON.stringify(entry.line!.fields).slice(0, 200);
  }
}
