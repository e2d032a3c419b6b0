import type { Path } from '../layer';
import { listOf, quote } from '../problems';
import { nearest } from '../suggest';
import { flag, spelling } from '../values';
import { destinationType, looksLikeJndi, type DestinationNames, type DestinationType } from './destinations';
import type { BeanDraft } from './draft';
import type { Element } from './xml';

const MAX_DELIVERIES = 1_000_000;
const POOL_SIZES = [
  'maxSession',
  'maxSessions',
  'endpointPoolMaxSize',
  'maxConcurrency',
  'maxPoolDepth',
  'InstanceLimit',
];
export const DESTINATION_PROPERTIES = /^destination(lookup|jndiname|name)?$/i;
/** The properties without which a bean would get other messages, and the keys that say the same. */
const DECISIVE: Record<string, Path> = {
  messageSelector: ['selector'],
  subscriptionDurability: ['subscription', 'durable'],
  destinationType: ['destination'],
};
const CONNECTION =
  /^(user(name)?|password|host(name)?|port|channel|queuemanager|transporttype|busname|addresslist.*|connect.*|jndiparams|resourceadapter.*|provideradapter.*|reconnect.*|(trust|key)store.*)$/i;

/** A listener's activation properties, in any letter case. What nobody takes is reported. */
class Properties {
  private readonly values = new Map<string, { name: string; value: Element }>();
  private readonly taken = new Set<string>();

  constructor(private readonly bean: BeanDraft) {
    for (const property of bean.element.all('activation-config', 'activation-config-property')) {
      const name = property.textOf('activation-config-property-name');
      const [value] = property.all('activation-config-property-value');
      if (!name || !value) {
        bean.error(property, 'an activation property lacks its name or its value', 'complete it, or remove it');
        continue;
      }
      const earlier = this.values.get(name.toLowerCase())?.value;
      if (earlier && earlier.text !== value.text) {
        bean.warn(
          value,
          `${name} is also set ${earlier.placeFrom(value)}; this later value is used`,
          'keep one of the two',
        );
      }
      if (value.text) this.values.set(name.toLowerCase(), { name, value });
    }
  }

  /** The first of these that is set. Others that say the same count as taken too. */
  take(...names: string[]): Element | undefined {
    const keys = names.map((name) => name.toLowerCase()).filter((key) => this.values.has(key));
    const [chosen] = keys.map((key) => this.values.get(key)!.value);
    for (const key of keys) if (this.values.get(key)!.value.text === chosen!.text) this.taken.add(key);
    return chosen;
  }

  /** The first of these that is set and fits. */
  takeIf(names: string[], fits: (text: string) => boolean): Element | undefined {
    const fitting = names.filter((name) => fits(this.values.get(name.toLowerCase())?.value.text ?? ''));
    return this.take(...fitting);
  }

  /** Undefined for text that is neither true nor false, which then counts as not taken. */
  takeFlag(...names: string[]): boolean | undefined {
    const name = names.find((name) => this.values.has(name.toLowerCase()));
    const value = name ? flag.safeParse(this.values.get(name.toLowerCase())!.value.text).data : undefined;
    if (value !== undefined) this.take(name!);
    return value;
  }

  /** Names only: a value may be a password. */
  reportRest(): void {
    const untaken = [...this.values].filter(([key]) => !this.taken.has(key)).map(([, property]) => property);
    const rest = untaken.filter(({ name, value }) => {
      const meant = /^selector$/i.test(name) ? 'messageSelector' : nearest(name, Object.keys(DECISIVE));
      if (!meant || DESTINATION_PROPERTIES.test(name) || this.values.has(meant.toLowerCase())) return true;
      this.bean.error(value, `the activation property ${name} is not known`, `did you mean ${meant}?`, DECISIVE[meant]);
      return false;
    });
    for (const connects of [true, false]) {
      const group = rest.filter(({ name }) => CONNECTION.test(name) === connects);
      if (group.length === 0) continue;
      const names = listOf(
        group.map(({ name }) => name),
        'and',
      );
      const cause = `the activation ${group.length > 1 ? `properties ${names} are` : `property ${names} is`} ignored`;
      const remedy = connects ? 'the connection is set by broker in mdb.yaml' : "set the bean's own keys in mdb.yaml";
      this.bean.warn(group[0]!.value, cause, remedy);
    }
  }
}

export interface ListenerScope {
  destinations: DestinationNames;
  /** The names of the durable subscriptions so far. */
  subscriptions: Set<string>;
}

/** Reads how a listener is activated: EJB 2.0's elements, the standard properties and those of vendors. */
export function readActivation(
  bean: BeanDraft,
  scope: ListenerScope,
  transactional: boolean,
): DestinationType | undefined {
  const { element } = bean;
  const properties = new Properties(bean);
  const copy = (keys: Path, from: Element | undefined): void => from && bean.set(keys, from.text, from);

  const selector = properties.take('messageSelector') ?? element.first('message-selector');
  const durable = readSubscription(bean, properties, scope.subscriptions, selector);
  const type = readDestination(bean, properties, scope.destinations, durable);
  copy(['selector'], selector);
  copy(['concurrency'], poolSize(properties));
  readRedelivery(bean, properties);
  // The messaging type has been checked already.
  properties.take('messagingType');

  const timeout = properties.take('transactionTimeout');
  if (timeout && timeout.text !== '0') bean.set(['timeout'], `${timeout.text}s`, timeout);
  if (properties.takeFlag('MdbActiveOnStartup', 'DeliveryActive', 'autoStart') === false) {
    bean.set(['paused'], true, element);
  }
  if (transactional) {
    const batches = properties.takeFlag('enableBatch');
    const size = batches === undefined ? undefined : properties.take('maxMessagesPerBatch');
    if (batches) bean.set(['batch', 'size'], size?.text ?? 10, size ?? element);
  }
  const mode = properties.take('acknowledgeMode') ?? element.first('acknowledge-mode');
  if (mode && !spelling(mode.text, ['Auto-acknowledge', 'Dups-ok-acknowledge'])) {
    const cause = `the acknowledge mode ${quote(mode.text)} is ignored, since the container acknowledges each message`;
    bean.warn(mode, cause, 'use Auto-acknowledge');
  }
  properties.reportRest();
  return type;
}

/** Sessions and instances are both needed, so the fewer limit the bean. Servers take 0 or less for no limit. */
function poolSize(properties: Properties): Element | undefined {
  const sizes = POOL_SIZES.flatMap((name) => properties.take(name) ?? []);
  // What is not a number comes first, to be reported.
  const rank = ({ text }: Element): number => (/^(-\d+|0)$/.test(text) ? Number.MAX_VALUE : Number(text) || 0);
  return sizes.sort((a, b) => rank(a) - rank(b))[0];
}

function readDestination(
  bean: BeanDraft,
  properties: Properties,
  destinations: DestinationNames,
  durable: boolean,
): DestinationType | undefined {
  const { element } = bean;
  const [stated, second] = [
    properties.take('destinationType'),
    element.first('message-destination-type') ?? element.first('message-driven-destination', 'destination-type'),
  ].filter((candidate) => candidate !== undefined);
  const type = destinationType(stated?.text) ?? destinationType(second?.text) ?? (durable ? 'topic' : undefined);
  if (second && (destinationType(second.text) ?? type) !== type) {
    const cause = `the destination is both a queue and a topic, and destinationType makes it a ${type}`;
    bean.guess(second, cause, 'make the two agree, or confirm the destination in mdb.yaml', ['destination']);
  } else if (stated && !type && !/Destination$|\$\{/i.test(stated.text)) {
    const cause = `the destination's type ${quote(stated.text)} is neither a queue nor a topic`;
    bean.error(stated, cause, 'write jakarta.jms.Queue or jakarta.jms.Topic', ['destination']);
  }

  const useJndi = properties.takeFlag('useJndi');
  const lookup = properties.take('destinationLookup', 'destinationJndiName');
  const names = ['destination', 'destinationName'];
  const physical = properties.takeIf(names, (name) => !(useJndi ?? looksLikeJndi(name)) && name !== lookup?.text);
  const at =
    lookup ??
    physical ??
    properties.take(...names) ??
    element.first('mapped-name') ??
    element.first('message-destination-link');
  properties.takeIf(names, (name) => name === at?.text);
  if (at) destinations.use({ name: at.text, at, owner: element, type, physical: physical?.text, listener: bean });
  return type;
}

function readSubscription(
  bean: BeanDraft,
  properties: Properties,
  subscriptions: Set<string>,
  selector: Element | undefined,
): boolean {
  const { element } = bean;
  const durability =
    properties.take('subscriptionDurability') ??
    element.first('message-driven-destination', 'subscription-durability') ??
    element.first('subscription-durability');
  const known = spelling(durability?.text, ['Durable', 'NonDurable']);
  if (durability && !known) {
    const cause = `the subscription's durability is ${quote(durability.text)}`;
    bean.error(durability, cause, 'write Durable or NonDurable', ['subscription', 'durable']);
  }
  const [name, clientId] = [properties.take('subscriptionName'), properties.take('clientId')];
  if (durability && known === 'Durable') {
    // JMS tells subscriptions apart by client id as well as by name.
    const plain = name?.text ?? bean.name;
    const unique = subscriptions.has(plain) && clientId ? `${clientId.text}.${plain}` : plain;
    subscriptions.add(unique);
    bean.set(['subscription', 'durable'], true, durability);
    bean.set(['subscription', 'name'], unique, name ?? durability);
    if (clientId) {
      // A server trims the text of an XML element, but not an annotation's.
      const exact = selector?.file.endsWith('.java') ? selector.rawText : selector?.text;
      bean.set(['subscription', 'javaSelector'], exact ?? '', selector ?? clientId);
      const cause = "the bean has a subscription of its own, and leaves the Java bean's backlog on the broker";
      const remedy =
        'to take that subscription over, set subscription.clientId in mdb.yaml, or else drain and remove it';
      bean.warn(clientId, cause, remedy, ['subscription']);
    }
    return true;
  }
  bean.set(['subscription', 'durable'], false, durability ?? element);
  const mode = properties.take('topicMessagesDistributionMode');
  if (mode && !spelling(mode.text, ['One-Copy-Per-Application'])) {
    const perServer = spelling(mode.text, ['One-Copy-Per-Server', 'Compatibility']);
    bean.set(['subscription', 'scope'], perServer ? 'instance' : mode.text, mode);
  }
  return false;
}

function readRedelivery(bean: BeanDraft, properties: Properties): void {
  const retries = properties.take('maximumRedeliveries', 'endpointExceptionRedeliveryAttempts', 'dLQMaxResent');
  if (retries?.text === '-1') {
    bean.set(['redelivery', 'maxDeliveries'], MAX_DELIVERIES, retries);
    const cause = `redelivery without limit becomes ${MAX_DELIVERIES} deliveries`;
    bean.warn(retries, cause, 'set redelivery.maxDeliveries in mdb.yaml', ['redelivery', 'maxDeliveries']);
  } else if (retries) {
    // Vendors count the deliveries after the first.
    const deliveries = /^\d+$/.test(retries.text) ? Number(retries.text) + 1 : retries.text;
    bean.set(['redelivery', 'maxDeliveries'], deliveries, retries);
  }

  const delay = properties.take('initialRedeliveryDelay', 'endpointExceptionRedeliveryInterval');
  if (delay) bean.set(['redelivery', 'delay'], `${delay.text}ms`, delay);
  const exponential = properties.takeFlag('useExponentialBackOff');
  if (exponential) {
    const multiplier = properties.take('backOffMultiplier');
    bean.set(['redelivery', 'multiplier'], multiplier?.text ?? 5, multiplier ?? bean.element);
  } else if (delay || exponential === false) {
    bean.set(['redelivery', 'multiplier'], 1, delay ?? bean.element);
  }
  const maxDelay = properties.take('maximumRedeliveryDelay');
  if (maxDelay) bean.set(['redelivery', 'maxDelay'], maxDelay.text === '-1' ? '24d' : `${maxDelay.text}ms`, maxDelay);
}
