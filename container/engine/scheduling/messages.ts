import type { Message } from '../../../beans/message';
import type { Timer } from '../../../beans/timers';
import { ID_HEADER } from '../../transport/headers';
import { messageKey } from '../../store/keys';
import type { LocalMessage } from '../../store/records';
import type { Binding } from '../catalog/catalog';
import { CALL_PREFIX, TIMER_PREFIX } from '../catalog/plans';
import { firstCounts } from '../delivery/inbound-message';
import { keyOfTimer } from '../processes/state-key';

// A firing and an asynchronous call are messages that never meet a broker. These are their stored forms.

interface Draft {
  id: string;
  /** What makes its key. Two with the same are one message. */
  identity: string;
  destination: string;
  headers: Record<string, string>;
  /** JSON. */
  body: string;
  dueAt: number;
}

type Addressed = Pick<Draft, 'destination' | 'body'>;

export function firingId(bean: string, timer: string, headers: Record<string, string>, at: number): string {
  const name = [bean, ...(keyOfTimer(headers)?.fields ?? []), timer].join('.');
  return `${name}@${new Date(at).toISOString()}`;
}

/** `info` is JSON already. */
export function firingOf(method: string, key: string, at: number, info: string | null | undefined): Addressed {
  const rest = typeof info === 'string' ? `,"info":${info}` : '';
  return {
    destination: TIMER_PREFIX + method,
    body: `{"key":${JSON.stringify(key)},"at":${JSON.stringify(new Date(at))}${rest}}`,
  };
}

export function callOf(method: string, args: string): Addressed {
  return { destination: CALL_PREFIX + method, body: args };
}

/** What the method is given, apart from `ctx`. */
export function argumentsOf(message: Message): unknown[] {
  if (message.destination.startsWith(CALL_PREFIX)) return message.json<unknown[]>();
  const { key, at, info } = message.json<{ key: string; at: string; info: unknown }>();
  return [{ key, info, at: new Date(at), deliveryCount: message.deliveryCount } satisfies Timer];
}

export function localMessage({ sources }: Binding, draft: Draft, now: number): LocalMessage {
  const { id, identity, destination, headers, body, dueAt } = draft;
  const source = sources.get(destination)!;
  const content = {
    destination,
    headers: { ...headers, [ID_HEADER]: id, 'content-type': 'application/json' },
    body: Buffer.from(body),
    binary: false,
  };
  const key = messageKey(source.keySpace, identity);
  const record = {
    key,
    id,
    sourceId: source.id,
    source: destination,
    content,
    counts: firstCounts(now),
    marked: false,
  };
  return { record, dueAt };
}
