// An older ActiveMQ copies a TextMessage's bytes between STOMP and Java unchanged, but Java's are "modified UTF-8": a character
// beyond U+FFFF is two three-byte surrogates, and NUL is C0 80. Bodies are handled as latin1, one character a byte.

const NOT_JAVA = /\0|[\xf0-\xf4][\x80-\xbf]{3}/g;
const JAVA_ONLY = /\xc0\x80|\xed[\xa0-\xaf][\x80-\xbf]\xed[\xb0-\xbf][\x80-\xbf]/g;
const ESCAPED_PAIR = /\\u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})/g;

function rewrite(body: Buffer, pattern: RegExp, replacement: (...match: string[]) => string): Buffer {
  const before = body.toString('latin1');
  const after = before.replace(pattern, replacement);
  return after === before ? body : Buffer.from(after, 'latin1');
}

function surrogatesOf(bytes: string): number[] {
  const character = Buffer.from(bytes, 'latin1').toString();
  return [character.charCodeAt(0), character.charCodeAt(1)];
}

function utf8Of(...surrogates: number[]): string {
  return Buffer.from(String.fromCharCode(...surrogates)).toString('latin1');
}

export function differsInJava(body: Buffer): boolean {
  return body.toString('latin1').search(NOT_JAVA) >= 0;
}

export function toJavaText(body: Buffer): Buffer {
  const threeBytes = (unit: number): string =>
    String.fromCharCode(0xe0 | (unit >> 12), 0x80 | ((unit >> 6) & 0x3f), 0x80 | (unit & 0x3f));
  return rewrite(body, NOT_JAVA, (bytes) =>
    bytes === '\0' ? '\xc0\x80' : surrogatesOf(bytes).map(threeBytes).join(''),
  );
}

export function fromJavaText(body: Buffer): Buffer {
  if (!body.includes(0xed) && !body.includes(0xc0)) return body;
  return rewrite(body, JAVA_ONLY, (bytes) => {
    const unit = (at: number): number =>
      0xd000 | ((bytes.charCodeAt(at + 1) & 0x3f) << 6) | (bytes.charCodeAt(at + 2) & 0x3f);
    return bytes.length === 2 ? '\0' : utf8Of(unit(0), unit(3));
  });
}

/**
 * JSON has a spelling of these characters that both Java and other STOMP clients read. Returns the same buffer if there
 * are none, or if `unescapeJson` could not restore the exact bytes.
 */
export function escapeJson(body: Buffer): Buffer {
  const escape = (unit: number): string => `\\u${unit.toString(16)}`;
  const escaped = rewrite(body, NOT_JAVA, (bytes) => surrogatesOf(bytes).map(escape).join(''));
  return escaped === body || unescapeJson(escaped).equals(body) ? escaped : body;
}

export function unescapeJson(body: Buffer): Buffer {
  return rewrite(body, ESCAPED_PAIR, (_, high, low) => utf8Of(parseInt(high!, 16), parseInt(low!, 16)));
}
