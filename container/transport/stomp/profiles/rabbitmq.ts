import { createHash } from 'node:crypto';
import { unescape } from 'node:querystring';
import type { BrokerModel } from '../../../../descriptors/model';
import { compileHeaderSelector } from '../../selector';
import type { Headers } from '../frame';
import { quote } from '../sendable';
import type { SubscriptionRequest } from '../../contract';
import { describeBody, HeaderFilter, isBinary } from './portable';
import { type Profile, unsupported } from './profile';
import { Release } from './release';

const MAX_SHORT_STRING_BYTES = 255;
const SHORT_STRINGS = new Set(['correlation-id', 'reply-to', 'type', 'content-type', 'content-encoding', 'app-id']);
const SHIPPED_MAX_FRAME_BYTES = 4 * 1024 * 1024;
/** One of its 100 is the receipt. */
const MAX_HEADERS = 99;
const MAX_EXPIRATION_MS = 315_360_000_000;
/** As seconds, the year 5138; as milliseconds, 1973. */
const TIMESTAMP_UNIT_DIVIDE = 1e11;

const QUEUE_ARGUMENTS = [
  'auto-delete',
  'durable',
  'exclusive',
  'prefetch-count',
  'x-dead-letter-exchange',
  'x-dead-letter-routing-key',
  'x-expires',
  'x-max-age',
  'x-max-length',
  'x-max-length-bytes',
  'x-max-priority',
  'x-message-ttl',
  'x-overflow',
  'x-queue-name',
  'x-queue-type',
  'x-stream-max-segment-size-bytes',
];

const filter = new HeaderFilter({
  never: [...QUEUE_ARGUMENTS, 'x-delivery-count'],
  notReceived: ['expiration'],
  // RabbitMQ refuses a user-id that is not the sender's own.
  notSent: ['amqp-message-id', 'user-id'],
  // AMQP's own timestamp is in seconds.
  doubled: ['timestamp'],
});

export function rabbitmq(server: string, queueType: BrokerModel['queueType']): Profile {
  const release = new Release(server, 'RabbitMQ');
  const maxHeaders = release.since('4.2.6') ? MAX_HEADERS : Infinity;
  const durableQueue: Headers = { durable: 'true', 'auto-delete': 'false', exclusive: 'false' };
  if (queueType === 'quorum') durableQueue['x-queue-type'] = 'quorum';

  function route(destination: string): Headers {
    const [, kind, name] = /^\/(queue|topic)\/(.+)$/s.exec(destination) ?? [];
    if (!name) return { destination };
    const escaped = name.replaceAll('/', '%2F');
    if (kind === 'topic') return { destination: `/topic/${escaped}` };
    if (queueType === 'existing') return { destination: `/amq/queue/${escaped}` };
    return { destination: `/queue/${escaped}`, ...(queueType === 'quorum' && { 'x-queue-type': 'quorum' }) };
  }

  function topicQueue(destination: string, { name, durable, shared }: SubscriptionRequest['topic']): Headers {
    if (!durable && !shared) return {};
    // Whether a queue deletes itself cannot be changed, so the two kinds have different names.
    const queueName = shortened(`${durable ? 'mdb' : 'mdb-live'}:${name}:${destination}`);
    const declaration = durable ? durableQueue : { durable: 'true', 'auto-delete': 'true', exclusive: 'false' };
    return { ...declaration, 'x-queue-name': queueName };
  }

  return {
    refusesAfterReceipt: true,
    maxFrameBytes: release.since('3.12.2') ? SHIPPED_MAX_FRAME_BYTES : undefined,
    declaresOncePerConnection: queueType !== 'existing',
    warning:
      release.since('4.0.0') && queueType === 'quorum'
        ? 'RabbitMQ 4 drops a message from a quorum queue after 21 deliveries, and each disconnection counts as one for ' +
          'every prefetched message. Unless a policy does so already, set delivery-limit to -1 or add a dead-letter exchange.'
        : undefined,

    subscription({ destination, selector, topic }, prefetch) {
      const headers = { ...route(destination), 'prefetch-count': String(Math.min(prefetch, 65_535)) };
      if (/^\/(topic|exchange)\//.test(destination)) {
        const accepts = selector ? compileHeaderSelector(selector) : undefined;
        // The queue of a container that has just left may delete itself between our declaration and our subscription.
        const passingRefusal = /no queue 'mdb-live:/;
        const realDestination = /[/.][*#](\.|$)/.test(destination) ? unescape : undefined;
        return { headers: { ...headers, ...topicQueue(destination, topic) }, accepts, passingRefusal, realDestination };
      }
      if (!selector) return { headers };
      throw unsupported(
        `RabbitMQ ignores a selector on a queue such as ${destination}. Use a topic, or give these messages a queue of their own.`,
      );
    },

    encode(message, now) {
      const headers = Object.assign(filter.sent(message), route(message.destination));
      describeBody(headers, message);
      const { 'mdb-id': id, expires, timestamp } = headers;
      if (id && Buffer.byteLength(id) <= MAX_SHORT_STRING_BYTES) headers['amqp-message-id'] = id;
      if (Number(expires) > 0) {
        headers.expiration = String(Math.min(Math.max(Math.ceil(Number(expires) - now), 0), MAX_EXPIRATION_MS));
      }
      if (timestamp !== undefined) {
        if (/^\d{1,18}$/.test(timestamp)) headers.timestamp = String(Math.floor(Number(timestamp) / 1000));
        else delete headers.timestamp;
      }
      return { headers, body: message.body };
    },

    decode(frame) {
      const headers = filter.received(frame);
      const exact = 'mdb-timestamp' in frame.headers;
      if (!exact && Number(headers.timestamp) < TIMESTAMP_UNIT_DIVIDE) headers.timestamp += '000';
      // Its message-id changes with every delivery.
      return { headers, body: frame.body, binary: isBinary(frame), brokerId: headers['amqp-message-id'] || undefined };
    },

    objection(headers) {
      const name = /^\/(?:queue|topic|exchange|amq\/queue|reply-queue)\/(.+)$/s.exec(headers.destination!)?.[1];
      if (!name) return 'RabbitMQ takes only destinations such as /queue/NAME, /topic/NAME and /exchange/NAME/KEY';
      const tooLong = (text: string): boolean => Buffer.byteLength(text) > MAX_SHORT_STRING_BYTES;
      if (tooLong(name)) return `the destination's name is over RabbitMQ's limit of ${MAX_SHORT_STRING_BYTES} bytes`;
      if (Object.keys(headers).length > maxHeaders) {
        return `RabbitMQ takes at most ${maxHeaders} headers, the container's own included; put them in the body`;
      }
      for (const header in headers) {
        const value = headers[header]!;
        if (header === 'CC' || header === 'BCC') return `RabbitMQ reserves the header ${header} for routing`;
        if (tooLong(header) || (SHORT_STRINGS.has(header) && tooLong(value))) {
          return `the header ${quote(header)} is over RabbitMQ's limit of ${MAX_SHORT_STRING_BYTES} bytes`;
        }
      }
      return undefined;
    },

    alteration: (message) => filter.alteration(message),

    lock: (name) => ({
      subscribeHeaders: {
        destination: `/queue/mdb-lock:${name}`,
        durable: 'false',
        'auto-delete': 'true',
        exclusive: 'true',
      },
      heldElsewhere: /RESOURCE_LOCKED|no queue 'mdb-lock:/,
    }),

    // RabbitMQ subscribes by itself when it sees this address, and refuses a SUBSCRIBE.
    replyQueue: (name) => ({ replyTo: `/temp-queue/${name}` }),

    queueProbe(queue) {
      const { destination } = route(queue);
      if (!destination!.startsWith('/amq/queue/')) return undefined;
      // STOMP cannot ask. Only streams take an offset, so any other queue refuses this, but not as NOT_FOUND.
      const headers = {
        destination: destination!,
        id: 'probe',
        ack: 'client',
        'prefetch-count': '1',
        'x-stream-offset': 'next',
      };
      return { headers, missing: /NOT_FOUND - no queue/ };
    },

    remedyFor(reason) {
      if (/inequivalent arg/.test(reason)) {
        return 'The queue exists with other settings: set broker.queueType to existing to use it as it is.';
      }
      if (/no queue/.test(reason)) return 'Create the queue, or set broker.queueType to classic or quorum.';
      return undefined;
    },
  };
}

function shortened(name: string): string {
  if (Buffer.byteLength(name) <= MAX_SHORT_STRING_BYTES) return name;
  return `${name.slice(0, 60)}:${createHash('sha256').update(name).digest('hex')}`;
}
