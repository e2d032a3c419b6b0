import type { RateKeys, Runner, Writes } from '../contract';
import type { Statement } from '../database';
import type { RateLine, Starts } from '../records';
import { KEYS_AT_ONCE, type Sql } from './sql';
import { storedKey } from './values';

const ONE_KEY = 'consumer = ? and rate_key = ?';

/** `stamp` is when the last of the starts ceases to count. */
interface KeyRow {
  rate_key: string;
  starts: string;
  stamp: number;
}

export class RateKeyTable implements RateKeys {
  constructor(private readonly sql: Sql) {}

  async lock(
    runner: Runner,
    { limited, consumer }: { limited: number; consumer: number },
    rateKey: string,
  ): Promise<RateLine> {
    const { dialect, tables } = this.sql;
    const results = await runner.run([
      ...this.locking(limited, rateKey),
      ...dialect.planHints.inIndexOrder,
      {
        sql: `select ${dialect.selectKey('message_key')} as message_key, received_at
          from ${tables.messages} ${dialect.useIndex('mdb_messages_by_rate_key')} where ${ONE_KEY}
          order by received_at, stamp limit 2`,
        values: [consumer, rateKey],
      },
    ]);
    return {
      starts: JSON.parse(results[1]!.rows[0]!.starts as string) as Starts,
      waiting: results
        .at(-1)!
        .rows.map((row) => ({ key: row.message_key as string, receivedAt: row.received_at as number })),
    };
  }

  setStarts(limited: number, rateKey: string, starts: Starts, until: number): Writes {
    const sql = `update ${this.sql.tables.rate_keys} set starts = ?, stamp = ? where ${ONE_KEY}`;
    return [{ sql, values: [JSON.stringify(starts), Math.round(until * 1000), limited, rateKey] }];
  }

  leave(key: string, next: string | undefined, dueAt: number): Writes {
    const { messages } = this.sql.tables;
    const leave = { sql: `update ${messages} set rate_key = null where message_key = ?`, values: [storedKey(key)] };
    if (next === undefined) return [leave];
    const sql = `update ${messages} set due_at = ? where message_key = ? and state = 'waiting'`;
    return [leave, { sql, values: [Math.ceil(dueAt), storedKey(next)] }];
  }

  async reassign(from: number, to: number): Promise<void> {
    const { rate_keys: table } = this.sql.tables;
    const page = `select rate_key, starts, stamp from ${table} where consumer = ? and rate_key > ?
      order by rate_key limit ${KEYS_AT_ONCE}`;
    for (let after = ''; ;) {
      const rows = await this.sql.readInIndexOrder<KeyRow>('upkeep', { sql: page, values: [from, after] });
      if (rows.length === 0) return;
      await this.sql.transact('upkeep', async (runner) => {
        const results = await runner.run(rows.flatMap((row) => this.locking(to, row.rate_key)));
        const writes = rows.flatMap((row, at) => {
          const own = results[2 * at + 1]!.rows[0] as unknown as KeyRow;
          const starts = [row, own].flatMap((each) => JSON.parse(each.starts) as Starts).sort(([a], [b]) => a - b);
          return [
            ...this.setStarts(to, row.rate_key, starts, Math.max(row.stamp, own.stamp) / 1000),
            { sql: `delete from ${table} where ${ONE_KEY}`, values: [from, row.rate_key] },
          ];
        });
        await runner.run(writes);
      });
      after = rows.at(-1)!.rate_key;
    }
  }

  /** The second statement reads the row. */
  private locking(consumer: number, rateKey: string): Statement[] {
    const { rate_keys: table } = this.sql.tables;
    return [
      this.sql.upsert(
        table,
        'consumer, rate_key',
        { consumer, rate_key: rateKey, starts: '[]', stamp: 0 },
        { consumer },
      ),
      { sql: `select starts, stamp from ${table} where ${ONE_KEY}`, values: [consumer, rateKey] },
    ];
  }
}
