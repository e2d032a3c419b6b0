import type { Messages } from '../contract';
import type { StoredMessage, WaitingMessage } from '../records';
import { searching } from './conditions';
import { deleteMessages, loadMessages, lockMessages } from './message-rows';
import { chunksOf, countUpTo, KEYS_AT_ONCE, type Sql } from './sql';
import { NEVER, storedKey } from './values';

const PAGE_BYTES = 8 * 1024 * 1024;

interface WaitingRow extends Pick<WaitingMessage, 'attempts' | 'deferrals' | 'sequence' | 'reason'> {
  message_id: string | null;
  source: string;
  due_at: number;
  fields: string | null;
}

export class MessageTable implements Messages {
  private readonly byState: string;

  constructor(private readonly sql: Sql) {
    this.byState = `${sql.tables.messages} as message ${sql.dialect.useIndex('mdb_messages_by_state')}`;
  }

  async count(consumer: number, limit = NEVER): Promise<{ waiting: number; dead: number }> {
    const count = (state: string): string =>
      `${countUpTo(limit, `${this.byState} where consumer = ? and state = '${state}'`)} as ${state}`;
    const statement = { sql: `select ${count('waiting')}, ${count('dead')}`, values: [consumer, consumer] };
    return (await this.sql.read<{ waiting: number; dead: number }>(0, statement))[0]!;
  }

  async waiting(consumer: number, limit: number, search?: string): Promise<WaitingMessage[]> {
    const fields = `(select fields from ${this.sql.tables.sequences} where line = message.line)`;
    const found = searching(['message_id', 'reason', fields], search);
    const rows = await this.sql.readInIndexOrder<WaitingRow>(0, {
      sql: `select message_id, source, due_at, attempts, deferrals, sequence, reason, ${fields} as fields
        from ${this.byState} where consumer = ? and state = 'waiting' ${found.sql} order by stamp limit ?`,
      values: [consumer, ...found.values, limit],
    });
    return rows.map(({ message_id: messageId, source: destination, due_at: dueAt, fields, ...row }) => ({
      messageId,
      destination,
      dueAt: dueAt === NEVER ? null : dueAt,
      key: fields === null ? null : (JSON.parse(fields) as unknown[]),
      ...row,
    }));
  }

  async *pages(consumer: number): AsyncGenerator<StoredMessage[]> {
    // The keys are read at once, since the caller may change what they are sorted by.
    const rows = await this.sql.read<{ message_key: string; bytes: number }>('upkeep', {
      sql: `select ${this.sql.dialect.selectKey('message_key')} as message_key, length(body) as bytes
        from ${this.sql.tables.messages} where consumer = ? order by received_at, sequence, stamp`,
      values: [consumer],
    });
    for (let at = 0; at < rows.length;) {
      const keys: string[] = [];
      for (let bytes = 0; at < rows.length && keys.length < KEYS_AT_ONCE && bytes < PAGE_BYTES; at++) {
        keys.push(rows[at]!.message_key);
        bytes += rows[at]!.bytes;
      }
      yield await loadMessages(this.sql, keys);
    }
  }

  reassign(from: number, to: number): Promise<number> {
    const sql = `update ${this.sql.tables.messages} set consumer = ? where message_key = ?`;
    return this.untilNoneLeft(from, async (keys) => {
      await this.sql.write('upkeep', ...keys.map((key) => ({ sql, values: [to, storedKey(key)] })));
      return keys.length;
    });
  }

  async drop(keys: string[]): Promise<number> {
    let count = 0;
    for (const chunk of chunksOf(keys)) {
      count += await this.sql.transact('upkeep', async (runner) => {
        const locked = (await lockMessages(this.sql, runner, chunk, 'state')).map((row) => row.message_key);
        if (locked.length > 0) await runner.run(deleteMessages(this.sql, locked));
        return locked.length;
      });
    }
    return count;
  }

  dropAll(consumer: number): Promise<number> {
    return this.untilNoneLeft(consumer, (keys) => this.drop(keys));
  }

  private async untilNoneLeft(consumer: number, take: (keys: string[]) => Promise<number>): Promise<number> {
    const sql = `select ${this.sql.dialect.selectKey('message_key')} as message_key from ${this.byState}
      where consumer = ? limit ${KEYS_AT_ONCE}`;
    for (let count = 0; ;) {
      const rows = await this.sql.read<{ message_key: string }>('upkeep', { sql, values: [consumer] });
      if (rows.length === 0) return count;
      count += await take(rows.map((row) => row.message_key));
    }
  }
}
