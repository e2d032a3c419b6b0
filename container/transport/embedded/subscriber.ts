import { encodeHeaders, type Headers, ProtocolError, quote, type Version } from './frames';
import { contentFor, type Message, wholeNumber } from './message';
import type { Consumer, Entry, Queue, Selector } from './queue';
import type { Wire } from './wire';

const DEFAULT_PREFETCH = 1000;
const TERMINATOR = Buffer.from('\0');

export interface Terms {
  id: string;
  ack: 'auto' | 'client' | 'client-individual';
  prefetch: number;
}

export interface Client {
  readonly wire: Wire;
  readonly version: Version;
  /** Counts a MESSAGE frame, and returns its number on this connection. */
  countDelivery(): number;
}

export function termsOf(id: string, headers: Headers): Terms {
  const { ack = 'auto' } = headers;
  if (ack !== 'auto' && ack !== 'client' && ack !== 'client-individual') {
    throw new ProtocolError(`ack is ${quote(ack)}; it must be auto, client or client-individual`);
  }
  const prefetch = wholeNumber(headers, 'prefetch-count') ?? wholeNumber(headers, 'activemq.prefetchSize');
  return { id, ack, prefetch: headers.paused === 'true' ? 0 : prefetch || DEFAULT_PREFETCH };
}

/** One SUBSCRIBE of one client, and the messages that it has yet to acknowledge. */
export class Subscriber implements Consumer {
  /** In the order of delivery, by what an ACK will quote: `ack` under STOMP 1.2 and `message-id` before it. */
  private readonly unacknowledged = new Map<string, [Queue, Entry]>();
  private readonly opening: string;
  /** Several only under a wildcard. */
  readonly queues = new Set<Queue>();

  constructor(
    readonly selector: Selector | undefined,
    private readonly terms: Terms,
    private readonly client: Client,
  ) {
    this.opening = `MESSAGE\n${encodeHeaders({ subscription: terms.id }, client.version)}`;
  }

  join(queue: Queue): void {
    this.queues.add(queue);
    queue.attach(this);
  }

  wake(): void {
    for (const queue of this.queues) queue.wake();
  }

  hasRoom(): boolean {
    return this.unacknowledged.size < this.terms.prefetch && !this.client.wire.congested;
  }

  deliver(queue: Queue, entry: Entry, message: Message): void {
    const { wire, version } = this.client;
    const number = String(this.client.countDelivery());
    const ack = version === '1.2' && this.terms.ack !== 'auto' ? `ack:${number}\n` : '';
    wire.write(Buffer.from(this.opening + ack + (entry.redelivered ? 'redelivered:true\n' : '')));
    wire.write(contentFor(version, message));
    wire.write(TERMINATOR);
    if (this.terms.ack === 'auto') queue.remove(entry);
    else this.unacknowledged.set(version === '1.2' ? number : message.id, [queue, entry]);
  }

  holds(key: string): boolean {
    return this.unacknowledged.has(key);
  }

  /** Under `ack:client` this covers every earlier message too. */
  settle(key: string, outcome: 'remove' | 'restore'): void {
    if (!this.holds(key)) return;
    for (const covered of this.terms.ack === 'client' ? this.unacknowledged.keys() : [key]) {
      const [queue, entry] = this.unacknowledged.get(covered)!;
      queue[outcome](entry);
      this.unacknowledged.delete(covered);
      if (covered === key) break;
    }
    this.wake();
  }

  giveBack(): void {
    for (const [queue, entry] of this.unacknowledged.values()) queue.restore(entry);
    this.unacknowledged.clear();
  }
}
