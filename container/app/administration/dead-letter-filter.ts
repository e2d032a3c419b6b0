import { types } from 'node:util';
import { MdbError } from '../../../beans/errors';
import { nearest } from '../../../descriptors/suggest';
import type { DeadLetterFilter, Paging } from '../../store/records';

type Rule = [valid: (value: unknown) => boolean, expected: string];

const TEXT: Rule = [(value) => typeof value === 'string', 'text'];
const DATE: Rule = [(value) => types.isDate(value) && !Number.isNaN(+value), 'a Date'];
const COUNT: Rule = [(value) => Number.isSafeInteger(value) && (value as number) >= 0, 'a whole number'];

const FILTERS: Record<keyof DeadLetterFilter, Rule> = {
  bean: TEXT,
  id: TEXT,
  ids: [(value) => Array.isArray(value) && value.every(TEXT[0]), 'a list of keys or message ids'],
  reason: TEXT,
  cause: TEXT,
  since: DATE,
  until: DATE,
};
const PAGING = { limit: COUNT, offset: COUNT };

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

function checked(entries: [string, unknown][], rules: Record<string, Rule>): object {
  for (const [name, value] of entries) {
    if (!Object.hasOwn(rules, name)) {
      const known = Object.keys(rules);
      const meant = nearest(name, known);
      throw refusal(
        `Dead letters have no filter ${name}; ${meant ? `did you mean ${meant}?` : `use ${known.join(', ')}`}`,
      );
    }
    const [valid, expected] = rules[name]!;
    if (value !== undefined && !valid(value)) throw refusal(`The dead letters' filter ${name} must be ${expected}`);
  }
  return Object.fromEntries(entries);
}

/** For a call that only reads, in which a filter that is undefined is left out. */
export function filterToRead(which: unknown): DeadLetterFilter {
  return checked(entriesOf(which ?? {}), FILTERS);
}

export function filterToList(which: unknown): DeadLetterFilter & Paging {
  return checked(entriesOf(which ?? {}), { ...FILTERS, ...PAGING });
}

/** A mistake must not widen a replay or a purge, so a filter that would select everything by accident is refused. */
export function filterToChange(which: unknown): DeadLetterFilter {
  const entries = entriesOf(which);
  const named = entries.some(([name, value]) => name === 'id' && value !== undefined);
  const blank = entries.find(([name, value]) => value === undefined || (name === 'reason' && value === ''));
  if (blank && !named) throw refusal(`The dead letters' filter ${blank[0]} is empty; give it a value, or {} for all`);
  return checked(entries, FILTERS);
}
