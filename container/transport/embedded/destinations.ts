import { randomBytes } from 'node:crypto';
import { compileHeaderSelector } from '../selector';
import type { Recovered } from './file-journal';
import { type Frame, type Headers, ProtocolError, quote } from './frames';
import type { Journal } from './journal';
import { headersOf, type Message, messageFromContent, messageFromSend, sizeOf } from './message';
import { type Entry, Queue, type QueueOwner, type Selector } from './queue';
import type { Subscriber } from './subscriber';
import { hasWildcard, type Wildcard, wildcardOf } from './wildcards';

export interface Send {
  destination: string;
  message: Message;
}

export interface SubscriptionName {
  name: string;
  durable: boolean;
}

interface TopicSubscription {
  topic: string;
  selector: Selector | undefined;
}

export function kindOf(destination: string): 'queue' | 'topic' | 'temp-queue' {
  const kind = /^\/(queue|topic|temp-queue)\/./s.exec(destination)?.[1];
  if (kind) return kind as 'queue' | 'topic' | 'temp-queue';
  throw new ProtocolError(`The destination ${quote(destination)} is not /queue/NAME, /topic/NAME or /temp-queue/NAME`);
}

export function selectorFrom(expression = ''): Selector | undefined {
  const text = expression.trim();
  return text ? { text, matches: compileHeaderSelector(expression) } : undefined;
}

/** As in JMS, a durable and a non-durable subscription may have the same name. The file stores these names. */
function queueNameOf({ name, durable }: SubscriptionName): string {
  return `${durable ? '/durable-subscription' : '/shared-subscription'}/${name}`;
}

/** Every queue and topic subscription: which exist, where a message goes, and whether there is room for it. */
export class Destinations implements QueueOwner {
  readonly queues = new Map<string, Queue>();
  private readonly subscriptions = new Map<Queue, TopicSubscription>();
  private readonly topics = new Map<string, Set<Queue>>();
  /** Of those `topics` that have a wildcard. */
  private readonly topicWildcards = new Map<string, Wildcard>();
  private readonly queueWildcards = new Map<Subscriber, Wildcard>();
  private readonly temporaryOwners = new Map<Queue, object>();
  private readonly idPrefix = `ID:${randomBytes(12).toString('base64url')}-`;
  private lastId = 0;
  private lastPosition = 0;
  private bytes = 0;

  constructor(
    private readonly journal: Journal,
    private readonly backlogBytes: number,
    readonly now: () => number,
  ) {}

  recover({ subscriptions, messages }: Recovered): void {
    for (const { queue, topic, selector } of subscriptions) {
      this.subscribe(queue, true, { topic, selector: selectorFrom(selector) });
    }
    for (const { position, queue, content, redelivered } of messages) {
      const message = messageFromContent(content);
      this.queueNamed(queue, true).add((this.lastPosition = position), message, redelivered === 1);
      this.bytes += sizeOf(message);
    }
  }

  prepare(destination: string, frame: Frame): Send {
    kindOf(destination);
    return { destination, message: messageFromSend(frame, this.idPrefix + (++this.lastId).toString(36), this.now()) };
  }

  /** Takes all of these messages, or else none, and then says what is full. */
  offer(sends: Send[]): string | undefined {
    const routes = sends.map((send) => ({ message: send.message, queues: this.route(send) }));
    for (const { queues } of routes) {
      if (queues.length > 0 && this.bytes >= this.backlogBytes) return `The broker holds ${this.bytes} bytes`;
      const full = queues.find(({ bytes }) => bytes >= this.backlogBytes / 2);
      if (full) return `${quote(full.name)} holds ${full.bytes} bytes`;
    }
    for (const { message, queues } of routes) {
      for (const queue of queues) {
        const position = ++this.lastPosition;
        if (queue.durable && message.persistent)
          this.journal.add({ position, queue: queue.name, content: message.content });
        queue.add(position, message, false);
        this.bytes += sizeOf(message);
      }
    }
    return undefined;
  }

  removed(queue: Queue, { position }: Entry, message: Message): void {
    this.bytes -= sizeOf(message);
    if (queue.durable && message.persistent) this.journal.remove(position);
  }

  /** A temporary queue belongs to the connection that first subscribes to it. */
  openQueue(destination: string, connection: object): Queue {
    if (kindOf(destination) === 'queue') return this.queueNamed(destination, true);
    const queue = this.queueNamed(destination, false);
    if ((this.temporaryOwners.get(queue) ?? connection) !== connection) {
      throw new ProtocolError(`${quote(destination)} belongs to another connection; choose another name`);
    }
    this.temporaryOwners.set(queue, connection);
    return queue;
  }

  /** Joins the queues that match, and each one that is made later. */
  joinQueues(pattern: string, subscriber: Subscriber): void {
    const matches = wildcardOf(pattern);
    this.queueWildcards.set(subscriber, matches);
    for (const queue of this.queues.values()) if (matches(queue.name)) subscriber.join(queue);
  }

  openSubscription(topic: string, selector: Selector | undefined, named: SubscriptionName | undefined): Queue {
    const name = named ? queueNameOf(named) : `/subscription/${++this.lastId}${topic}`;
    const existing = this.queues.get(name);
    if (existing) {
      const current = this.subscriptions.get(existing)!;
      if (current.topic === topic && current.selector?.text === selector?.text) return existing;
      if (existing.consumerCount > 0) {
        throw new ProtocolError(
          `The subscription ${quote(named!.name)} is in use with another topic or selector; ` +
            'stop its consumers first, or choose another name',
        );
      }
      this.discard(existing);
    }
    const queue = this.subscribe(name, named?.durable ?? false, { topic, selector });
    if (queue.durable) this.journal.addSubscription({ queue: name, topic, selector: selector?.text ?? '' });
    return queue;
  }

  deleteDurableSubscription(name: string): void {
    const queue = this.queues.get(queueNameOf({ name, durable: true }));
    if (queue?.consumerCount) {
      throw new ProtocolError(`The subscription ${quote(name)} cannot be deleted while it has consumers`);
    }
    if (queue) this.discard(queue);
  }

  leave(subscriber: Subscriber): void {
    this.queueWildcards.delete(subscriber);
    for (const queue of subscriber.queues) {
      queue.detach(subscriber);
      if (queue.consumerCount === 0 && !queue.durable && this.subscriptions.has(queue)) this.discard(queue);
    }
  }

  discardTemporaryQueues(connection: object): void {
    for (const [queue, owner] of this.temporaryOwners) if (owner === connection) this.discard(queue);
  }

  /** Drops expired messages, and forgets queues that are neither used nor hold anything. */
  tidy(): void {
    for (const queue of this.queues.values()) {
      queue.removeExpired();
      const isKept = this.subscriptions.has(queue) || this.temporaryOwners.has(queue);
      if (!isKept && queue.entries.size === 0 && queue.consumerCount === 0) this.discard(queue);
    }
  }

  deliveredPositions(): number[] {
    const entries = [...this.queues.values()].flatMap(({ entries }) => [...entries]);
    return entries.filter(({ redelivered }) => redelivered).map(({ position }) => position);
  }

  private route({ destination, message }: Send): Queue[] {
    switch (kindOf(destination)) {
      case 'queue':
        return [this.queueNamed(destination, true)];
      case 'temp-queue':
        return this.queues.has(destination) ? [this.queueNamed(destination, false)] : [];
      case 'topic': {
        let headers: Headers | undefined;
        const topics = new Set([destination]);
        for (const [pattern, matches] of this.topicWildcards) if (matches(destination)) topics.add(pattern);
        return [...topics]
          .flatMap((topic) => [...(this.topics.get(topic) ?? [])])
          .filter(
            (queue) =>
              this.subscriptions.get(queue)!.selector?.matches((headers ??= headersOf(message.content))) ?? true,
          );
      }
    }
  }

  private queueNamed(name: string, durable: boolean): Queue {
    let queue = this.queues.get(name);
    if (queue) return queue;
    this.queues.set(name, (queue = new Queue(name, durable, this)));
    for (const [subscriber, matches] of this.queueWildcards) if (matches(name)) subscriber.join(queue);
    return queue;
  }

  private subscribe(name: string, durable: boolean, subscription: TopicSubscription): Queue {
    const { topic } = subscription;
    if (hasWildcard(topic)) this.topicWildcards.set(topic, wildcardOf(topic));
    const queue = this.queueNamed(name, durable);
    this.subscriptions.set(queue, subscription);
    this.topics.set(topic, (this.topics.get(topic) ?? new Set<Queue>()).add(queue));
    return queue;
  }

  private discard(queue: Queue): void {
    for (const entry of queue.entries) queue.remove(entry);
    this.queues.delete(queue.name);
    this.temporaryOwners.delete(queue);
    const subscription = this.subscriptions.get(queue);
    if (!subscription) return;
    this.subscriptions.delete(queue);
    const siblings = this.topics.get(subscription.topic)!;
    siblings.delete(queue);
    if (siblings.size === 0) {
      this.topics.delete(subscription.topic);
      this.topicWildcards.delete(subscription.topic);
    }
    if (queue.durable) this.journal.removeSubscription(queue.name);
  }
}
