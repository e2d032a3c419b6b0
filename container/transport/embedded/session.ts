import { type Destinations, kindOf, selectorFrom, type Send, type SubscriptionName } from './destinations';
import { type Frame, type Headers, ProtocolError, quote } from './frames';
import { BOOKKEEPING_BYTES, type Limits } from './limits';
import { sizeOf } from './message';
import { type Client, Subscriber, termsOf } from './subscriber';
import { hasWildcard } from './wildcards';

interface Transaction {
  sends: Send[];
  settlements: (() => void)[];
  bytes: number;
}

function required({ command, headers }: Frame, name: string): string {
  const value = headers[name];
  if (!value) throw new ProtocolError(`${command} needs the header ${name}`);
  return value;
}

function subscriptionNameOf(headers: Headers): SubscriptionName | undefined {
  const [name, durable] = [headers['subscription-name'], headers.durable === 'true'];
  if (durable && !name) throw new ProtocolError('A durable subscription needs the header subscription-name');
  return name ? { name, durable } : undefined;
}

/** What a connected client's frames mean: its subscriptions, sends, acknowledgements and transactions. */
export class Session {
  private readonly subscribers = new Map<string, Subscriber>();
  private readonly transactions = new Map<string, Transaction>();
  private uncommittedBytes = 0;

  constructor(
    private readonly client: Client & { readonly deliveries: number },
    private readonly destinations: Destinations,
    private readonly limits: Limits,
  ) {}

  /** If the backlog has no room for the frame, does nothing and says what is full. The frame may be tried again. */
  handle(frame: Frame): string | void {
    switch (frame.command) {
      case 'SEND':
        return this.send(frame);
      case 'ACK':
        return this.settle(frame, 'remove');
      case 'NACK':
        return this.settle(frame, frame.headers.requeue === 'false' ? 'remove' : 'restore');
      case 'SUBSCRIBE':
        return this.subscribe(frame);
      case 'UNSUBSCRIBE':
        return this.unsubscribe(frame);
      case 'BEGIN':
        return this.begin(required(frame, 'transaction'));
      case 'COMMIT':
        return this.commit(required(frame, 'transaction'));
      case 'ABORT':
        return this.forget(required(frame, 'transaction'));
      default:
        throw new ProtocolError(`${frame.command} is not allowed once connected`);
    }
  }

  wake(): void {
    for (const subscriber of this.subscribers.values()) subscriber.wake();
  }

  end(): void {
    for (const id of this.subscribers.keys()) this.cancel(id);
    this.transactions.clear();
    this.destinations.discardTemporaryQueues(this);
  }

  private send(frame: Frame): string | void {
    const send = this.destinations.prepare(required(frame, 'destination'), frame);
    const { transaction } = frame.headers;
    if (transaction === undefined) return this.destinations.offer([send]);
    this.enlarge(transaction, sizeOf(send.message)).sends.push(send);
  }

  private settle(frame: Frame, outcome: 'remove' | 'restore'): void {
    const { subscription, transaction } = frame.headers;
    const byNumber = this.client.version === '1.2';
    const key = required(frame, byNumber ? 'id' : 'message-id');
    const holder = this.holderOf(key, byNumber ? undefined : subscription);
    // An ACK that is merely late, after an UNSUBSCRIBE or a cumulative ACK, is harmless.
    if (!holder && byNumber && !(Number(key) >= 1 && Number(key) <= this.client.deliveries)) {
      throw new ProtocolError(`No message with the ack header ${quote(key)} was delivered on this connection`);
    }
    if (transaction === undefined) holder?.settle(key, outcome);
    else this.enlarge(transaction, BOOKKEEPING_BYTES).settlements.push(() => holder?.settle(key, outcome));
  }

  private holderOf(key: string, subscription: string | undefined): Subscriber | undefined {
    if (subscription !== undefined) return this.subscribers.get(subscription);
    for (const subscriber of this.subscribers.values()) if (subscriber.holds(key)) return subscriber;
    return undefined;
  }

  private subscriptionId(frame: Frame): string {
    return required(frame, this.client.version === '1.0' && !frame.headers.id ? 'destination' : 'id');
  }

  private subscribe(frame: Frame): void {
    const destination = required(frame, 'destination');
    const terms = termsOf(this.subscriptionId(frame), frame.headers);
    const selector = selectorFrom(frame.headers.selector);
    if (this.subscribers.has(terms.id)) throw new ProtocolError(`The subscription id ${quote(terms.id)} is in use`);
    if (this.subscribers.size >= this.limits.subscriptionsPerConnection) {
      throw new ProtocolError(`A connection may have ${this.limits.subscriptionsPerConnection} subscriptions`);
    }
    // A topic's selector decides what enters the subscription; a queue's decides what one consumer takes out.
    const isTopic = kindOf(destination) === 'topic';
    const subscriber = new Subscriber(isTopic ? undefined : selector, terms, this.client);
    const { destinations } = this;
    if (isTopic)
      subscriber.join(destinations.openSubscription(destination, selector, subscriptionNameOf(frame.headers)));
    else if (hasWildcard(destination)) destinations.joinQueues(destination, subscriber);
    else subscriber.join(destinations.openQueue(destination, this));
    this.subscribers.set(terms.id, subscriber);
  }

  private unsubscribe(frame: Frame): void {
    const named = subscriptionNameOf(frame.headers);
    this.cancel(this.subscriptionId(frame));
    if (named?.durable) this.destinations.deleteDurableSubscription(named.name);
  }

  private cancel(id: string): void {
    const subscriber = this.subscribers.get(id);
    if (!subscriber) return;
    this.subscribers.delete(id);
    subscriber.giveBack();
    this.destinations.leave(subscriber);
  }

  private begin(id: string): void {
    if (this.transactions.has(id)) throw new ProtocolError(`The transaction ${quote(id)} has already begun`);
    if (this.transactions.size >= this.limits.transactionsPerConnection) {
      throw new ProtocolError(`A connection may have ${this.limits.transactionsPerConnection} open transactions`);
    }
    this.transactions.set(id, { sends: [], settlements: [], bytes: 0 });
  }

  private commit(id: string): string | void {
    const { sends, settlements } = this.transaction(id);
    const full = this.destinations.offer(sends);
    if (full) return full;
    for (const settle of settlements) settle();
    this.forget(id);
  }

  private forget(id: string): void {
    this.uncommittedBytes -= this.transaction(id).bytes;
    this.transactions.delete(id);
  }

  private enlarge(id: string, bytes: number): Transaction {
    const transaction = this.transaction(id);
    transaction.bytes += bytes;
    this.uncommittedBytes += bytes;
    const limit = this.limits.uncommittedBytesPerConnection;
    if (this.uncommittedBytes > limit)
      throw new ProtocolError(`Open transactions may hold ${limit} bytes; commit sooner`);
    return transaction;
  }

  private transaction(id: string): Transaction {
    const transaction = this.transactions.get(id);
    if (!transaction) throw new ProtocolError(`The transaction ${quote(id)} is not open; send BEGIN first`);
    return transaction;
  }
}
