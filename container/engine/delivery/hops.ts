import type { ListenerModel } from '../../../descriptors/model';
import { HOP_HEADER, LOOP_HEADER } from '../../transport/headers';
import type { Outgoing } from '../../store/records';
import { identityOf, type InboundMessage } from './inbound-message';

/**
 * The headers that bound a loop, for a message that a bean sends while it handles `from`. Undefined past `maxHops`. The
 * hop is part of a message's identity: a message that keeps its id needs a higher hop, or it would be a duplicate. One
 * with a new id must have no hop, so that the same id from another sender is still a duplicate.
 */
export function hopHeaders(
  bean: ListenerModel,
  from: InboundMessage[],
  message: Outgoing,
  forwarded: boolean,
): Record<string, string> | undefined {
  const toItself =
    bean.destinations.includes(message.destination) ||
    from.some(({ content }) => content.destination === message.destination);
  if (!forwarded && !toItself) return {};
  const identity = toItself && identityOf(bean, message);
  const renamed = toItself && !from.some(({ id }) => id === identity);
  // A delayed send to itself under a new id is a recurring job, which may go on for ever.
  if (renamed && message.dueAt > 0) return {};
  const hop = Math.max(...from.map((entry) => entry.hop));
  const loop = Math.max(0, ...from.map(({ content }) => Number(content.headers[LOOP_HEADER]) || 0));
  if (hop + loop >= bean.redelivery.maxHops) return undefined;
  if (renamed) return { [LOOP_HEADER]: String(hop + loop + 1) };
  return { [HOP_HEADER]: String(hop + 1), ...(loop > 0 && { [LOOP_HEADER]: String(loop) }) };
}
