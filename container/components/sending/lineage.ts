import { CAUSE_HEADER, CONVERSATION_HEADER, conversationOf, headersAfter } from '../../transport/conversation';
import { ID_HEADER } from '../../transport/headers';
import { ambient } from '../../transactions/scope';

/**
 * Ties a send to the message being handled or, with none, makes it the start of a conversation. `given` are the
 * sender's own headers, which may name another conversation.
 */
export function carryConversation(
  headers: Record<string, string>,
  given: Readonly<Record<string, unknown>> = {},
): void {
  const cause = ambient.getStore()?.call.cause;
  const inherited = cause ? headersAfter(cause) : {};
  if (given[CONVERSATION_HEADER] === undefined && inherited[CONVERSATION_HEADER])
    headers[CONVERSATION_HEADER] = inherited[CONVERSATION_HEADER];
  if (inherited[CAUSE_HEADER]) headers[CAUSE_HEADER] = inherited[CAUSE_HEADER];
  headers[CONVERSATION_HEADER] = conversationOf(headers[ID_HEADER], headers)!;
}
