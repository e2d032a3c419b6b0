import { isUtf8 } from 'node:buffer';
import { declareUtf8 } from '../../../../beans/body';
import { MAP_TRANSFORMATION } from '../../map-xml';
import type { BrokerModel } from '../../../../descriptors/model';
import type { Envelope } from '../../contract';
import { REQUEST_ID_HEADER } from '../../conversation';
import { ID_HEADER, isChosenBySender, isCopied } from '../../headers';
import { escapeHeader, type Headers, headersWithout } from '../frame';
import { quote } from '../sendable';
import { activemqSubscription, isFromJava } from './activemq-subscription';
import { generic } from './generic';
import { damagedProperties, escapeNames, escapeProperties, unescapeProperties } from './java-properties';
import { differsInJava, escapeJson, fromJavaText, toJavaText, unescapeJson } from './java-text';
import { HeaderFilter, markStandIn, vouchForEmptyBody } from './portable';
import type { Profile } from './profile';
import { Release } from './release';

const MAX_HEADER_LINE_BYTES = 10_200;
const MAX_HEADERS = 990;
const SHIPPED_MAX_FRAME_BYTES = 10 * 1024 * 1024;
/** The broker puts `transformation` on a TextMessage too, so only the body shows that it was a MapMessage. */
const CONVERTED_MAP = /^<map(\/>$|>\s*<entry>)/;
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

function isMap({ headers, body }: Pick<Envelope, 'headers' | 'body'>): boolean {
  return headers.transformation === MAP_TRANSFORMATION && CONVERTED_MAP.test(body.toString('latin1', 0, 64));
}

/** ActiveMQ Classic. */
export function activemq(server: string, { mapMessages }: Pick<BrokerModel, 'mapMessages'>): Profile {
  const release = new Release(server, 'ActiveMQ');
  const convertsText = release.since('5.18.6', '6.1.4');

  return {
    batchesInTransactions: true,
    keepsRejected: true,
    maxFrameBytes: release.known && release.since('5.19.9', '6.2.8') ? SHIPPED_MAX_FRAME_BYTES : undefined,

    subscription: (request, prefetch) => activemqSubscription(request, prefetch, mapMessages),

    encode(message) {
      const headers = filter.sent(message);
      escapeProperties(headers);
      vouchForEmptyBody(headers, message);
      let { body } = message;
      if (isMap(message)) return { headers: Object.assign(headers, { transformation: MAP_TRANSFORMATION }), body };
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
      escapeNames(frame.headers);
      const headers = filter.received(frame);
      if (!binary && isMap(frame)) headers.transformation = MAP_TRANSFORMATION;
      if (headers['reply-to'] && headers[ID_HEADER] && isFromJava(headers)) {
        headers[REQUEST_ID_HEADER] = headers['message-id']!;
      }
      // Whatever a TextMessage's properties say, the broker writes it as UTF-8.
      if (!binary && isUtf8(body)) declareUtf8(headers);
      return { headers, body, binary, bodiless: markStandIn(headers, frame), brokerId: headers['message-id'] };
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
      const headers = isMap(message) ? headersWithout(message.headers, new Set(['transformation'])) : message.headers;
      if (isMap(message) && !release.since('6.1.7') && message.body.includes('<byte-array')) {
        return 'ActiveMQ before 6.1.7 turns a map that has bytes into a TextMessage; send the bytes as text';
      }
      const field = Object.keys(headers).find((name) => JMS_FIELD.test(name));
      if (field) return `ActiveMQ does not pass on a header named ${field}; use the send options`;
      if (Number(headers.priority) > 9) return 'ActiveMQ takes only priorities from 0 to 9';
      if (!/^-?\d{1,9}$/.test(headers.JMSXGroupSeq ?? '0')) return 'its JMSXGroupSeq is not a whole number';
      // What this sender did not choose, such as the headers of a forwarded message, is escaped instead.
      const damaged = damagedProperties(headers).find(isChosenBySender);
      if (damaged === undefined || isCopied(headers)) return filter.alteration({ ...message, headers });
      const subject = damaged === ID_HEADER ? 'its id' : `the header ${quote(damaged)}`;
      return `${subject} has a character beyond U+FFFF, such as an emoji, which ActiveMQ damages in a property; encode it, or put it in the body`;
    },

    lock: (name) => ({ connectHeaders: { 'client-id': `mdb-lock-${name}` }, heldElsewhere: /already connected/ }),

    replyQueue(name) {
      const { replyTo, headers } = generic.replyQueue(name);
      return { replyTo, headers: mapMessages ? { ...headers, transformation: MAP_TRANSFORMATION } : headers };
    },

    messageId: (session, nth) => `${session}:-1:1:${nth}`,

    requesterGone: (destination, reason) =>
      destination.startsWith('/remote-temp-') && /does not exist|deleted Destination/i.test(reason),
  };
}
