import { digest } from '../../store/keys';
import type { SourceRecord } from '../../store/records';
import type { SubscriptionName } from '../../transport/contract';
import { widenNumbers } from '../../transport/selector';

type Source = Pick<SourceRecord, 'destination' | 'settings'>;

/**
 * What the broker knows a source by. A subscription belongs to one module, one topic and one selector, so a change to
 * any of them makes a new one beside the old. Brokers keep these names, so they must never change.
 */
export function subscriptionOf({ destination, settings }: Source, container = ''): SubscriptionName {
  const { selector, subscription = { module: '', name: '', durable: false, scope: 'module' } } = settings ?? {};
  const { module, name, durable, scope, forSelector, clientId } = subscription;
  const shared = scope === 'module';
  const parts = [module, name, destination.replace(/^\/topic\//, '')];
  if (forSelector) parts.push(digest([selector]).slice(0, 10));
  if (!shared && !durable) parts.push(container);
  const jms = clientId === undefined ? undefined : { clientId, name };
  return {
    destination,
    selector: selector && forSelector ? widenNumbers(selector) : selector,
    topic: { name: parts.join('.'), durable, shared, forSelector, jms },
  };
}

/** Whether both are one durable subscription at the broker. */
export function isSameDurable(one: Source, other: Source): boolean {
  if (!one.settings?.subscription?.durable || !other.settings?.subscription?.durable) return false;
  const [mine, theirs] = [one, other].map((source) => {
    const { destination, topic } = subscriptionOf(source);
    return JSON.stringify(topic.jms ?? [destination, topic.name]);
  });
  return mine === theirs;
}
