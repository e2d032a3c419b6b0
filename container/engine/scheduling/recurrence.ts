import { createLRU } from 'lru.min';
import { cronTimes, type NextTime } from '../../../descriptors/cron';
import type { ScheduleModel } from '../../../descriptors/model';

/** When a timer repeats. It is stored as JSON. */
export type Rule = ScheduleModel | Interval;

interface Interval {
  everyMs: number;
  start: number;
  /** How `start` was given, unless it is one interval from when the timer was set. */
  first?: { at: number } | { afterMs: number } | undefined;
  missed: ScheduleModel['missed'];
  info?: never;
}

/** Where a repeating timer stands: its next time, and the first rule that has still to run then. */
export interface Position {
  dueAt: number;
  nextRule: number;
}

export interface Run {
  at: number;
  rule: number;
}

const MAX_CACHED = 1000;
const parsed = createLRU<string, NextTime>({ max: MAX_CACHED });

function timesOf(rule: Rule): NextTime {
  if ('everyMs' in rule) {
    const { everyMs } = rule;
    // A schedule has no moment at which it was set, and every container must find the same times.
    const start = 'start' in rule ? rule.start : 0;
    return (after) => start + Math.max(Math.floor((after - start) / everyMs) + 1, 0) * everyMs;
  }
  const key = `${rule.zone} ${rule.cron}`;
  if (!parsed.has(key)) parsed.set(key, cronTimes(rule.cron, rule.zone));
  return parsed.get(key)!;
}

/** Whether they were set with the same options, at whatever time. */
export function isSameRule(one: Rule, other: Rule): boolean {
  return JSON.stringify({ ...one, start: undefined }) === JSON.stringify({ ...other, start: undefined });
}

export function nextTime(rules: Rule[], after: number): number {
  return Math.min(...rules.map((rule) => timesOf(rule)(after)));
}

/** The last time up to `now`, found by halving, since a year's downtime may have missed millions. */
function latest(next: NextTime, first: number, now: number): number {
  let [found, limit] = [first, now];
  while (next(found) <= limit) {
    const middle = Math.floor((found + limit) / 2);
    const later = next(middle);
    if (later <= limit) found = later;
    else limit = middle;
  }
  return found;
}

/** The run to make now, if any, and where the timer then stands. `skip` passes over the times before `missedBefore`. */
export function nextRun(
  rules: Rule[],
  from: Position,
  now: number,
  missedBefore: number,
): { run?: Run; then: Position } {
  const times = rules.map((rule, index) => {
    const next = timesOf(rule);
    const first = next(index < from.nextRule ? from.dueAt : from.dueAt - 1);
    if (first > now || rule.missed === 'all') return first;
    const last = latest(next, first, now);
    return rule.missed === 'once' || last >= missedBefore ? last : next(now);
  });
  const at = Math.min(...times);
  if (at > now) return { then: { dueAt: at, nextRule: 0 } };
  const rule = times.indexOf(at);
  // Rules that coincide make one run, unless their `info` tells them apart.
  const nextRule = times.findIndex(
    (time, index) => index > rule && time === at && rules[index]!.info !== rules[rule]!.info,
  );
  return {
    run: { at, rule },
    then: nextRule > 0 ? { dueAt: at, nextRule } : { dueAt: nextTime(rules, at), nextRule: 0 },
  };
}
