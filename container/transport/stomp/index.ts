import { createSubscription, removeSubscription } from './durable';
import { Link, type TransportOptions } from './link';
import { unsupported } from './profiles/profile';
import { Publisher } from './publisher';
import { QueueCheck } from './queue-check';
import { Requester } from './requester';
import { checkSendable, objectionToHeaders, unsendable } from './sendable';
import { BrokerSubscription } from './subscription';
import { sharedNameError } from './subscription-checks';
import type { Transport } from '../contract';

/** Tries each address once, and rejects if none answers. After that the transport reconnects until it is closed. */
export async function connectTransport(options: TransportOptions): Promise<Transport> {
  const link = new Link(options);
  await link.start();
  const queues = new QueueCheck(link);
  const publisher = new Publisher(link, queues);
  const requester = new Requester(link, queues);
  const subscriptions = new Set<BrokerSubscription>();
  const consumed = new Set<string>();

  /** Where queues and topics share their names: the error, if this is of one kind and we consume from the other. */
  const clash = (destination: string, kind: string, other: string): Error | undefined => {
    if (!link.profile.oneNamespace || !destination.startsWith(kind)) return undefined;
    const name = destination.slice(kind.length);
    return consumed.has(other + name) ? sharedNameError(name) : undefined;
  };

  const checkSubscription: Transport['checkSubscription'] = (request) => {
    const { destination } = request;
    const error = clash(destination, '/queue/', '/topic/') ?? clash(destination, '/topic/', '/queue/');
    if (error) throw error;
    consumed.add(destination);
    if (!link.reached) return;
    const objection = objectionToHeaders(link.profile.subscription(request, 1).headers, link.version);
    if (objection) throw unsupported(`The subscription to ${request.destination} cannot be made: ${objection}.`);
  };

  return {
    checkSubscription,
    async subscribe(request) {
      checkSubscription(request);
      const subscription = new BrokerSubscription(
        link,
        request,
        () => checkSubscription(request),
        () => subscriptions.delete(subscription),
      );
      subscriptions.add(subscription);
      await subscription.start();
      return subscription;
    },
    createSubscription: (request) => createSubscription(link, request),
    removeSubscription: (request) => removeSubscription(link, request),
    checkSendable(message) {
      const error = clash(message.destination, '/queue/', '/topic/');
      if (error) throw unsendable(message, error.message);
      checkSendable(message, link);
    },
    publish: (messages, signal) => publisher.publish(messages, signal),
    request: (message, signal) => requester.request(message, signal),
    health: () => link.health(),
    async close() {
      await Promise.all([...subscriptions].map((subscription) => subscription.close()));
      await link.close();
    },
    sever() {
      for (const subscription of subscriptions) subscription.abandon();
      link.sever();
    },
  };
}
