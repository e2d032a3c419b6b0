import { describeBody, HeaderFilter, isBinary } from './portable';
import { isTopic, type Profile, unsupported } from './profile';

const filter = new HeaderFilter();

/** Relies on nothing beyond the STOMP specification, not even on `message-id` surviving a redelivery. */
export const generic: Profile = {
  subscription({ destination, selector, topic }, prefetch) {
    const refuse = (feature: string, remedy: string): never => {
      throw unsupported(
        `This broker is not known to honour ${feature} on ${destination}. ${remedy}, or set broker.profile.`,
      );
    };
    if (selector) refuse('a selector', 'Remove the selector');
    if (isTopic(destination) && topic.durable)
      refuse('a durable subscription', 'Use a queue, set subscription.durable to false');
    return { headers: { destination, 'prefetch-count': String(prefetch) } };
  },

  encode(message) {
    const headers = filter.sent(message);
    describeBody(headers, message);
    return { headers, body: message.body };
  },

  decode: (frame) => ({
    headers: filter.received(frame),
    body: frame.body,
    binary: isBinary(frame),
    brokerId: undefined,
  }),

  alteration: (message) => filter.alteration(message),

  replyQueue: (name) => ({ replyTo: `/temp-queue/${name}`, headers: { destination: `/temp-queue/${name}` } }),
};
