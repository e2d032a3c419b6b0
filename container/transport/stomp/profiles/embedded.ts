import { LIMITS } from '../../embedded/limits';
import { hasWildcard } from '../../embedded/wildcards';
import { frameHead, type Headers } from '../frame';
import { generic } from './generic';
import { consumerOptions, withoutOptions } from './java-destination';
import { isTopic, type Profile, type SubscriptionPlan } from './profile';

const RECEIPT_HEADER_BYTES = 32;

export const embedded: Profile = {
  ...generic,
  subscription({ destination: written, selector, topic }, prefetch) {
    // Tests run the descriptor that is written for ActiveMQ.
    const destination = withoutOptions(written);
    const { exclusive } = consumerOptions(written);
    const headers: Headers = { destination, 'prefetch-count': String(prefetch) };
    if (prefetch === 0) headers.paused = 'true';
    if (selector) headers.selector = selector;
    if (isTopic(destination) && (topic.shared || topic.durable)) {
      headers['subscription-name'] = `${topic.name}@${destination}`;
      if (topic.durable) headers.durable = 'true';
    }
    const plan: SubscriptionPlan = {
      headers,
      realDestination: hasWildcard(destination) ? (header) => header : undefined,
      removals: [[{ command: 'UNSUBSCRIBE', headers: { ...headers, id: 'removal' } }]],
    };
    if (exclusive !== 'true' || isTopic(destination)) return plan;
    return { ...plan, ...embedded.lock!(destination), groupOf: () => destination };
  },

  encode: (message, now) => generic.encode({ ...message, destination: withoutOptions(message.destination) }, now),

  lock: (name) => ({ connectHeaders: { 'exclusive-id': name }, heldElsewhere: /already connected/ }),

  objection(headers) {
    if (!/^\/(queue|topic|temp-queue)\/./s.test(headers.destination!)) {
      return 'the embedded broker takes only destinations such as /queue/NAME and /topic/NAME';
    }
    const bytes = Buffer.byteLength(frameHead('SEND', headers, '1.2')) + RECEIPT_HEADER_BYTES;
    if (bytes > LIMITS.headerBytes)
      return `its headers are over the embedded broker's limit of ${LIMITS.headerBytes} bytes`;
    if (Number(headers['content-length']) > LIMITS.bodyBytes)
      return `its body is over the embedded broker's limit of ${LIMITS.bodyBytes} bytes`;
    return undefined;
  },

  decode(frame) {
    const message = generic.decode(frame);
    message.brokerId = frame.headers['message-id'];
    return message;
  },
};
