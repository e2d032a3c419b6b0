import { z } from 'zod';
import { toMilliseconds, type Duration } from '../beans/duration';
import { GivenCode, isSettings, JavaClass } from './layer';
import { listOf } from './problems';
import { nearest } from './suggest';

// The kinds of value in a descriptor. Each takes the text that a variable or XML yields, and each error is a remedy.

/** How the JSON Schema and the reference present a kind of value. */
export interface Presentation {
  label: string;
  json: z.core.JSONSchema.BaseSchema;
}

export const presentations = z.registry<Presentation>();

/** `read` returns undefined for a value that it refuses. */
function kind<T>(presentation: Presentation, remedy: string, read: (value: unknown) => T | undefined): z.ZodType<T> {
  const schema = z.unknown().transform((input, context) => {
    const value = read(input);
    if (value === undefined) context.issues.push({ code: 'custom', message: remedy, input });
    return value as T;
  });
  presentations.add(schema, presentation);
  return schema;
}

function asText(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' ? String(value).trim() : undefined;
}

function asNumber(value: unknown): number {
  return typeof value === 'number' ? value : /^[+-]?\d+(\.\d+)?$/.test(asText(value) ?? '') ? Number(value) : NaN;
}

export function text(label: string, remedy: string, pattern: RegExp = /./s): z.ZodType<string> {
  return kind({ label, json: { type: 'string' } }, remedy, (value) => {
    const trimmed = asText(value);
    return trimmed !== undefined && pattern.test(trimmed) ? trimmed : undefined;
  });
}

/** Text in which even a space at either end counts. */
export const exactText: z.ZodType<string> = kind(
  { label: 'text', json: { type: 'string' } },
  'write text in quotes',
  (value) => (typeof value === 'string' ? value : undefined),
);

export function integer(minimum: number, maximum: number): z.ZodType<number> {
  const presentation: Presentation = { label: `${minimum} to ${maximum}`, json: { type: 'integer', minimum, maximum } };
  return kind(presentation, `write a whole number from ${minimum} to ${maximum}`, (value) => {
    const number = asNumber(value);
    return Number.isInteger(number) && number >= minimum && number <= maximum ? number : undefined;
  });
}

export function decimal(minimum: number, maximum: number): z.ZodType<number> {
  const presentation: Presentation = { label: `${minimum} to ${maximum}`, json: { type: 'number', minimum, maximum } };
  return kind(presentation, `write a number from ${minimum} to ${maximum}, such as 1.5`, (value) => {
    const number = asNumber(value);
    return number >= minimum && number <= maximum ? number : undefined;
  });
}

/** Ignores letter case, spaces, hyphens and underscores, so `REQUIRES_NEW` is `RequiresNew`. */
export function spelling<T extends string>(value: unknown, words: readonly T[]): T | undefined {
  const fold = (word: string): string => word.toLowerCase().replace(/[\s_-]/g, '');
  return typeof value === 'string' ? words.find((word) => fold(word) === fold(value)) : undefined;
}

export function choice<const T extends string>(...words: T[]): z.ZodType<T> {
  const label = listOf(words.map((word) => `\`${word}\``));
  return kind({ label, json: { enum: words } }, `write ${listOf(words)}`, (value) => spelling(value, words));
}

function asFlag(value: unknown): boolean | undefined {
  if (typeof value === 'boolean') return value;
  if (spelling(asText(value), ['true', 'yes', 'on', '1'])) return true;
  return spelling(asText(value), ['false', 'no', 'off', '0']) ? false : undefined;
}

export const flag = kind({ label: '`true` or `false`', json: { type: 'boolean' } }, 'write true or false', asFlag);

export const flagOrAll = kind(
  { label: '`true`, `false` or `all`', json: { enum: [true, false, 'all'] } },
  'write true, false or all',
  (value) => asFlag(value) ?? spelling(asText(value), ['all'] as const),
);

/** In milliseconds. The default maximum is what one timer can wait. */
export function duration(minimum: '0' | '1ms', maximum: string = '24d'): z.ZodType<number> {
  const remedy = `write a duration from ${minimum} to ${maximum}: a number with ms, s, m, h or d, such as 30s`;
  const json: Presentation['json'] = {
    anyOf: [
      { type: 'number', minimum: 0 },
      { type: 'string', pattern: '^\\d*\\.?\\d+ *(ms|s|m|h|d)?$' },
    ],
  };
  return kind({ label: 'duration', json }, remedy, (value) => {
    try {
      const milliseconds = toMilliseconds(value as Duration);
      const fits = milliseconds >= toMilliseconds(minimum) && milliseconds <= toMilliseconds(maximum);
      return fits ? milliseconds : undefined;
    } catch {
      return undefined;
    }
  });
}

export const byteSize = kind(
  { label: 'size', json: { type: ['integer', 'string'] } },
  'write a size from 1KB to 256MB, such as 16MB',
  (value) => {
    const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)\s*(?:([kmg])i?)?b?$/.exec(asText(value)?.toLowerCase() ?? '') ?? [];
    const bytes = Math.round(Number(amount) * 1024 ** ['', 'k', 'm', 'g'].indexOf(unit));
    return bytes >= 1024 && bytes <= 256 * 2 ** 20 ? bytes : undefined;
  },
);

export const name = text('name', 'write up to 128 characters on one line', /^\P{Cc}{1,128}$/u);

export const file = text('path', 'write a path, relative to the descriptor', /^\P{Cc}+$/u);

export const secret = kind({ label: 'text', json: { type: 'string' } }, 'write it in quotes', (value) =>
  typeof value === 'string' ? value : asText(value),
);

export const field = text(
  'field',
  'write headers.NAME or body.PATH, such as body.order.id',
  /^(headers\.\P{Cc}+|body(\.[^.\p{Cc}]+)+)$/u,
);

export type Code = string | GivenCode | JavaClass;

export const code = kind<Code>(
  { label: 'code', json: { type: 'string' } },
  'name a file, such as ./orders.ts or ./beans.ts#Orders',
  (value) => (value instanceof GivenCode || value instanceof JavaClass ? value : asText(value) || undefined),
);

export const envValue = kind(
  { label: 'text, number or boolean', json: { type: ['string', 'number', 'boolean'] } },
  'write text, a number, true or false',
  (value) => (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? value : undefined),
);

/** One value stands for a list of one. */
export function list<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item));
}

export function map<T>(item: z.ZodType<T>): z.ZodType<Record<string, T>> {
  return z.record(z.string(), item, { error: 'write a map, with each NAME: on a line of its own' });
}

/** Keys known from other tools, each with this project's key for the same thing. */
const SYNONYMS = new Map(
  Object.entries({
    class: 'module',
    queue: 'destination',
    topic: 'destination',
    messageSelector: 'selector',
    maxSession: 'concurrency',
    retry: 'redelivery',
    retries: 'redelivery',
    maxRetries: 'maxDeliveries',
    maxAttempts: 'maxDeliveries',
    database: 'datasource',
    type: 'kind',
  }),
);

/** A map with fixed keys. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const keys = Object.keys(shape);
  const remedyFor = (key: string): string => {
    const near = keys.find((known) => known === SYNONYMS.get(key)) ?? nearest(key, keys);
    return near ? `did you mean ${near}?` : `the keys here are ${listOf(keys, 'and')}`;
  };
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map(remedyFor).join('\n')
        : `write a map with keys such as ${listOf(keys.slice(0, 3), 'and')}`,
  });
}

/** The key that a section's short form sets, as `broker: URL` sets `broker.url`. */
export const shortForms = z.registry<{ key: string }>();

export function withShortForm<T>(key: string, schema: z.ZodType<T>): z.ZodType<T> {
  const either = z.preprocess((value) => (isSettings(value) ? value : { [key]: value }), schema);
  shortForms.add(either, { key });
  return either;
}
