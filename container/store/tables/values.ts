import { CAUSE_HEADER, conversationOf, referenceTo } from '../../transport/conversation';
import type { Envelope } from '../../transport/contract';
import { storable } from '../../util/text';
import type { Value } from '../database';
import { bytesOf } from '../dialect';
import { idKeyOf } from '../keys';
import type { Content } from '../records';

// How values are written in the tables.

/** The due time of a message that has none, and the stamp in `mdb_seen` of one that has a row in `mdb_messages`. */
export const NEVER = Number.MAX_SAFE_INTEGER;

const MAX_ID_LENGTH = 8192;
const MAX_REASON_LENGTH = 2000;
const MAX_ERROR_LENGTH = 16_000;

const clipped =
  (longest: number) =>
  (text: string | undefined): string | null =>
    text === undefined ? null : storable(text, longest);

export const storedId = clipped(MAX_ID_LENGTH);
export const storedReason = clipped(MAX_REASON_LENGTH);
export const storedError = clipped(MAX_ERROR_LENGTH);

export function storedKey(key: string): Buffer {
  return Buffer.from(key, 'hex');
}

export function isKey(text: string): boolean {
  return /^([\da-f]{16}){2,3}$/.test(text);
}

let lastStamp = 0;

/** Microseconds, rising within this process, so that rows sort in the order they were written. */
export function nextStamp(now: number): number {
  const stamp = Math.floor(now) * 1000;
  // Test clocks in one process disagree by hours, and a stamp must not run ahead of its own.
  return (lastStamp = stamp > lastStamp || lastStamp - stamp > 60e6 ? stamp : lastStamp + 1);
}

/** The values of `LINEAGE_COLUMNS`, or none for a message that starts a conversation under its own id. */
export function lineageOf(id: string | undefined, { headers }: Envelope): Value[] {
  const conversation = conversationOf(id, headers);
  const cause = headers[CAUSE_HEADER];
  if (conversation === undefined || (conversation === id && !cause)) return [];
  return [cause ? referenceTo(cause) : null, conversation, idKeyOf(conversation)];
}

/** JSON escapes whatever a text column would refuse. */
export function envelopeOf({ destination, headers, binary, brokerId, defect }: Content): string {
  return JSON.stringify({ destination, headers, binary, brokerId, defect });
}

export interface ContentRow {
  envelope: string;
  body: Buffer | string | null;
}

export function contentOf({ envelope, body }: ContentRow): Content {
  return { ...(JSON.parse(envelope) as Omit<Content, 'body'>), body: bytesOf(body) };
}
