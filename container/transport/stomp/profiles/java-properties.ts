import { unescape } from 'node:querystring';
import type { Headers } from '../frame';

// ActiveMQ writes a property's value in Java's variant of UTF-8, and reads it as plain UTF-8. So a character beyond
// U+FFFF is damaged as soon as the message reaches a Java client, or is read back from the broker's disk.

const BEYOND_FFFF = /[\u{10000}-\u{10ffff}]/u;
/** These are fields of the message, and not properties. */
const FIELDS = new Set([
  'destination',
  'correlation-id',
  'reply-to',
  'type',
  'JMSXGroupID',
  'JMSType',
  'JMSCorrelationID',
]);
const ESCAPED = 'mdb-escaped-headers';

export function damagedProperties(headers: Headers): string[] {
  return Object.keys(headers).filter((name) => BEYOND_FFFF.test(headers[name]!) && !FIELDS.has(name));
}

export function escapeProperties(headers: Headers): void {
  const names = damagedProperties(headers);
  if (names.length === 0) return;
  for (const name of names) headers[name] = headers[name]!.replace(/[%\u{10000}-\u{10ffff}]/gu, encodeURIComponent);
  headers[ESCAPED] = names.map(encodeURIComponent).join();
}

export function unescapeProperties(headers: Headers): void {
  for (const name of headers[ESCAPED]?.split(',').map(unescape) ?? []) {
    if (Object.hasOwn(headers, name)) Object.defineProperty(headers, name, { value: unescape(headers[name]!) });
  }
}
