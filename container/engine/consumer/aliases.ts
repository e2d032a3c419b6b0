import type { Inbox } from '../../store/contract';
import type { InboundMessage } from '../delivery/inbound-message';

/** If a message is on record under one of its `aliases`, makes that its key, so that it is seen as a duplicate. */
export async function resolveAliases(inbox: Inbox, entries: InboundMessage[]): Promise<void> {
  const found = await inbox.find(entries.flatMap(({ aliases = [] }) => aliases));
  for (const entry of entries) {
    entry.key = entry.aliases?.find((key) => found.has(key)) ?? entry.key;
    entry.aliases = undefined;
  }
}
