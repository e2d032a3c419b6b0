import { isUtf8 } from 'node:buffer';
import { withoutPasswords } from '../logging';

const LIMITS = { body: 4096, headers: 40, header: 256, error: 4000 };

export interface Excerpt {
  headers: [string, string][];
  body: string;
  encoding: 'utf8' | 'hex';
  /** Of the whole body, in bytes. */
  size: number;
}

export function clip(text: string, longest = LIMITS.header): string {
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}

/** A reason or a stack, which may quote a connection's URL. */
export function clipError(text: string, longest = LIMITS.error): string {
  return clip(withoutPasswords(text), longest);
}

/** As much of a message as the page shows. */
export function excerptOf(headers: Readonly<Record<string, string>>, body: Buffer): Excerpt {
  const encoding = isUtf8(body) ? 'utf8' : 'hex';
  return {
    headers: Object.entries(headers)
      .slice(0, LIMITS.headers)
      .map(([name, value]) => [clip(name), clip(value)]),
    body: body.toString(encoding, 0, LIMITS.body) + (body.length > LIMITS.body ? '…' : ''),
    encoding,
    size: body.length,
  };
}
