import type { Headers } from '../frame';
import { HeaderFilter } from './portable';
import { isTopic, type Profile } from './profile';

/** Artemis counts its window in bytes. The prefetch window still keeps to the number of messages. */
const WINDOW_BYTES_PER_MESSAGE = 4096;

const filter = new HeaderFilter({
  never: ['destination-type', '_AMQ_ROUTING_TYPE', '__AMQ_CID', '_AMQ_SCHED_DELIVERY', '_AMQ_LARGE_SIZE'],
  // On a forwarded copy these would delay it again, or have it dropped as a duplicate.
  notReceived: ['AMQ_SCHEDULED_DELAY', 'AMQ_SCHEDULED_TIME', '_AMQ_DUPL_ID'],
  notSent: ['JMSXUserID'],
});

/** `/queue/` and `/topic/` mean nothing to Artemis unless it is configured so. Bare names match those of Java clients. */
function route(destination: string): { address: string; type: string } {
  const address = destination.replace(/^\/(temp-)?(queue|topic)\//, '');
  return { address, type: /^\/(temp-)?topic\//.test(destination) ? 'MULTICAST' : 'ANYCAST' };
}

export const artemis: Profile = {
  subscription({ destination, selector, topic }, prefetch) {
    const { address, type } = route(destination);
    const headers: Headers = {
      destination: address,
      'subscription-type': type,
      'consumer-window-size': String(prefetch * WINDOW_BYTES_PER_MESSAGE),
    };
    if (selector) headers.selector = `convert_string_expressions:${selector}`;
    // Only durable subscriptions can be shared. Otherwise each container gets a copy, and the inbox picks one.
    if (!isTopic(destination) || !topic.durable) return { headers };
    return {
      headers: { ...headers, 'durable-subscription-name': topic.name },
      connectHeaders: { 'client-id': `${encodeURIComponent(topic.name)}@${encodeURIComponent(address)}` },
      heldElsewhere: /already/,
    };
  },

  encode(message) {
    const { body, binary } = message;
    const headers = filter.sent(message);
    const { address, type } = route(message.destination);
    headers.destination = address;
    headers['destination-type'] = type;
    const replyTo = headers['reply-to'];
    if (replyTo) headers['reply-to'] = replyTo.replace(/^\/((?:temp-)?(?:queue|topic))\//, '$1://');
    // A content-length makes a BytesMessage, but text with a NUL cannot travel without one.
    if (binary || body.includes(0)) headers['content-length'] = String(body.length);
    if (!binary && body.includes(0)) headers['mdb-binary'] = 'false';
    return { headers, body };
  },

  decode(frame) {
    const headers = filter.received(frame);
    const replyTo = headers['reply-to'];
    if (replyTo) headers['reply-to'] = replyTo.replace(/^((?:temp-)?(?:queue|topic)):\/\//, '/$1/');
    const binary = frame.headers['content-length'] !== undefined && frame.headers['mdb-binary'] !== 'false';
    return { headers, body: frame.body, binary, brokerId: undefined };
  },

  // A multicast subscription is the only temporary queue that STOMP can make here, and late replies to it are dropped.
  replyQueue: (name) => ({
    replyTo: `/topic/${name}`,
    headers: { destination: name, 'subscription-type': 'MULTICAST' },
  }),

  requesterGone: (destination, reason) => destination.startsWith('/temp-') && /does not exist/i.test(reason),
};
