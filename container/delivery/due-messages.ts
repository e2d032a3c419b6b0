import { Alarm } from '../alarm';
import { Chore } from '../chore';
import type { Clock } from '../clock';
import type { Availability } from '../database/availability';
import type { DueRow, Inbox } from '../store/inbox';

export interface DueMessagesParts {
  inbox: Inbox;
  availability: Availability;
  clock: Clock;
  pageSize: number;
  /** Only rows from these destinations, if given. */
  sources: string[] | undefined;
  /** Whether the bean would take more now. It asks again with `refill` when it would. */
  wanted(): boolean;
  onDue(rows: DueRow[]): void;
}

/** Finds the inbox rows whose time has come: retries, deferrals, replays and messages whose turn it is. */
export class DueMessages {
  /** Handed over and not yet finished. */
  private readonly inHand = new Set<string>();
  private readonly chore = new Chore(() => this.fetch());
  private readonly alarm: Alarm;
  private more = false;

  constructor(private readonly parts: DueMessagesParts) {
    this.alarm = new Alarm(parts.clock, () => this.look());
  }

  get busy(): boolean {
    return this.chore.busy;
  }

  look(): void {
    this.chore.request();
  }

  refill(): void {
    if (this.more && !this.chore.busy) this.look();
  }

  expect(dueAt: number): void {
    if (dueAt <= this.parts.clock.now()) this.look();
    else this.alarm.setBy(dueAt);
  }

  finished(key: string): void {
    this.inHand.delete(key);
  }

  settled(): Promise<void> {
    return this.chore.finished();
  }

  stop(): void {
    this.alarm.stop();
  }

  private async fetch(): Promise<void> {
    const { inbox, availability, clock, pageSize, sources, wanted, onDue } = this.parts;
    this.more = true;
    if (!wanted()) return;
    try {
      const limit = pageSize + this.inHand.size;
      const rows = await inbox.upcoming(limit, sources);
      const now = clock.now();
      const later = rows.find((row) => row.due_at > now);
      if (later) this.alarm.setBy(later.due_at);
      this.more = !later && rows.length === limit;
      const due = rows.filter((row) => row.due_at <= now && !this.inHand.has(row.key));
      for (const { key } of due) this.inHand.add(key);
      onDue(due);
    } catch (error) {
      availability.report(error);
    }
  }
}
