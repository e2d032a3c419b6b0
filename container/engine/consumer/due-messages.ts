import { Alarm } from '../../util/alarm';
import { CoalescingTask } from '../../util/coalescing-task';
import type { Clock } from '../../util/clock';
import type { Availability } from '../../store/availability';
import type { Inbox } from '../../store/contract';
import type { DueMessage } from '../../store/records';

export interface DueMessagesParts {
  inbox: Inbox;
  availability: Availability;
  clock: Clock;
  pageSize: number;
  /** Only rows from these destinations, if given. */
  sources: string[] | undefined;
  /** Whether the bean would take more now. It asks again with `refill` when it would. */
  wanted(): boolean;
  onDue(rows: DueMessage[]): void;
}

/** Finds the inbox rows whose time has come: retries, deferrals, replays and messages whose turn it is. */
export class DueMessages {
  /** Handed over and not yet finished. */
  private readonly dispatched = new Set<string>();
  /** Finished since the current query began, so its result may still show them as waiting. */
  private readonly stale = new Set<string>();
  private readonly task = new CoalescingTask(() => this.fetch());
  private readonly alarm: Alarm;
  private more = false;

  constructor(private readonly parts: DueMessagesParts) {
    this.alarm = new Alarm(parts.clock, () => this.look());
  }

  get busy(): boolean {
    return this.task.busy;
  }

  look(): void {
    this.task.request();
  }

  refill(): void {
    if (this.more && !this.task.busy) this.look();
  }

  expect(dueAt: number): void {
    if (dueAt <= this.parts.clock.now()) this.look();
    else this.alarm.setBy(dueAt);
  }

  /** A running message from the broker has been given an inbox row, which must not be dispatched a second time. */
  started(key: string): void {
    this.dispatched.add(key);
  }

  finished(key: string): void {
    this.dispatched.delete(key);
    if (this.task.busy) this.stale.add(key);
  }

  settled(): Promise<void> {
    return this.task.finished();
  }

  stop(): void {
    this.alarm.stop();
  }

  private async fetch(): Promise<void> {
    const { inbox, availability, clock, pageSize, sources, wanted, onDue } = this.parts;
    this.more = true;
    this.stale.clear();
    // Rows of one ordering key wait for their turn in memory, however many are due.
    if (!wanted() || this.dispatched.size >= pageSize * 2) return;
    try {
      const limit = pageSize + this.dispatched.size;
      const rows = await inbox.upcoming(limit, sources);
      const now = clock.now();
      const later = rows.find((row) => row.dueAt > now);
      if (later) this.alarm.setBy(later.dueAt);
      this.more = !later && rows.length === limit;
      const due = rows.filter(({ key, dueAt }) => dueAt <= now && !this.dispatched.has(key) && !this.stale.has(key));
      if (rows.some(({ key }) => this.stale.has(key))) this.look();
      for (const { key } of due) this.dispatched.add(key);
      onDue(due);
    } catch (error) {
      availability.report(error);
    }
  }
}
