import { types } from 'node:util';
import { toMilliseconds } from '../../../beans/duration';
import { MdbError } from '../../../beans/errors';
import type { TimerOptions } from '../../../beans/timers';
import { cronFlaw } from '../../../descriptors/cron';
import { listOf, quote } from '../../../descriptors/problems';
import { anyValue, optionCheck } from '../../util/options';
import { nextTime, type Rule } from './recurrence';

const MAX_KEY_LENGTH = 1000;
const MISSED = ['once', 'all', 'skip'];
const checkOptions = optionCheck<TimerOptions>({
  after: anyValue,
  at: anyValue,
  every: anyValue,
  cron: anyValue,
  zone: anyValue,
  missed: anyValue,
  info: anyValue,
});

/** A number stands for its text, since keys are often the ids of rows. */
export function timerKey(given: unknown): string {
  const key = Number.isSafeInteger(given) ? String(given) : given;
  if (typeof key === 'string' && key.length <= MAX_KEY_LENGTH && /^[^\0\p{Surrogate}]+$/u.test(key)) return key;
  throw new MdbError(
    'MDB_BAD_ARGUMENT',
    `A timer's key is ${quote(given)}; give text of 1 to ${MAX_KEY_LENGTH} characters`,
  );
}

/** When the timer is first due, and how it repeats. */
export function timingOf(key: string, options: TimerOptions, now: number): { dueAt: number; rule?: Rule } {
  const refuse = (problem: string): never => {
    throw new MdbError('MDB_BAD_ARGUMENT', `Cannot set the timer ${quote(key)}: ${problem}`);
  };
  if (typeof options !== 'object' || options === null) refuse("give options, such as { after: '30m' }");
  checkOptions('A timer', options);
  const { after, at, every, cron, zone = 'UTC', missed = 'once' } = options;
  const given = (['after', 'at', 'every', 'cron'] as const).filter((name) => options[name] !== undefined);
  if (given.length === 0) refuse('give one of after, at, every and cron');
  if (given.length > 1 && !(given.length === 2 && given[1] === 'every'))
    refuse(`${listOf(given, 'and')} do not go together; keep one`);
  if (options.zone !== undefined && cron === undefined) refuse('zone is for cron; remove it');
  if (options.missed !== undefined && (every ?? cron) === undefined) refuse('missed is for every and cron; remove it');
  if (!MISSED.includes(missed)) refuse(`missed is ${quote(missed)}; write ${listOf(MISSED)}`);
  if (at !== undefined && !(types.isDate(at) && Number.isFinite(at.getTime())))
    refuse(`at is ${quote(at)}; give a valid Date`);

  if (cron !== undefined) {
    const rule = { cron: String(cron).trim(), zone: String(zone).trim(), missed };
    const flaw = cronFlaw(rule.cron, rule.zone);
    if (flaw) refuse(`${quote(rule[flaw.key])} ${flaw.cause}; ${flaw.remedy}`);
    return { dueAt: nextTime([rule], now), rule };
  }
  const dueAt = at?.getTime() ?? now + toMilliseconds((after === undefined ? every : after)!);
  if (every === undefined) return { dueAt };
  const everyMs = toMilliseconds(every) || refuse('every is 0; give at least 1ms');
  const first = at ? { at: dueAt } : after === undefined ? undefined : { afterMs: dueAt - now };
  return { dueAt, rule: { everyMs, start: dueAt, first, missed } };
}
