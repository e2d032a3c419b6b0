import { types } from 'node:util';
import { MdbError } from './errors';

const MAX_DEPTH = 1000;
/** The most that `broker.maxMessageSize` can be. */
const MAX_BYTES = 256 * 2 ** 20;
/** The fewest digits that an integer beyond `Number.MAX_SAFE_INTEGER` has. */
const UNSAFE_DIGITS = 16;
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;

/** `JSON.parse`, but an integer beyond 2^53 - 1, such as a Java long, becomes a string of its exact digits. */
export function parseExactJson(text: string): unknown {
  if (text[0] === '\ufeff') text = text.slice(1);
  // First, because quoting could turn text that is not JSON into text that is.
  const value: unknown = JSON.parse(text);
  return mayHaveUnsafeInteger(text) ? JSON.parse(replaceUnsafeIntegers(text, (digits) => `"${digits}"`)) : value;
}

function isDigit(code: number): boolean {
  return code >= 0x30 && code <= 0x39;
}

/** A long run of digits covers one of every 16 positions, so an ordinary body is passed after looking at those alone. */
function mayHaveUnsafeInteger(text: string): boolean {
  for (let at = UNSAFE_DIGITS - 1; at < text.length; at += UNSAFE_DIGITS) {
    if (!isDigit(text.charCodeAt(at))) continue;
    let start = at;
    while (start > 0 && isDigit(text.charCodeAt(start - 1))) start--;
    while (at < text.length && isDigit(text.charCodeAt(at))) at++;
    if (at - start >= UNSAFE_DIGITS && !/[".\w]/.test(text.charAt(start - 1))) return true;
  }
  return false;
}

function replaceUnsafeIntegers(text: string, replace: (digits: string) => string): string {
  let inString = false;
  return text.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString;
    return !inString && isUnsafeInteger(token) ? replace(token) : token;
  });
}

export function isUnsafeInteger(text: string): boolean {
  return /^[+-]?\d+$/.test(text) && !Number.isSafeInteger(Number(text));
}

/**
 * `JSON.stringify`, for a value that comes back as it was: it refuses all but plain data. A property that is undefined
 * is left out. `name` starts the error's message.
 */
export function exactJson(value: unknown, name: string, maxBytes: number = MAX_BYTES): string {
  return stringify(value, name, maxBytes, false);
}

/** As `exactJson`, but an instance of a class stands for its `toJSON()`, as a Date does, or else for its fields. */
export function dataJson(value: unknown, name: string): string {
  return stringify(value, name, MAX_BYTES, true);
}

function stringify(value: unknown, name: string, maxBytes: number, takesInstances: boolean): string {
  const path: (string | number)[] = [];
  // Counted on the way, since a small value that holds one object many times over can have a huge text.
  let room = maxBytes;
  let hasLargeNumber = false;

  const refuse = (problem: string): never => {
    throw new MdbError('MDB_BAD_ARGUMENT', name + problem);
  };
  const tooLong = (): never => refuse(` is longer than ${maxBytes} bytes as JSON; store it, and pass its id`);
  const lost = (item: unknown): never => {
    const where = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`)).join('');
    const remedy = 'give text, finite numbers, booleans, null, lists and plain objects';
    return refuse(`${where.slice(0, 200)} is ${kindOf(item)}, which JSON cannot carry; ${remedy}`);
  };

  const check = (given: unknown, inInstance: boolean): void => {
    const item = takesInstances ? jsonFormOf(given) : given;
    if ((room -= typeof item === 'string' ? item.length + 1 : 1) < 0) tooLong();
    if (item === null || typeof item === 'string' || typeof item === 'boolean') return;
    if (Number.isFinite(item)) return void (hasLargeNumber ||= Math.abs(item as number) > Number.MAX_SAFE_INTEGER);
    // The functions that an instance holds are how it works, and not its data.
    if (typeof item === 'function' && inInstance) return;
    if (typeof item !== 'object') return lost(item);
    if (path.length === MAX_DEPTH) refuse(` contains itself, or is nested more than ${MAX_DEPTH} deep`);

    const isList = Array.isArray(item);
    const isInstance = !isList && !isPlain(item);
    if (isInstance && !(takesInstances && showsItsData(item))) lost(item);
    for (const key of isList ? item.keys() : Object.keys(item)) {
      const member = (item as Record<string | number, unknown>)[key];
      if (member === undefined && !isList) continue;
      path.push(key);
      check(member, inInstance || isInstance);
      path.pop();
    }
  };

  check(value, false);
  let json = JSON.stringify(value);
  // In full digits it would pass for an exact integer, which `parseExactJson` reads as text.
  if (hasLargeNumber) json = replaceUnsafeIntegers(json, (digits) => Number(digits).toExponential());
  return json.length * 3 > maxBytes && Buffer.byteLength(json) > maxBytes ? tooLong() : json;
}

/** A Buffer's form is a map that nobody reads as bytes, and an invalid Date's is null, so those two have none. */
function jsonFormOf(value: unknown): unknown {
  const { toJSON } = (value ?? {}) as { toJSON?: () => unknown };
  if (typeof toJSON !== 'function' || types.isUint8Array(value)) return value;
  return types.isDate(value) && Number.isNaN(value.getTime()) ? value : toJSON.call(value);
}

/** Counts prototypes, since under jest a plain object may come from another realm. */
function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** A Map, a Set, an Error or an object with only private fields keeps its data where JSON does not look. */
function showsItsData(instance: object): boolean {
  return Object.prototype.toString.call(instance) === '[object Object]' && Object.keys(instance).length > 0;
}

function kindOf(value: unknown): string {
  if (typeof value === 'number' || value === undefined) return String(value);
  if (types.isDate(value) && Number.isNaN(value.getTime())) return 'an invalid Date';
  const kind = typeof value === 'object' ? (value?.constructor?.name ?? 'object') : typeof value;
  return `${/^[aeio]/i.test(kind) ? 'an' : 'a'} ${kind}`;
}
