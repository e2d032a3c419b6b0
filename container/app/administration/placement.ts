import type { ListenerModel } from '../../../descriptors/model';
import { InboundMessage, orderingKeyHash } from '../../engine/delivery/inbound-message';
import { write, type Database, type Statement } from '../../store/database';
import type { BeanKey } from '../../store/legacy/keys';
import * as rows from '../../store/legacy/relocation';
import { Sequences, type OrderingKey } from '../../store/legacy/sequences';
import type { Clock } from '../../util/clock';

/** Gives stored messages their ordering key and sequence number under a bean's `ordering`. */
export class Placement {
  private readonly sequences: Sequences;
  /** In arrival order, the next free number of each key. */
  private readonly free = new Map<string, number>();

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
    private readonly owner: BeanKey,
    private readonly bean: ListenerModel,
  ) {
    this.sequences = new Sequences(database, owner, !bean.ordering?.sequence);
  }

  /** Whether the message that was placed last stands where this `ordering` would have put it. */
  async fits(): Promise<boolean> {
    const row = await rows.lastPlaced(this.database, this.owner);
    if (!row) return true;
    const { key, sequence = row.sequence } = this.read(row).position ?? {};
    return key === row.sequence_key && sequence === row.sequence && !(await this.sequences.isOfOtherKind(key));
  }

  /** For the bean's own messages, after its `ordering` has changed. No container may be consuming for it. */
  async rearrange(): Promise<void> {
    const { database, owner } = this;
    const { ordering } = this.bean;
    // Without `ordering` the messages of a key still go one at a time, and a start releases them.
    if (!ordering) return;
    await write(database, 'upkeep', [
      rows.dropCursors(owner, ordering.sequence ? 'byArrival' : 'all'),
      rows.raiseCursors(owner, ordering.first),
    ]);
    for await (const page of rows.unfinishedPages(database, owner)) await this.place(page, async () => ordering.first);
  }

  /** For another bean's messages. In arrival order they join the ends of their lines. */
  append(page: rows.UnfinishedRow[]): Promise<void> {
    return this.place(page, async (key) => {
      const { next = this.bean.ordering!.first, last } = await this.sequences.cursor(key);
      return Math.max(next, last + 1);
    });
  }

  /** Takes over another bean's cursors, except where its own are further on. */
  async inheritCursors(from: BeanKey): Promise<void> {
    if (!this.bean.ordering?.sequence) return;
    for await (const page of rows.cursorPages(this.database, from)) {
      const statements = page.flatMap((cursor) => {
        const fields = JSON.parse(cursor.fields) as unknown[];
        const key = orderingKeyHash(this.owner, fields);
        const lock = this.sequences.lock({ key, fields }, cursor.next, this.clock.now());
        return [lock, rows.raiseCursor(key, cursor.next), rows.wakeInTurn(key)];
      });
      await write(this.database, 'upkeep', statements);
    }
  }

  private read({ source, content }: rows.UnfinishedRow): InboundMessage {
    return InboundMessage.received(this.bean, this.owner, source, '', content, 0);
  }

  private async place(page: rows.UnfinishedRow[], firstFree: (key: string) => Promise<number>): Promise<void> {
    const { database, owner, free } = this;
    const { first = 0, gapPolicy, gapTimeoutMs } = this.bean.ordering ?? {};
    const lines = new Map<string, OrderingKey>();
    const moves: Statement[] = [];
    for (const row of page) {
      const { orderingKey, position } = this.read(row);
      if (position && position.sequence === undefined) {
        position.sequence = free.get(position.key) ?? (await firstFree(position.key));
        free.set(position.key, position.sequence + 1);
      }
      if (orderingKey) lines.set(orderingKey.key, orderingKey);
      const dueAt = !position ? row.received_at : gapPolicy === 'wait' ? null : row.received_at + gapTimeoutMs!;
      moves.push(rows.relocate(row.key, owner, position, dueAt));
    }
    const keys = [...lines.keys()].sort();
    const locks = keys.map((key) => this.sequences.lock(lines.get(key)!, first, this.clock.now()));
    if (moves.length > 0) await write(database, 'upkeep', [...locks, ...moves, ...keys.map(rows.wakeInTurn)]);
  }
}
