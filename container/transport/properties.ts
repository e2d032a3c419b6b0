import { isCopied } from './headers';

type Headers = Record<string, string>;

/**
 * A Java program may give a property any of these names, but on a SEND they mean something to STOMP. So such a
 * property travels on under another name, and the next container gives it back its own.
 */
export const ESCAPED_NAMES: ReadonlyMap<string, string> = new Map(
  [
    'destination',
    'expires',
    'persistent',
    'priority',
    'receipt',
    'redelivered',
    'timestamp',
    'transaction',
    'transformation',
  ].map((name) => [name, `mdb_${name}`]),
);

export function unescapeNames(headers: Headers): void {
  for (const [name, escaped] of ESCAPED_NAMES) if (headers[escaped] !== undefined) headers[name] = headers[escaped];
}

/** For received headers that are sent on: leaves each such property under its escaped name only. */
export function keepEscapedNames(headers: Headers): void {
  for (const [name, escaped] of ESCAPED_NAMES) {
    if (headers[escaped] === undefined) continue;
    // The sender has taken it out.
    if (headers[name] === undefined && isCopied(headers)) delete headers[escaped];
    // `isCopied` goes by the destination, which is replaced in any case.
    else if (headers[name] === headers[escaped] && name !== 'destination') delete headers[name];
  }
}
