import { MAP_TRANSFORMATION } from '../../map-xml';
import { GROUP_HEADER } from '../../headers';
import type { Headers } from '../frame';
import { consumerOptions, withoutOptions } from './java-destination';
import { toJmsSelector } from './java-selector';
import { isTopic, type Profile, type SubscriptionPlan } from './profile';

type Request = Parameters<Profile['subscription']>[0];

/** Stands for all the groups whose names STOMP hides. */
const HIDDEN_GROUP = '\0';

/** ActiveMQ numbers the session of a STOMP connection -1, and those of Java clients from 1. */
export function isFromJava({ 'message-id': id }: Headers): boolean {
  return id !== undefined && /^ID:.*:\d+:\d+:\d+$/.test(id) && !/:-1:\d+:\d+$/.test(id);
}

export function activemqSubscription(request: Request, prefetch: number, mapMessages = false): SubscriptionPlan {
  const { selector, topic } = request;
  const destination = withoutOptions(request.destination);
  const { prefetchSize = prefetch, ...options } = consumerOptions(request.destination);
  const window = Math.min(prefetch, Math.max(1, Number(prefetchSize)));
  const headers: Headers = { destination, 'activemq.prefetchSize': String(window) };
  for (const name in options) headers[`activemq.${name}`] = options[name]!;
  if (mapMessages) headers.transformation = MAP_TRANSFORMATION;
  const several = /[/.][*>](\.|$)|,/.test(destination);
  const plan: SubscriptionPlan = {
    headers,
    convertsMaps: mapMessages,
    cumulative: destination.startsWith('/queue/') && !several && window === prefetch,
    // A Java property named `destination` takes the header's place.
    realDestination: several ? (header) => (header.startsWith('/') ? header : destination) : undefined,
  };
  if (destination.startsWith('/queue/')) return onQueue(plan, request);
  // Without durability each container gets a copy, and the inbox picks one by the id that they share.
  if (!isTopic(destination) || !topic.durable) return selecting(plan, selector && toJmsSelector(selector));

  const durable = (clientId: string, name: string, more?: Headers): SubscriptionPlan => ({
    ...plan,
    headers: { ...headers, 'activemq.subscriptionName': name, ...more },
    connectHeaders: { 'client-id': clientId },
    heldElsewhere: /already connected/,
    removals: [[{ command: 'UNSUBSCRIBE', headers: { id: 'removal', 'activemq.subscriptionName': name } }]],
  });
  // The broker empties a durable subscription whose selector changes by a letter, and puts a prefix before `selector`.
  if (topic.jms) return durable(topic.jms.clientId, topic.jms.name, selector ? { 'activemq.selector': selector } : {});

  const topicName = request.destination.slice('/topic/'.length);
  // What a selector rejects would stay in a virtual topic's queue for ever, and in the end block it.
  if (!topicName.startsWith('VirtualTopic.') || selector) {
    const clientId = `${encodeURIComponent(topic.name)}@${encodeURIComponent(topicName)}`;
    return selecting(durable(clientId, topic.name), selector && topic.forSelector ? toJmsSelector(selector) : selector);
  }
  const group = topic.name.replace(/[^\w-]/gu, (other) => `%${Buffer.from(other).toString('hex')}`);
  const prefix = `/queue/Consumer.${group}.`;
  const { realDestination } = plan;
  return onQueue(
    {
      ...plan,
      headers: { ...headers, destination: prefix + withoutOptions(topicName) },
      realDestination: realDestination && ((header) => realDestination(header).replace(prefix, '/topic/')),
    },
    request,
  );
}

/** STOMP does not pass on a message's group, but a selector can ask whether it has one. */
function onQueue(plan: SubscriptionPlan, { selector, groups }: Request): SubscriptionPlan {
  const own = selector && toJmsSelector(selector);
  // An exclusive consumer leaves nothing for a second one, whatever its selector.
  if (plan.headers['activemq.exclusive'] === 'true') {
    return { ...selecting(plan, own), cumulative: false, groupOf: () => HIDDEN_GROUP };
  }
  if (!groups) return selecting(plan, own);
  const where = (test: string): SubscriptionPlan => selecting(plan, own?.trim() ? `${test} AND (${own})` : test);
  // A Java program may have copied the header from a message of another group.
  const groupOf = (headers: Headers): string => (!isFromJava(headers) && headers[GROUP_HEADER]) || HIDDEN_GROUP;
  return {
    ...where(`${GROUP_HEADER} IS NULL`),
    grouped: { ...where(`${GROUP_HEADER} IS NOT NULL`), cumulative: false, groupOf },
  };
}

function selecting(plan: SubscriptionPlan, selector: string | undefined): SubscriptionPlan {
  return selector ? { ...plan, headers: { ...plan.headers, selector } } : plan;
}
