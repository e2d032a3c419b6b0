import type { ListenerModel } from '../../../descriptors/model';
import { InboundMessage } from '../../engine/delivery/inbound-message';
import type { Sequences, Store } from '../../store/contract';
import { lineOf } from '../../store/keys';
import type { ConsumerRecord, OrderingKey, Placing, StoredMessage } from '../../store/records';
import type { Clock } from '../../util/clock';

/** Gives stored messages their line and their number under a bean's `ordering`. */
export class Placement {
  private readonly sequences: Sequences;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly consumer: ConsumerRecord,
    private readonly bean: ListenerModel,
  ) {
    this.sequences = store.sequences(consumer.id, !bean.ordering?.sequence);
  }

  /** For the bean's own messages, after its `ordering` has changed. No container may be consuming for it. */
  async rearrange(): Promise<void> {
    const { ordering } = this.bean;
    // Without `ordering` the messages of a key still go one at a time, and a start releases them.
    if (!ordering) return;
    await this.sequences.reset(ordering.sequence ? ordering.first : undefined);
    const free = new Map<string, number>();
    for await (const page of this.store.messages.pages(this.consumer.id))
      await this.place(page, free, async () => ordering.first);
  }

  /** For another bean's messages. In arrival order they join the ends of their lines. */
  append(page: StoredMessage[]): Promise<void> {
    return this.place(page, new Map(), async (line) => {
      const { next = this.bean.ordering!.first, last } = await this.sequences.cursor(line);
      return Math.max(next, last + 1);
    });
  }

  /** Takes over another consumer's cursors, except where its own are further on. */
  async inheritCursors(from: number): Promise<void> {
    if (!this.bean.ordering?.sequence) return;
    for await (const page of this.store.sequences(from, false).numbered()) {
      const cursors = page.map(({ fields, next }) => ({ key: { line: lineOf(this.consumer, fields), fields }, next }));
      await this.sequences.raise(cursors, this.clock.now());
    }
  }

  /** In arrival order, `free` has the next number of each line that has been met, and `firstFree` finds it for a new one. */
  private async place(
    page: StoredMessage[],
    free: Map<string, number>,
    firstFree: (line: string) => Promise<number>,
  ): Promise<void> {
    const { first = 0, gapPolicy, gapTimeoutMs } = this.bean.ordering ?? {};
    const keys = new Map<string, OrderingKey>();
    const placings: Placing[] = [];
    for (const { key, sourceId, source, content, counts } of page) {
      const origin = { id: sourceId, destination: source };
      const { orderingKey, position } = InboundMessage.received(this.bean, this.consumer, origin, content, 0);
      if (position && position.sequence === undefined) {
        position.sequence = free.get(position.line) ?? (await firstFree(position.line));
        free.set(position.line, position.sequence + 1);
      }
      if (orderingKey) keys.set(orderingKey.line, orderingKey);
      const dueAt = !position ? counts.receivedAt : gapPolicy === 'wait' ? null : counts.receivedAt + gapTimeoutMs!;
      placings.push({ key, position, dueAt });
    }
    await this.sequences.place(placings, [...keys.values()], first, this.clock.now());
  }
}
