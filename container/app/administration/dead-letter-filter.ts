import { types } from 'node:util';
import { z } from 'zod';
import { MdbError } from '../../../beans/errors';
import type { DeadLetterFilter, Paging } from '../../store/records';
import { optionCheck, type OptionCheck, type OptionRules } from '../../util/options';

const TEXT = z.string('give text');
const DATE = z.custom((value) => types.isDate(value) && !Number.isNaN(+value), 'give a valid Date');
const COUNT = z.custom((value) => Number.isSafeInteger(value) && (value as number) >= 0, 'give a whole number');

const FILTERS: OptionRules<DeadLetterFilter> = {
  bean: TEXT,
  id: TEXT,
  ids: z.custom(
    (value) => Array.isArray(value) && value.every((id) => typeof id === 'string'),
    'give a list of keys or message ids',
  ),
  reason: TEXT,
  cause: TEXT,
  since: DATE,
  until: DATE,
};
const checkFilter = optionCheck(FILTERS);
const checkPage = optionCheck({ ...FILTERS, limit: COUNT, offset: COUNT });

/** The other fields of a listed dead letter. They are ignored when a whole dead letter is passed as a filter. */
const DESCRIPTIONS = new Set(
  'messageId destination reason error deliveryCount firstReceivedAt diedAt headers body bodyEncoding'.split(' '),
);

function refusal(problem: string): MdbError {
  return new MdbError('MDB_BAD_ARGUMENT', problem);
}

function entriesOf(which: unknown): [string, unknown][] {
  if (typeof which === 'string') return [['id', which]];
  if (Array.isArray(which)) return [['ids', which.map((item) => (item as { key?: unknown } | null)?.key ?? item)]];
  // A Set, or a promise that was not awaited, has no entries, and would pass for `{}`.
  if (Object.prototype.toString.call(which) !== '[object Object]') {
    throw refusal("Say which dead letters: a key, a message's id, a list of those, a filter, or {} for all");
  }
  const { key, ...rest } = which as Record<string, unknown>;
  if (key === undefined) return Object.entries(which as object);
  return [...Object.entries(rest).filter(([name]) => !DESCRIPTIONS.has(name)), ['id', key]];
}

function checked(entries: [string, unknown][], check: OptionCheck): object {
  const filter = Object.fromEntries(entries);
  check('A filter of dead letters', filter);
  return filter;
}

/** For a call that only reads, in which a filter that is undefined is left out. */
export function filterToRead(which: unknown): DeadLetterFilter {
  return checked(entriesOf(which ?? {}), checkFilter);
}

export function filterToList(which: unknown): DeadLetterFilter & Paging {
  return checked(entriesOf(which ?? {}), checkPage);
}

/** A mistake must not widen a replay or a purge, so a filter that would select everything by accident is refused. */
export function filterToChange(which: unknown): DeadLetterFilter {
  const entries = entriesOf(which);
  const named = entries.some(([name, value]) => name === 'id' && value !== undefined);
  const blank = entries.find(([name, value]) => value === undefined || (name === 'reason' && value === ''));
  if (blank && !named) throw refusal(`The dead letters' filter ${blank[0]} is empty; give it a value, or {} for all`);
  return checked(entries, checkFilter);
}
