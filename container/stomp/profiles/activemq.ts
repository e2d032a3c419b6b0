import { escapeHeader, type Headers } from '../frame';
import { quote } from '../sendable';
import { generic } from './generic';
import { escapeJson, fromJavaText, toJavaText, unescapeJson } from './java-text';
import { HeaderFilter } from './portable';
import { isTopic, type Profile } from './profile';

const MAX_HEADER_LINE_BYTES = 10_200;
const MAX_HEADERS = 990;

const filter = new HeaderFilter({
  never: ['amq-msg-type', 'mdb-escaped', 'scheduledJobId', 'transformation', 'JMSXDeliveryCount'],
  // The delay has been served: a forwarded copy must not wait again.
  notReceived: ['AMQ_SCHEDULED_DELAY', 'AMQ_SCHEDULED_PERIOD', 'AMQ_SCHEDULED_REPEAT', 'AMQ_SCHEDULED_CRON'],
  notSent: ['original-destination', 'JMSXUserID'],
});

/** ActiveMQ Classic. */
export const activemq: Profile = {
  batchesInTransactions: true,

  subscription({ destination, selector, topic }, prefetch) {
    const headers: Headers = { destination, 'activemq.prefetchSize': String(prefetch) };
    if (selector) headers.selector = selector;
    // Without durability each container gets a copy, and the inbox picks one by the id that they share.
    if (!isTopic(destination) || !topic.durable) return { headers };

    const topicName = destination.slice('/topic/'.length);
    // What a selector rejects would stay in a virtual topic's queue for ever, and in the end block it.
    if (topicName.startsWith('VirtualTopic.') && !selector) {
      const group = topic.name.replace(/[^\w-]/gu, (other) => `%${Buffer.from(other).toString('hex')}`);
      return { headers: { ...headers, destination: `/queue/Consumer.${group}.${topicName}` } };
    }
    return {
      headers: { ...headers, 'activemq.subscriptionName': topic.name },
      connectHeaders: { 'client-id': `${encodeURIComponent(topic.name)}@${encodeURIComponent(topicName)}` },
      heldElsewhere: /already connected/,
    };
  },

  encode(message) {
    const headers = filter.sent(message);
    let { body } = message;
    // A content-length is what makes a BytesMessage. Java's text has no NUL byte, so it needs none.
    if (message.binary) return { headers: Object.assign(headers, { 'content-length': String(body.length) }), body };
    if (/[/+]json\b/i.test(headers['content-type'] ?? '')) body = escapeJson(body);
    if (body !== message.body) headers['mdb-escaped'] = 'true';
    return { headers, body: toJavaText(body) };
  },

  decode(frame) {
    const { headers } = frame;
    const binary = headers['content-length'] !== undefined && headers['amq-msg-type'] !== 'text';
    let body = binary ? frame.body : fromJavaText(frame.body);
    if (headers['mdb-escaped']) body = unescapeJson(body);
    return { headers: filter.received(frame), body, binary, brokerId: headers['message-id'] };
  },

  objection(headers) {
    if (!/^\/(queue|topic|(remote-)?temp-(queue|topic))\/./.test(headers.destination!)) {
      return 'ActiveMQ takes only destinations such as /queue/NAME and /topic/NAME';
    }
    const names = Object.keys(headers);
    if (names.length > MAX_HEADERS) return `ActiveMQ takes at most ${MAX_HEADERS} headers`;
    for (const name of names) {
      if (Buffer.byteLength(escapeHeader(name + headers[name]!, '1.2')) > MAX_HEADER_LINE_BYTES) {
        return `the header ${quote(name)} is over ActiveMQ's limit of ${MAX_HEADER_LINE_BYTES} bytes; put it in the body`;
      }
    }
    return undefined;
  },

  replyQueue: generic.replyQueue,

  requesterGone: (destination, reason) =>
    destination.startsWith('/remote-temp-') && /does not exist|deleted Destination/i.test(reason),
};
