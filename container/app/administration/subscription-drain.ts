import { MdbError } from '../../../beans/errors';
import { topicOf } from '../../engine/consumer/intake';
import type { SourceRecord } from '../../store/records';
import type { Inbound, SubscriptionRequest, Transport } from '../../transport/contract';
import type { Clock } from '../../util/clock';

/** A subscription is taken to be empty when nothing has come from it for this long. */
const QUIET_MS = 1500;
const PREFETCH = 200;

export function subscriptionOf({ destination, settings }: SourceRecord): SubscriptionRequest['topic'] {
  return topicOf(settings!.subscription!.module, settings!.subscription!, destination, '');
}

/** Hands what a durable subscription has collected to `keep`, and acknowledges what that has stored. */
export async function drainSubscription(
  transport: Transport,
  source: SourceRecord,
  clock: Clock,
  keep: (messages: Inbound[]) => Promise<void>,
): Promise<void> {
  const topic = subscriptionOf(source);
  const arrived: Inbound[] = [];
  const subscription = await transport.subscribe({
    destination: source.destination,
    prefetch: PREFETCH,
    selector: source.settings!.selector,
    topic,
    onMessage: (message) => void arrived.push(message),
    onInterrupted: () => {},
  });
  try {
    const startedAt = clock.now();
    // The backlog is done once messages sent after the start arrive, even if the topic never goes quiet.
    for (let heardAt = startedAt, caughtUp = false; !caughtUp && clock.now() - heardAt < QUIET_MS;) {
      const messages = arrived.splice(0);
      if (messages.length === 0) {
        await new Promise<void>((resolve) => clock.upkeep(20, resolve));
        continue;
      }
      await keep(messages);
      for (const { receipt } of messages) receipt.acknowledge();
      heardAt = clock.now();
      caughtUp = messages.every(({ headers }) => Number(headers.timestamp) > startedAt + QUIET_MS);
    }
    if (subscription.state !== 'active')
      throw new MdbError(
        'MDB_BROKER_UNAVAILABLE',
        `The subscription ${topic.name} is in use or out of reach; try again`,
      );
  } finally {
    await subscription.close();
  }
}
