import { isUtf8 } from 'node:buffer';
import { withoutPasswords } from '../../util/logging';
import type { Excerpt } from './contract';

const LIMITS = { body: 4096, headers: 40, header: 256 };
const MAX_ID_LENGTH = 8192;
/** For a message that is read on request. A browser is slow to lay out more. */
export const WHOLE = { body: 1024 * 1024, headers: Infinity, header: Infinity };

export function clip(text: string, longest = LIMITS.header): string {
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}

/** An id leads to its history, so it is as whole as the store keeps it. */
export function clipId<Id extends string | null | undefined>(id: Id): Id {
  return (id && clip(id, MAX_ID_LENGTH)) as Id;
}

/** A reason or a stack, which may quote a connection's URL. */
export function clipError(text: string, longest = 4000): string {
  return clip(withoutPasswords(text), longest);
}

/** As much of a message as the page shows. */
export function excerptOf(headers: Readonly<Record<string, string>>, body: Buffer, limits = LIMITS): Excerpt {
  const encoding = isUtf8(body) ? 'utf8' : 'hex';
  return {
    headers: Object.entries(headers)
      .slice(0, limits.headers)
      .map(([name, value]) => [clip(name, limits.header), clip(value, limits.header)]),
    body: body.toString(encoding, 0, limits.body) + (body.length > limits.body ? '…' : ''),
    encoding,
    size: body.length,
  };
}
