import { hash } from 'node:crypto';
import { ID_HEADER } from './headers';

/** The id of the message whose handling sent this one. */
export const CAUSE_HEADER = 'mdb-cause';
/** Shared by a message and all that follows from it. */
export const CONVERSATION_HEADER = 'mdb-conversation';

/** The id that a Java requester knows its message by, where it has also copied or set an `mdb-id`. */
export const REQUEST_ID_HEADER = 'mdb-request-id';

type Headers = Readonly<Record<string, string>>;

/** A message that is being handled, and so is the cause of whatever is sent meanwhile. */
export interface Cause {
  id: string | undefined;
  content: { headers: Headers; brokerId?: string | undefined };
}

const MAX_REFERENCE_LENGTH = 512;
const ALTERED_BY_BROKERS = /^\s|\s$|[\p{Cc}\p{Surrogate}]/u;

/** An id as a header can carry it. Another producer's id may be anything, and must not make a send fail. */
export function referenceTo(id: string): string {
  const fits = id.length <= MAX_REFERENCE_LENGTH && !ALTERED_BY_BROKERS.test(id);
  return fits ? id : `#${hash('sha256', JSON.stringify(id)).slice(0, 32)}`;
}

export function conversationOf(id: string | undefined, headers: Headers): string | undefined {
  const conversation = headers[CONVERSATION_HEADER] || headers['correlation-id'] || id;
  return conversation && referenceTo(conversation);
}

/** The correlation id of an answer: the request's own, or else the id that its sender knows it by. */
export function correlationOf({ id, content: { headers, brokerId } }: Cause): string | undefined {
  return headers['correlation-id'] ?? (headers[REQUEST_ID_HEADER] || headers[ID_HEADER] || brokerId || id);
}

/** What a log line says of the message that it is about. */
export function logFieldsOf(cause: Cause | undefined): { messageId?: string; conversation?: string } {
  return cause ? { messageId: cause.id, conversation: conversationOf(cause.id, cause.content.headers) } : {};
}

/** The headers that tie a send to the message being handled. */
export function headersAfter({ id, content }: Cause): Record<string, string> {
  const conversation = conversationOf(id, content.headers);
  return {
    ...(id !== undefined && { [CAUSE_HEADER]: referenceTo(id) }),
    ...(conversation !== undefined && { [CONVERSATION_HEADER]: conversation }),
  };
}
