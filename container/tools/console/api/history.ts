import type { Log } from '../../../../beans/log';
import { MAX_HISTORY_ENTRIES } from '../../../app/administration/history';
import type { Container } from '../../../app/container';
import type { Conversation, HistoryNode } from '../contract';
import { treeOf, type Branch, type ModuleEntry } from '../conversation';
import { clip, clipError, excerptOf } from '../excerpt';
import { json, Refusal } from '../http';
import type { Monitor } from '../monitor';
import { connected, get, LISTED, type Routes } from './route';

/** The page itself says when a conversation is cut, and its polling must not repeat that in the log. */
const quiet: Log = { error() {}, warn() {}, info() {}, debug() {} };

async function entriesOf({ operations, model }: Container, id: string): Promise<ModuleEntry[]> {
  const entries = await operations.history(id, quiet);
  return entries.map((entry) => ({ ...entry, module: model.name }));
}

/** A conversation may pass through several modules, of which only one knows the message's own id. */
async function search(monitor: Monitor, id: string): Promise<ModuleEntry[][]> {
  const keeping = monitor.containers.filter(({ model }) => model.history !== 'off');
  if (keeping.length === 0) throw new Refusal(404, 'No module here keeps a history; set `history` to outcomes or full');
  const found = await Promise.all(keeping.map(({ model }) => entriesOf(connected(monitor, model.name), id)));
  const conversation = found.flat()[0]?.conversation;
  if (!conversation || conversation === id) return found;
  return Promise.all(
    found.map(async (own, index) => (own.length > 0 ? own : entriesOf(keeping[index]!, conversation))),
  );
}

function nodeOf({ depth, entries, hasParent }: Branch): HistoryNode {
  const { messageId, destination, causedBy } = entries[0]!;
  const { headers, body } = entries.find((entry) => entry.body) ?? {};
  const error = entries.findLast((entry) => entry.error)?.error;
  return {
    depth,
    messageId: messageId && clip(messageId),
    destination: clip(destination),
    unknownCause: hasParent ? null : causedBy,
    events: entries.slice(-LISTED).map(({ module, bean, outcome, deliveryCount, at, reason, states }) => ({
      module,
      bean,
      outcome,
      deliveryCount,
      at: +at,
      reason: reason && clipError(reason, 500),
      states,
    })),
    eventCount: entries.length,
    content: body && { ...excerptOf(headers ?? {}, body), error: error && clipError(error) },
  };
}

export function historyRoutes(monitor: Monitor): Routes {
  return {
    '/api/history': get(async (_, query) => {
      const id = query.get('id') ?? '';
      const found = await search(monitor, id);
      const tree = treeOf(found.flat().sort((a, b) => +a.at - +b.at));
      // With no offset, the page that has the message.
      const position = Math.max(
        tree.findIndex(({ entries }) => entries[0]!.messageId === id),
        0,
      );
      const offset = Number(query.get('offset') ?? position - (position % LISTED));
      return json({
        nodes: tree.slice(offset, offset + LISTED).map(nodeOf),
        offset,
        total: tree.length,
        cut: found.some(({ length }) => length >= MAX_HISTORY_ENTRIES),
      } satisfies Conversation);
    }),
  };
}
