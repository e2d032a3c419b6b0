import { hash } from 'node:crypto';
// From the module, because jest's fake timers replace the globals.
import { clearTimeout, setTimeout } from 'node:timers';
import { MAX_TIMER_MS, type Cancel, type Clock } from '../../util/clock';
import { ambient } from '../../transactions/scope';

interface Timer {
  at: number;
  /** How long a deadline allows. */
  limitMs: number | undefined;
  /** It belongs to something that repeats without end. */
  recurring?: boolean;
  fire(): void;
  cancel: Cancel;
}

/** Stands still until it is moved. */
export class TestClock implements Clock {
  readonly recurring = {
    now: (): number => this.recurringHeldAt ?? this.time,
    after: (ms: number, act: () => void): Cancel => this.schedule(this.recurring.now() + ms, { recurring: true }, act),
  };
  private readonly timers = new Set<Timer>();
  private draws = 0;
  private recurringHeldAt: number | undefined;

  /** A deadline also passes in real time, `slackMs` late, so that work which a test simply awaits comes to an end. */
  constructor(
    private readonly slackMs: number,
    private time: number,
  ) {}

  random(): number {
    return hash('sha256', String(this.draws++), 'buffer').readUInt32BE() / 2 ** 32;
  }

  now(): number {
    return this.time;
  }

  after(ms: number, act: () => void): Cancel {
    return this.schedule(this.time + ms, { realMs: ms > 0 ? undefined : 0 }, act);
  }

  deadline(ms: number, act: () => void): Cancel {
    return this.schedule(this.time + ms, { limitMs: ms, realMs: ms + this.slackMs }, act);
  }

  upkeep(ms: number, act: () => void): Cancel {
    // Outside any scope, so that it is not taken for a bean's own timer.
    const handle = ambient.exit(() => setTimeout(act, Math.min(ms, MAX_TIMER_MS)));
    return () => clearTimeout(handle);
  }

  /** When the next timer is due. */
  get next(): number | undefined {
    return this.least((timer) => (this.isHeld(timer) ? undefined : timer.at));
  }

  /** Whether anything is still to come, apart from what repeats without end. */
  get hasDelays(): boolean {
    return [...this.timers].some(({ recurring }) => !recurring);
  }

  /** Stops, or starts again, the time of what repeats. To a schedule, the time in between is downtime. */
  holdRecurring(held: boolean): void {
    this.recurringHeldAt = held ? this.recurring.now() : undefined;
  }

  /** The shortest limit on the work that is running, if any is. */
  get shortestLimitMs(): number | undefined {
    return this.least(({ limitMs }) => limitMs);
  }

  /** Fires what is due by then, in the order that it was set. */
  moveTo(time: number): void {
    this.time = Math.max(this.time, time);
    for (const timer of [...this.timers])
      if (timer.at <= this.time && !this.isHeld(timer) && this.timers.has(timer)) timer.fire();
  }

  /** Whoever still waits under a deadline, as for a reply, is told that it has passed. */
  stop(): void {
    for (const { limitMs, cancel, fire } of [...this.timers]) (limitMs === undefined ? cancel : fire)();
  }

  private schedule(
    at: number,
    { limitMs, realMs, recurring }: Partial<Timer> & { realMs?: number },
    act: () => void,
  ): Cancel {
    const fire = (): void => {
      cancel();
      act();
    };
    const cancelReal = realMs === undefined ? undefined : this.upkeep(realMs, fire);
    const cancel = (): void => {
      this.timers.delete(timer);
      cancelReal?.();
    };
    const timer: Timer = { at: Math.ceil(at), limitMs, recurring, fire, cancel };
    this.timers.add(timer);
    return cancel;
  }

  private isHeld({ recurring }: Timer): boolean {
    return recurring === true && this.recurringHeldAt !== undefined;
  }

  private least(measure: (timer: Timer) => number | undefined): number | undefined {
    const least = [...this.timers].reduce((soFar, timer) => Math.min(soFar, measure(timer) ?? Infinity), Infinity);
    return least === Infinity ? undefined : least;
  }
}
