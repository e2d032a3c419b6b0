import { hash } from 'node:crypto';

/** 128 bits as hex. Stored rows are found by these values, so the method can never change. */
export function digest(parts: unknown[]): string {
  return hash('sha256', JSON.stringify(parts)).slice(0, 32);
}

const VARYING_TAIL = 3;
const STEM_HASH_LENGTH = 6;

let lastStem: string | undefined;
let lastStemHash = '';

/**
 * A producer's ids mostly count up in their last few characters. A key starts with a hash of the rest, and then
 * those characters, so that consecutive inserts go to one page of the index however large the inbox is.
 */
export function keyPrefixOf(id: string): string {
  const stem = id.slice(0, -VARYING_TAIL);
  if (stem !== lastStem) [lastStem, lastStemHash] = [stem, digest([stem]).slice(0, STEM_HASH_LENGTH)];
  return lastStemHash + Buffer.from(id.slice(-VARYING_TAIL), 'latin1').toString('hex');
}

export function inboxKey(owner: BeanKey, source: string, id: string, hop: number): string {
  const prefix = keyPrefixOf(id);
  return prefix + digest([owner.module, owner.bean, source, id, hop]).slice(prefix.length);
}

/** Scopes the timers and calls of one method. No bean's id has a tab, so a release without timers takes none of them. */
export function methodId(beanId: string, method: string): string {
  return `${beanId}\t${method}`;
}

/** The bean's id, given either that or the id of one of its methods. */
export function beanIdOf(id: string): string {
  return id.split('\t', 1)[0]!;
}

const KEY_LENGTH = 32;

/** Under a wildcard, the key of a message whose id was already used by a message from another destination. */
export function keyForDestination(key: string, destination: string): string {
  return key.slice(0, KEY_LENGTH) + digest([destination]).slice(0, KEY_LENGTH / 2);
}

/** What scopes a bean's stored state. */
export interface BeanKey {
  module: string;
  bean: string;
}

/** Text that any database will take: PostgreSQL refuses NUL, and half of a surrogate pair. */
export function storable(text: string, longest: number): string {
  return text.slice(0, longest).replace(/\0|\p{Surrogate}/gu, '\uFFFD');
}

const MAX_ID_LENGTH = 8192;
export const MAX_REASON_LENGTH = 2000;
export const MAX_ERROR_LENGTH = 16_000;

let lastStamp = 0;

/** Microseconds, rising within this process, so that rows sort in the order they were written. */
export function nextStamp(now: number): number {
  const stamp = Math.floor(now) * 1000;
  // Test clocks in one process disagree by hours, and a stamp must not run ahead of its own.
  return (lastStamp = stamp > lastStamp || lastStamp - stamp > 60e6 ? stamp : lastStamp + 1);
}

export function shownId(id: string | undefined): string | null {
  return id === undefined ? null : storable(id, MAX_ID_LENGTH);
}
