import type { InboundMessage } from './inbound-message';

/** These describe the old body, or the old message's way here. */
const NOT_KEPT = /^(content-|mdb-|trace(parent|state)$|transformation$|message-id$|expires$)/;

/** The headers that all these messages have alike, for a result that goes back to where they came from. */
export function headersToKeep([first, ...others]: InboundMessage[]): Record<string, string> {
  return Object.fromEntries(
    Object.entries(first!.content.headers).filter(
      ([name, value]) => !NOT_KEPT.test(name) && others.every(({ content }) => content.headers[name] === value),
    ),
  );
}
