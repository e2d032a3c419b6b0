import { MdbError } from '../../../beans/errors';
import { subscriptionOf } from '../../engine/catalog/subscription-name';
import { FormerSubscription } from '../../engine/consumer/former-subscription';
import type { SourceRecord } from '../../store/records';
import type { Inbound, Transport } from '../../transport/contract';
import type { Clock } from '../../util/clock';

const PREFETCH = 200;

/**
 * Hands what a durable subscription has collected to `keep`, and then deletes it. Resolves with false if the broker
 * will not delete it.
 */
export async function drainSubscription(
  transport: Transport,
  source: SourceRecord,
  clock: Clock,
  keep: (messages: Inbound[]) => Promise<void>,
): Promise<boolean> {
  const subscription = subscriptionOf(source);
  const arrived: Inbound[] = [];
  const former = new FormerSubscription(source, transport, () => (arrived.length = 0));
  await former.open(PREFETCH, clock.now(), (message) => void arrived.push(message));
  try {
    while (!former.calm) {
      if (!former.isActive) {
        const problem = `The subscription ${subscription.topic.name} is in use or out of reach; try again`;
        throw new MdbError('MDB_BROKER_UNAVAILABLE', problem);
      }
      const messages = arrived.splice(0);
      await (messages.length > 0 ? keep(messages) : new Promise<void>((resolve) => clock.upkeep(20, resolve)));
      for (const { receipt } of messages) receipt.acknowledge();
    }
  } finally {
    await former.close();
  }
  return transport.removeSubscription(subscription);
}
