import type { Duration } from './duration';

/** What `onTimeout` and a scheduled method are given. */
export interface Timer<Info = unknown> {
  /** A schedule's key is its method's name. */
  readonly key: string;
  readonly info: Info;
  /** When it was due. */
  readonly at: Date;
  /** 1, plus the number of attempts that have failed. */
  readonly deliveryCount: number;
}

/** Give one of `after`, `at`, `every` and `cron`, or `every` with `after` or `at` for its first time. */
export interface TimerOptions {
  after?: Duration;
  at?: Date;
  every?: Duration;
  cron?: string;
  /** The time zone of `cron`; UTC by default. */
  zone?: string;
  /** What to do about missed runs of `every` or `cron`: run the latest (the default), run all of them, or skip them. */
  missed?: 'once' | 'all' | 'skip';
  /** Anything that JSON can carry. */
  info?: unknown;
}

export interface PendingTimer {
  readonly key: string;
  readonly info: unknown;
  /** When it is next due. */
  readonly at: Date;
}

/** The timers of one bean, or of one key of a bean with `state`, which call its `onTimeout`. Each method joins the current transaction. */
export interface Timers {
  /** Sets a timer. It replaces any that has this key, but one that repeats by the same rule keeps its next time. */
  set(key: string, options: TimerOptions): Promise<void>;
  /** Resolves with false if there was nothing left to cancel, as when the timer has already fired. */
  cancel(key: string): Promise<boolean>;
  /** The pending timers, soonest first. Schedules from the descriptor are not among them. */
  list(): Promise<PendingTimer[]>;
}
