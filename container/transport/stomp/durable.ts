import { MdbError } from '../../../beans/errors';
import type { SubscriptionName } from '../contract';
import type { Link } from './link';
import type { SubscriptionPlan } from './profiles/profile';

/** Subscribes for a moment, with a window that takes nothing where the broker has one. */
export async function createSubscription(link: Link, request: SubscriptionName): Promise<void> {
  const create = async ({ headers, connectHeaders, heldElsewhere, otherwise }: SubscriptionPlan): Promise<void> => {
    const refusal = await link.refusalOf(async (connection) => {
      const id = connection.subscriptionId;
      await connection.confirm([{ command: 'SUBSCRIBE', headers: { ...headers, id, ack: 'client-individual' } }]);
      await connection.roundTrip();
      if (link.profile.unsubscribesFirst) connection.send([{ command: 'UNSUBSCRIBE', headers: { id } }]);
    }, connectHeaders);
    if (refusal === undefined || heldElsewhere?.test(refusal)) return;
    if (otherwise?.refusal.test(refusal)) return create(otherwise.plan);
    throw refusedSubscription(link, request.destination, refusal);
  };
  await create(link.profile.subscription(request, 0));
}

export async function removeSubscription(link: Link, request: SubscriptionName): Promise<boolean> {
  link.assertUp();
  const { removals = [], connectHeaders, heldElsewhere } = link.profile.subscription(request, 0);
  for (const frames of removals) {
    const refusal = await link.refusalOf((connection) => connection.confirm(frames), connectHeaders);
    if (refusal === undefined) return true;
    if (heldElsewhere?.test(refusal)) throw refusedSubscription(link, request.destination, refusal);
  }
  return false;
}

export function refusedSubscription({ profile }: Link, destination: string, reason: string): MdbError {
  const remedy = profile.remedyFor?.(reason) ?? '';
  const message = `The broker refused the subscription to ${destination} (${reason}). ${remedy}`;
  return new MdbError('MDB_BROKER_REFUSED', message.trim());
}
