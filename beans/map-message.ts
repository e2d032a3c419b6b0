import type { Element } from '@xmldom/xmldom';
import { isUnsafeInteger, parseExactJson } from './json';

export type MapValue = string | number | boolean | Buffer | null;

/** An entry's key and then its value, each as the name of its Java type and its text. */
type Entry = [type: string, text: string][];

/** An entry has six. A parsed document takes some hundred times the memory of its tags. */
const MAX_TAGS = 120_000;

const fromNumber = (text: string): MapValue => (isUnsafeInteger(text) ? text : Number(text));

const JAVA_TYPES = new Map<string, (text: string) => MapValue>([
  ['string', String],
  ['char', (text) => text || '\0'],
  ['boolean', (text) => text === 'true'],
  ['byte-array', (text) => Buffer.from(text, 'base64')],
  ['null', () => null],
  ...['byte', 'short', 'int', 'long', 'float', 'double'].map((type) => [type, fromNumber] as const),
]);

/**
 * Reads a MapMessage in either of the forms that ActiveMQ converts one to, or else a flat JSON object, which is how a
 * test or a sender without Java gives a bean the same entries.
 */
export function parseMap(text: string): Record<string, MapValue> {
  if (text.startsWith('<map')) return fromEntries(xmlEntries(text));
  const value = parseExactJson(text);
  if (!isObject(value)) throw new Error('it is not an object');
  const { map, ...others } = value;
  const converted = Object.keys(others).length === 0 && (map === '' || (isObject(map) && 'entry' in map));
  if (converted) return fromEntries(jsonEntries(map));
  const nested = Object.keys(value).find((key) => typeof value[key] === 'object' && value[key] !== null);
  if (nested !== undefined) throw new Error(`its entry ${JSON.stringify(nested)} is an object or a list`);
  return value as Record<string, MapValue>;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function xmlEntries(text: string): Entry[] {
  if (text.split('<', MAX_TAGS + 2).length > MAX_TAGS + 1) throw new Error(`its XML has over ${MAX_TAGS} tags`);
  const { DOMParser, onErrorStopParsing } = require('@xmldom/xmldom') as typeof import('@xmldom/xmldom');
  const parser = new DOMParser({ onError: onErrorStopParsing, normalizeLineEndings: (source) => source });
  const childrenOf = (parent: Element): Element[] => [...parent.children];
  return childrenOf(parser.parseFromString(text, 'text/xml').documentElement!).map((entry) =>
    childrenOf(entry).map((part) => {
      if (part.children.length > 0) throw new Error(`it has a nested ${part.tagName}`);
      return [part.tagName, part.textContent ?? ''];
    }),
  );
}

/** A list of one is written without its brackets, and a key and a value of the same type share one list. */
function jsonEntries(map: unknown): Entry[] {
  const entries = isObject(map) ? ([map.entry].flat() as object[]) : [];
  return entries.map((entry) =>
    Object.entries(entry).flatMap(([type, parts]) => [parts].flat().map((part): Entry[0] => [type, String(part)])),
  );
}

function fromEntries(entries: Entry[]): Record<string, MapValue> {
  return Object.fromEntries(
    entries.map(([key, value]) => {
      const convert = value && JAVA_TYPES.get(value[0]);
      if (key?.[0] !== 'string' || !convert) throw new Error(`it has an entry of the type ${value?.[0] ?? 'none'}`);
      return [key[1], convert(value[1])];
    }),
  );
}
