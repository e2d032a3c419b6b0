import { withoutScheme, type DestinationType } from '../../ejb-jar/destinations';
import type { Path } from '../../layer';
import type { Found } from '../annotations';
import { COPY_FOR_EACH, MAX_CONCURRENCY } from '../listeners';
import type { Method } from '../syntax';
import type { SpringBean } from './bean';
import { DEFAULT_FACTORY, type Factories, type FactorySettings } from './factories';
import { byDefault } from './placeholders';

export interface Listener {
  method: Method;
  /** Its `@JmsListener`. */
  found: Found;
  sendTo: Found | undefined;
}

export function readListener(bean: SpringBean, listener: Listener, factories: Factories): void {
  const { found, sendTo } = listener;
  const factoryName = bean.read(found, 'containerFactory') ?? DEFAULT_FACTORY;
  const factory =
    factories.settingsOf(byDefault(factoryName) ?? factoryName, bean.type.source.module, found) ??
    unknownFactory(bean, found, factoryName);
  const [durable, shared] = [flagOf(factory, 'subscriptiondurable'), flagOf(factory, 'subscriptionshared')];
  // Either kind of subscription makes Spring listen on a topic.
  const kinds = [flagOf(factory, 'pubsubdomain'), durable, shared];
  const pubSub = kinds.includes(true) || (kinds.includes(undefined) ? undefined : false);

  const setDestination = (
    keys: Path,
    name: string | undefined,
    isTopic: boolean | undefined,
    at: Found,
  ): DestinationType | undefined => {
    const scheme = /^(queue|topic):\/\//i.exec(name ?? '')?.[1]?.toLowerCase() as DestinationType | undefined;
    const type = scheme ?? (isTopic === undefined ? undefined : isTopic ? 'topic' : 'queue');
    if (!name) bean.leaveOpen(keys, at, 'its destination is empty, in the annotation or in an application file');
    else if (type) bean.setKnown(keys, `/${type}/${withoutScheme(name)}`, at);
    else bean.leaveOpen(keys, at, `the sources do not settle whether ${factoryName} makes ${name} a queue or a topic`);
    return type;
  };
  const type = setDestination(['destination'], bean.read(found, 'destination'), pubSub, found);
  if (factory('destinationresolver')) {
    const cause = `${factoryName} has a destination resolver, so the broker may have another name for the destination`;
    bean.warn(found, cause, 'confirm it in mdb.yaml', ['destination']);
  }
  if (type === 'topic') readSubscription(bean, listener, factory, durable, shared);
  const selector = bean.read(found, 'selector');
  if (selector) bean.setKnown(['selector'], selector, found);
  readConcurrency(bean, found, bean.read(found, 'concurrency') ?? factory('concurrency'));
  if (byDefault(factory('autostartup')) === 'false') bean.set(['paused'], true, found);

  if (listener.method.returns.name === 'void') return;
  const to = sendTo && (bean.read(sendTo, 'value') ?? bean.read(sendTo, 'destinations'));
  const replyPubSub = factory('replypubsubdomain') === undefined ? pubSub : flagOf(factory, 'replypubsubdomain');
  if (to) setDestination(['sendTo'], to, replyPubSub, sendTo);
  const cause = `Spring sends what ${listener.method.name} returns to the message's JMSReplyTo, if it has one`;
  bean.warn(listener.method, cause, 'where senders ask for a reply, call ctx.reply and return nothing');
}

/** False where it is not set, and undefined where the sources do not say. */
function flagOf(factory: FactorySettings, name: string): boolean | undefined {
  const value = byDefault(factory(name) ?? 'false');
  return value === undefined ? undefined : value.toLowerCase() === 'true';
}

function unknownFactory(bean: SpringBean, found: Found, name: string): FactorySettings {
  const durable = bean.read(found, 'subscription') !== undefined;
  const isTopic = durable || /topic/i.test(name);
  const cause = `the factory ${name} is made where the import cannot see it, so a ${isTopic ? 'topic' : 'queue'} is assumed`;
  bean.warn(found, cause, 'confirm it in mdb.yaml, with concurrency and subscription', ['destination']);
  return (key) => ({ pubsubdomain: String(isTopic), subscriptiondurable: String(durable) })[key];
}

function readSubscription(
  bean: SpringBean,
  { method, found }: Listener,
  factory: FactorySettings,
  durable: boolean | undefined,
  shared: boolean | undefined,
): void {
  const keys = ['subscription'];
  if (durable === undefined || (!durable && shared === undefined))
    return bean.leaveOpen(keys, found, 'the sources do not settle whether its subscription is durable or shared');
  bean.set([...keys, 'durable'], durable, found);
  if (!durable && !shared) {
    bean.set([...keys, 'scope'], 'instance', found);
    return bean.remark(keys, COPY_FOR_EACH);
  }
  const name = bean.read(found, 'subscription') ?? `${bean.type.qualifiedName}.${method.name}`;
  bean.setKnown([...keys, 'name'], name, found);
  if (durable) {
    const selector = bean.readExactly(found, 'selector');
    if (!selector.includes('#{')) bean.set([...keys, 'javaSelector'], selector, found);
    const cause = "the bean has a subscription of its own, and leaves the Java listener's backlog on the broker";
    const takeOver = byDefault(factory('clientid'))
      ? 'to take that subscription over, set subscription.clientId, or else '
      : '';
    bean.warn(found, cause, `${takeOver}drain and remove it`, keys);
  }
}

/** Spring writes `5`, or `2-5` for a number that grows with the load. */
function readConcurrency(bean: SpringBean, found: Found, written: string | undefined): void {
  const keys = ['concurrency'];
  const settled = byDefault(written ?? '');
  const most = /^(?:\d+\s*-\s*)?(\d+)$/.exec(settled ?? '')?.[1];
  if (most) return bean.set(keys, Math.min(Math.max(Number(most), 1), MAX_CONCURRENCY), found);
  if (settled === '') return;
  // One at a time is never wrong, so this is no gap.
  if (/^\$\{\w+\}$/.test(written!)) return bean.set(keys, written!.replace('}', ':-1}'), found);
  bean.warn(found, 'the sources do not settle its concurrency, so it is 1', 'set it in mdb.yaml, as one number', keys);
}
