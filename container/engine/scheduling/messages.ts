import type { Message } from '../../../beans/message';
import type { Timer } from '../../../beans/timers';
import { ID_HEADER } from '../../transport/headers';
import type { Statement } from '../../store/database';
import type { Inbox } from '../../store/legacy/inbox';

// A firing and an asynchronous call are messages that never meet a broker. These are their stored forms.

const FIRING = '/timer/';
const CALL = '/call/';

export interface StoredMessage {
  key: string;
  id: string;
  destination: string;
  headers: Record<string, string>;
  /** JSON. */
  body: string;
  dueAt: number;
}

type Addressed = Pick<StoredMessage, 'destination' | 'body'>;

/** `info` is JSON already. */
export function firingOf(method: string, key: string, at: number, info: string | null | undefined): Addressed {
  const rest = typeof info === 'string' ? `,"info":${info}` : '';
  return {
    destination: FIRING + method,
    body: `{"key":${JSON.stringify(key)},"at":${JSON.stringify(new Date(at))}${rest}}`,
  };
}

export function callOf(method: string, args: string): Addressed {
  return { destination: CALL + method, body: args };
}

/** What the method is given, apart from `ctx`. */
export function argumentsOf(message: Message): unknown[] {
  if (message.destination.startsWith(CALL)) return message.json<unknown[]>();
  const { key, at, info } = message.json<{ key: string; at: string; info: unknown }>();
  return [{ key, info, at: new Date(at), deliveryCount: message.deliveryCount } satisfies Timer];
}

export function insertInto(
  inbox: Inbox,
  { key, id, destination, headers, body, dueAt }: StoredMessage,
  now: number,
): Statement {
  const content = {
    destination,
    headers: { ...headers, [ID_HEADER]: id, 'content-type': 'application/json' },
    body: Buffer.from(body),
    binary: false,
  };
  const counts = { attempts: 0, deferrals: 0, timeouts: 0, crashCount: 0, receivedAt: now };
  const record = { key, id, source: destination, content, counts, position: undefined, marked: false };
  return inbox.store(record, { state: 'waiting', dueAt, counts }, now);
}
