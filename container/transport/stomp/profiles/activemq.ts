import { isUtf8 } from 'node:buffer';
import { declareUtf8 } from '../../../../beans/body';
import type { BrokerModel } from '../../../../descriptors/model';
import { ID_HEADER, isChosenBySender, isCopied } from '../../headers';
import { escapeHeader, type Headers } from '../frame';
import { quote } from '../sendable';
import { generic } from './generic';
import { damagedProperties, escapeProperties, unescapeProperties } from './java-properties';
import { differsInJava, escapeJson, fromJavaText, toJavaText, unescapeJson } from './java-text';
import { HeaderFilter, isEmptyFromElsewhere } from './portable';
import { isTopic, type Profile, type SubscriptionPlan } from './profile';
import { Release } from './release';

const MAX_HEADER_LINE_BYTES = 10_200;
const MAX_HEADERS = 990;
const SHIPPED_MAX_FRAME_BYTES = 10 * 1024 * 1024;
/** Its JSON form would lose information: the text "1.0" becomes the number 1. */
export const MAP_TRANSFORMATION = 'jms-map-xml';
/** The broker takes these for fields of the message, which have headers and send options of their own. */
const JMS_FIELD = /^JMS(DeliveryMode|Expiration|Priority|Redelivered|ReplyTo|Timestamp)$/;

const filter = new HeaderFilter({
  never: [
    'amq-msg-type',
    'mdb-escaped',
    'mdb-escaped-headers',
    'scheduledJobId',
    'transformation',
    'JMSXDeliveryCount',
  ],
  // The delay has been served: a forwarded copy must not wait again.
  notReceived: ['AMQ_SCHEDULED_DELAY', 'AMQ_SCHEDULED_PERIOD', 'AMQ_SCHEDULED_REPEAT', 'AMQ_SCHEDULED_CRON'],
  notSent: ['original-destination', 'JMSXUserID'],
  doubled: ['JMSXGroupID', 'JMSXGroupSeq', 'JMSType', 'JMSCorrelationID'],
});

/** ActiveMQ Classic. */
export function activemq(server: string, { mapMessages }: Pick<BrokerModel, 'mapMessages'>): Profile {
  const release = new Release(server, 'ActiveMQ');
  const convertsText = release.since('5.18.6', '6.1.4');

  return {
    batchesInTransactions: true,
    keepsRejected: true,
    maxFrameBytes: release.known && release.since('5.19.9', '6.2.8') ? SHIPPED_MAX_FRAME_BYTES : undefined,

    subscription({ destination, selector, topic }, prefetch) {
      const headers: Headers = { destination, 'activemq.prefetchSize': String(prefetch) };
      if (selector) headers.selector = selector;
      if (mapMessages) headers.transformation = MAP_TRANSFORMATION;
      const several = /[/.][*>](\.|$)|,/.test(destination);
      const plan: SubscriptionPlan = {
        headers,
        convertsMaps: mapMessages,
        cumulative: destination.startsWith('/queue/') && !several,
        realDestination: several ? (header) => header : undefined,
      };
      // Without durability each container gets a copy, and the inbox picks one by the id that they share.
      if (!isTopic(destination) || !topic.durable) return plan;

      const topicName = destination.slice('/topic/'.length);
      // What a selector rejects would stay in a virtual topic's queue for ever, and in the end block it.
      if (topicName.startsWith('VirtualTopic.') && !selector) {
        const group = topic.name.replace(/[^\w-]/gu, (other) => `%${Buffer.from(other).toString('hex')}`);
        const prefix = `/queue/Consumer.${group}.`;
        return {
          ...plan,
          headers: { ...headers, destination: prefix + topicName },
          realDestination: several ? (header) => header.replace(prefix, '/topic/') : undefined,
        };
      }
      return {
        ...plan,
        headers: { ...headers, 'activemq.subscriptionName': topic.name },
        connectHeaders: { 'client-id': `${encodeURIComponent(topic.name)}@${encodeURIComponent(topicName)}` },
        heldElsewhere: /already connected/,
      };
    },

    encode(message) {
      const headers = filter.sent(message);
      escapeProperties(headers);
      let { body } = message;
      // A content-length is what makes a BytesMessage.
      const counted = (more?: Headers): ReturnType<Profile['encode']> => ({
        headers: Object.assign(headers, { 'content-length': String(body.length) }, more),
        body,
      });
      if (message.binary || !isUtf8(body)) return counted();
      if (convertsText && release.known)
        return body.includes(0) ? counted({ 'amq-msg-type': 'text' }) : { headers, body };
      if (/[/+]json\b/i.test(headers['content-type'] ?? '')) body = escapeJson(body);
      if (body !== message.body) headers['mdb-escaped'] = 'true';
      // Either form of such text is damaged by some versions, and bytes by none.
      if (!release.known && differsInJava(body)) return counted({ 'mdb-binary': 'false' });
      return { headers, body: toJavaText(body) };
    },

    decode(frame) {
      const { 'content-length': length, 'amq-msg-type': kind, 'mdb-binary': stated } = frame.headers;
      const binary = length !== undefined && kind !== 'text' && stated !== 'false';
      // A current broker may still hold text that it stored before its upgrade.
      let body = binary ? frame.body : fromJavaText(frame.body);
      if (frame.headers['mdb-escaped']) body = unescapeJson(body);
      unescapeProperties(frame.headers);
      const headers = filter.received(frame);
      // Whatever a TextMessage's properties say, the broker writes it as UTF-8.
      if (!binary && isUtf8(body)) declareUtf8(headers);
      const bodiless = !binary && isEmptyFromElsewhere(frame);
      return { headers, body, binary, bodiless, brokerId: headers['message-id'] };
    },

    bareNuls: convertsText,

    objection(headers) {
      if (!/^\/(queue|topic|(remote-)?temp-(queue|topic))\/./.test(headers.destination!)) {
        return 'ActiveMQ takes only destinations such as /queue/NAME and /topic/NAME';
      }
      const names = Object.keys(headers);
      if (names.length > MAX_HEADERS) return `ActiveMQ takes at most ${MAX_HEADERS} headers`;
      for (const name of names) {
        const line = name + headers[name]!;
        // No character takes more than three bytes, escaped or not.
        if (line.length * 3 <= MAX_HEADER_LINE_BYTES) continue;
        if (Buffer.byteLength(escapeHeader(line, '1.2')) > MAX_HEADER_LINE_BYTES) {
          return `the header ${quote(name)} is over ActiveMQ's limit of ${MAX_HEADER_LINE_BYTES} bytes; put it in the body`;
        }
      }
      return undefined;
    },

    alteration(message) {
      const { headers } = message;
      const field = Object.keys(headers).find((name) => JMS_FIELD.test(name));
      if (field) return `ActiveMQ does not pass on a header named ${field}; use the send options`;
      if (Number(headers.priority) > 9) return 'ActiveMQ takes only priorities from 0 to 9';
      if (!/^-?\d{1,9}$/.test(headers.JMSXGroupSeq ?? '0')) return 'its JMSXGroupSeq is not a whole number';
      // What this sender did not choose, such as the headers of a forwarded message, is escaped instead.
      const damaged = damagedProperties(headers).find(isChosenBySender);
      if (damaged === undefined || isCopied(headers)) return filter.alteration(message);
      const subject = damaged === ID_HEADER ? 'its id' : `the header ${quote(damaged)}`;
      return `${subject} has a character beyond U+FFFF, such as an emoji, which ActiveMQ damages in a property; encode it, or put it in the body`;
    },

    lock: (name) => ({ connectHeaders: { 'client-id': `mdb-lock-${name}` }, heldElsewhere: /already connected/ }),

    replyQueue: generic.replyQueue,

    requesterGone: (destination, reason) =>
      destination.startsWith('/remote-temp-') && /does not exist|deleted Destination/i.test(reason),
  };
}
