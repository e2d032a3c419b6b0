import { Heap } from 'heap-js';
import type { Headers } from './frames';
import { headersOf, type Message, sizeOf } from './message';

/** One queue's copy of a message. */
export interface Entry {
  /** Rises in the order of arrival, and is the row's key in the file. */
  readonly position: number;
  readonly priority: number;
  /** Gone once the entry is removed, so that a view that still lists the entry holds no bytes. */
  message: Message | undefined;
  ready: boolean;
  redelivered: boolean;
}

export interface Selector {
  readonly text: string;
  matches(headers: Headers): boolean;
}

export interface Consumer {
  readonly selector: Selector | undefined;
  hasRoom(): boolean;
  /** From here on the entry is the consumer's, until it calls `remove` or `restore`. */
  deliver(queue: Queue, entry: Entry, message: Message): void;
}

export interface QueueOwner {
  now(): number;
  removed(queue: Queue, entry: Entry, message: Message): void;
}

/**
 * The ready entries that one selector matches, so that dispatch never walks past those it does not.
 * An entry taken through another view stays listed until it reaches the top or the view is pruned.
 */
interface View {
  readonly selector: Selector | undefined;
  readonly entries: Heap<Entry>;
}

function newView(selector?: Selector): View {
  return { selector, entries: new Heap<Entry>((a, b) => b.priority - a.priority || a.position - b.position) };
}

function isReady({ ready }: Entry): boolean {
  return ready;
}

/** A backlog and its competing consumers: a queue, or one subscription to a topic. */
export class Queue {
  /** Ready and unacknowledged. */
  readonly entries = new Set<Entry>();
  ready = 0;
  bytes = 0;
  /** In the order of their turns. */
  private readonly consumers: { consumer: Consumer; view: View }[] = [];
  private turn = 0;
  private readonly views = new Map<string | undefined, View>([[undefined, newView()]]);
  private earliestExpiry = Infinity;
  private dispatchIsDue = false;

  constructor(
    readonly name: string,
    /** Whether its persistent messages belong in the file. */
    readonly durable: boolean,
    private readonly owner: QueueOwner,
  ) {}

  get consumerCount(): number {
    return this.consumers.length;
  }

  /** Whether a consumer with room is about to be given a message. */
  get dispatching(): boolean {
    return this.consumers.some(({ consumer, view }) => consumer.hasRoom() && this.firstOf(view));
  }

  add(position: number, message: Message, redelivered: boolean): void {
    const entry = { position, priority: message.priority, message, ready: false, redelivered };
    this.entries.add(entry);
    this.bytes += sizeOf(message);
    this.restore(entry);
  }

  /** Makes an entry ready, in the place that its priority and arrival give it. */
  restore(entry: Entry): void {
    const { content, expires } = entry.message!;
    entry.ready = true;
    this.ready++;
    if (expires) this.earliestExpiry = Math.min(this.earliestExpiry, expires);
    let headers: Headers | undefined;
    for (const { selector, entries } of this.views.values()) {
      if (!selector || selector.matches((headers ??= headersOf(content)))) entries.push(entry);
      if (entries.length > 2 * this.ready + 1000) entries.init([...new Set(entries.toArray().filter(isReady))]);
    }
    this.wake();
  }

  remove(entry: Entry): void {
    const message = entry.message!;
    if (entry.ready) this.ready--;
    entry.ready = false;
    entry.message = undefined;
    this.entries.delete(entry);
    this.bytes -= sizeOf(message);
    this.owner.removed(this, entry, message);
  }

  removeExpired(): void {
    const now = this.owner.now();
    if (now < this.earliestExpiry) return;
    this.earliestExpiry = Infinity;
    for (const entry of this.entries) {
      const { expires } = entry.message!;
      if (!expires || !entry.ready) continue;
      if (expires <= now) this.remove(entry);
      else this.earliestExpiry = Math.min(this.earliestExpiry, expires);
    }
  }

  attach(consumer: Consumer): void {
    const { selector } = consumer;
    let view = this.views.get(selector?.text);
    if (!view) {
      this.views.set(selector!.text, (view = newView(selector)));
      for (const entry of this.entries) {
        if (entry.ready && selector!.matches(headersOf(entry.message!.content))) view.entries.push(entry);
      }
    }
    this.consumers.push({ consumer, view });
    this.wake();
  }

  detach(consumer: Consumer): void {
    const index = this.consumers.findIndex((attached) => attached.consumer === consumer);
    const { view } = this.consumers.splice(index, 1)[0]!;
    if (view.selector && !this.consumers.some((other) => other.view === view)) this.views.delete(view.selector.text);
  }

  /** Dispatches once the frames at hand are handled, so that a commit or a departing consumer is seen whole. */
  wake(): void {
    if (this.dispatchIsDue || this.consumers.length === 0) return;
    this.dispatchIsDue = true;
    void Promise.resolve().then(() => {
      this.dispatchIsDue = false;
      this.dispatch();
    });
  }

  private dispatch(): void {
    // A whole round of passes leaves the turn where it was, so messages that come one by one are shared too.
    for (let passes = 0; passes < this.consumers.length && this.ready > 0; this.turn++) {
      this.turn %= this.consumers.length;
      const { consumer, view } = this.consumers[this.turn]!;
      const entry = consumer.hasRoom() && this.firstOf(view);
      if (!entry) {
        passes++;
        continue;
      }
      passes = 0;
      view.entries.pop();
      entry.ready = false;
      this.ready--;
      consumer.deliver(this, entry, entry.message!);
      entry.redelivered = true;
    }
  }

  private firstOf({ entries }: View): Entry | undefined {
    for (let entry = entries.peek(); entry; entries.pop(), entry = entries.peek()) {
      if (!entry.ready) continue;
      const { expires } = entry.message!;
      if (!expires || expires > this.owner.now()) return entry;
      this.remove(entry);
    }
    return undefined;
  }
}
