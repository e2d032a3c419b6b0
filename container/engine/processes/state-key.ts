import type { Field, StateModel } from '../../../descriptors/model';
import { processKeyOf } from '../../store/keys';
import type { ProcessKey } from '../../store/records';

/** A timer of a process has this header, and so do its firings: the texts of the key, as JSON. */
export const STATE_KEY_HEADER = 'mdb-state-key';

const MAX_KEY_LENGTH = 1000;

/** Throws the reason if the message has no usable key. */
export function keyOfMessage({ key }: StateModel, read: (field: Field, purpose: string) => unknown): ProcessKey {
  const names = [key].flat();
  const values = names.map((name) => String(read(name, 'state key')));
  const long = values.findIndex(({ length }) => length > MAX_KEY_LENGTH);
  if (long >= 0) throw new Error(`The state key ${names[long]} is longer than ${MAX_KEY_LENGTH} characters`);
  return processKeyOf(values);
}

/** A timer that was set before its bean had `state` has none. */
export function keyOfTimer(headers: Record<string, string>): ProcessKey | undefined {
  const fields = headers[STATE_KEY_HEADER];
  return fields === undefined ? undefined : processKeyOf(JSON.parse(fields) as string[]);
}
