import { performance } from 'node:perf_hooks';
import { systemClock, type Clock } from '../util/clock';
import { read, type Database } from './database';

/** Both clocks are read in whole milliseconds. */
const ROUNDING_MS = 2;
/** The host's clock has been set, if it moves this far against the monotonic one between two readings. */
const STEP_MS = 1000;

/**
 * The time that containers share, which is the database's: the host's clock plus an offset. Due times, gap timeouts,
 * expiry and retention then mean the same in every container, whatever its host believes.
 */
export class SharedClock implements Clock {
  readonly after = systemClock.after;
  readonly deadline = systemClock.deadline;
  readonly upkeep = systemClock.upkeep;
  private offsetMs = 0;
  private hostLead = Date.now() - performance.now();

  static async of(database: Database): Promise<SharedClock> {
    const clock = new SharedClock();
    const askedAt = performance.now();
    const [row] = await read<{ time: number }>(database, 'upkeep', { sql: `select ${database.dialect.now} as time` });
    clock.correct(row!.time, askedAt);
    return clock;
  }

  now(): number {
    const host = Date.now();
    const lead = host - performance.now();
    if (Math.abs(lead - this.hostLead) > STEP_MS) this.offsetMs -= Math.round(lead - this.hostLead);
    this.hostLead = lead;
    return host + this.offsetMs;
  }

  /**
   * The database read its `time` between `askedAt`, a value of `performance.now()`, and now. The clock moves only as far
   * as it must to agree with that, so a slow answer cannot put it wrong.
   */
  correct(time: number, askedAt: number): void {
    const now = this.now();
    const latest = time + Math.ceil(performance.now() - askedAt);
    if (now < time - ROUNDING_MS) this.offsetMs += time - now;
    else if (now > latest + ROUNDING_MS) this.offsetMs += latest - now;
  }
}
