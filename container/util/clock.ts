import timers from 'node:timers';

export type Cancel = () => void;

export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
  /** Something is due: a redelivery, a delayed send, a batch, a probe. */
  after(ms: number, act: () => void): Cancel;
  /** A limit on running work, which is expected to finish first. */
  deadline(ms: number, act: () => void): Cancel;
  /** Upkeep that paces the outside world, such as polling and reconnecting. A test clock leaves this in real time. */
  upkeep(ms: number, act: () => void): Cancel;
  /** In place of `Math.random`, for a wait that varies. A test clock gives the same numbers in every run. */
  random?(): number;
  /** The time of what repeats without end, such as a schedule, where that differs. A test clock may hold it back. */
  readonly recurring?: Pick<Clock, 'now' | 'after'> | undefined;
}

// Node fires a longer timer at once, so timers are capped. A caller that is woken early checks the time and waits
// again.
export const MAX_TIMER_MS = 2 ** 31 - 1;

function timer(ms: number, act: () => void): Cancel {
  const handle = setTimeout(act, Math.min(Math.max(ms, 0), MAX_TIMER_MS));
  return () => clearTimeout(handle);
}

export const systemClock: Clock = { now: () => Date.now(), after: timer, deadline: timer, upkeep: timer };

/** Captured at load time. If a test mocked `node:timers`, the callback would never run and the container would hang. */
export const atEndOfTurn: (act: () => void) => unknown = timers.setImmediate;
