import type { Consumer, DeliveryServices } from '../consumer/consumer';
import type { Inbox } from '../../store/legacy/inbox';
import type { TimerKind, TimerStore } from '../../store/legacy/timers';
import { Alarm } from '../../util/alarm';
import { CoalescingTask } from '../../util/coalescing-task';
import type { TimerChange } from './bean-timers';
import { fireDue } from './firing';
import type { TimedMethod } from './methods';

/** The most runs of a method that wait in the inbox. The rest stay timers, however many are due. */
const PAGE = 100;
/** With `missed: skip`, a run may be this late, as behind a slow one, before it counts as missed. */
const GRACE_MS = 60_000;

/** The timers of one kind that call one method, and what delivers them. */
export interface Source {
  method: TimedMethod;
  kind: TimerKind;
  consumer: Consumer;
  inbox: Inbox;
}

const repeats = (kind: TimerKind): boolean => kind === 'repeating' || kind === 'schedule';

/** Moves a module's timers to the inbox as they come due. While none is due, a look is one query. */
export class DueTimers {
  private readonly task = new CoalescingTask(() => this.fire());
  private readonly alarms: { once: Alarm; repeating: Alarm };
  private startedAt: number | undefined;
  private stopped = false;
  private sweeping = false;

  constructor(
    private readonly services: DeliveryServices,
    private readonly store: TimerStore,
    private readonly sources: Source[],
  ) {
    const { clock } = services.runtime;
    const look = (): void => this.look();
    this.alarms = { once: new Alarm(clock, look), repeating: new Alarm(clock.recurring ?? clock, look) };
  }

  get busy(): boolean {
    return this.task.busy;
  }

  start(): void {
    this.startedAt = this.services.runtime.clock.now();
    this.look();
  }

  /** With `sweep`, it also deletes the rows of timers that have finished. */
  look(sweep = false): void {
    this.sweeping ||= sweep;
    if (this.startedAt !== undefined && !this.stopped && this.sources.length > 0) this.task.request();
  }

  committed(changes: TimerChange[]): void {
    const { once, repeating } = this.alarms;
    if (this.sources.length === 0) return;
    for (const { dueAt, action } of changes) {
      if (action !== 'cancelled') (action === 'set' ? once : repeating).setBy(dueAt);
      // Reset the alarm, or the test kit's `drain` would move the clock on to the cancelled time.
      else if (dueAt === once.at || this.busy) this.look();
    }
  }

  stop(): Promise<void> {
    this.stopped = true;
    for (const alarm of Object.values(this.alarms)) alarm.stop();
    return this.task.finished();
  }

  private async fire(): Promise<void> {
    const { availability, runtime } = this.services;
    const { clock } = runtime;
    const { sweeping } = this;
    this.sweeping = false;
    const sources = this.sources
      .filter(({ kind, consumer }) => (kind === 'fired' ? sweeping : !consumer.paused))
      .map((source) => ({ ...source, now: Math.floor(((repeats(source.kind) && clock.recurring) || clock).now()) }));
    const survey = (overdueToo: boolean): Promise<(number | null)[]> =>
      this.store.firstDue(
        sources.map(({ inbox, kind, now }) => ({
          bean: inbox.owner.bean,
          kind,
          after: overdueToo ? Number.MIN_SAFE_INTEGER : now,
        })),
      );
    // Before the query, so that an alarm for a timer that is set meanwhile stands.
    for (const alarm of Object.values(this.alarms)) alarm.clear();
    if (this.stopped || !availability.up || sources.length === 0) return;
    try {
      let times = await survey(true);
      const due = sources.filter(({ now }, index) => (times[index] ?? Infinity) <= now);
      for (const source of due) await this.fireFrom(source, source.now).catch((error) => availability.report(error));
      if (due.length > 0 && !this.stopped) times = await survey(false);
      sources.forEach(({ kind }, index) =>
        this.alarms[repeats(kind) ? 'repeating' : 'once'].setBy(times[index] ?? Infinity),
      );
    } catch (error) {
      availability.report(error);
    }
  }

  private async fireFrom({ method, kind, consumer, inbox }: Source, now: number): Promise<void> {
    const { presence, runtime } = this.services;
    const limit = kind === 'fired' ? PAGE : PAGE - (await this.store.ready(inbox.owner.bean, now, PAGE));
    if (limit === 0 || this.stopped) return;
    // With no other container running, whatever was due before this one started was missed during downtime.
    const missedBefore = Math.max(now - GRACE_MS, presence.peers > 0 ? 0 : this.startedAt!);
    const batch = { method, kind, inbox, now, missedBefore, limit };
    const { moved, fired } = await fireDue(runtime.datasource.database, this.store, batch);
    if (fired > 0) consumer.wake();
    // The end of a run triggers the next check. If no run was started, check again here.
    if (kind === 'fired' ? moved === limit : moved > fired) this.look(kind === 'fired');
  }
}
