import type { Operation, Processes, Runner, Writes } from '../contract';
import type { Result, Statement, Value } from '../database';
import type { OpenProcess, ProcessChange, ProcessKey, StoredProcess } from '../records';
import { insertInto, KEYS_AT_ONCE, type Sql } from './sql';
import { nextStamp, storedKey } from './values';

interface ProcessRow {
  completed: number;
  stamp: number;
  version: number;
  state: string;
}

const ONE = 'consumer = ? and process_key = ?';

function processOf({ rows }: Result): StoredProcess {
  const { completed, stamp, version, state } = (rows[0] ?? { version: 0 }) as unknown as ProcessRow;
  return {
    version,
    state: version === 0 || completed ? undefined : state,
    completedAt: completed ? Math.floor(stamp / 1000) : undefined,
  };
}

export class ProcessTable implements Processes {
  private readonly table: string;
  private readonly byAge: string;

  constructor(
    private readonly sql: Sql,
    private readonly consumer: number,
  ) {
    this.table = sql.tables.processes;
    this.byAge = `${this.table} as process ${sql.dialect.useIndex('mdb_processes_by_age')}`;
  }

  // It inserts first, since a row that is missing cannot be locked.
  lock(key: ProcessKey): Operation<StoredProcess> {
    const upsert = this.sql.upsert(this.table, 'consumer, process_key', this.emptyRow(key), {
      consumer: this.consumer,
    });
    return {
      statements: [upsert, this.select(key, this.sql.dialect.latest)],
      read: (results) => processOf(results[1]!),
    };
  }

  async read(key: ProcessKey, runner?: Runner): Promise<StoredProcess> {
    if (runner) return processOf((await runner.run([this.select(key)]))[0]!);
    return processOf({ rows: await this.sql.read(0, this.select(key)), count: 0 });
  }

  save(key: ProcessKey, found: StoredProcess, change: ProcessChange, now: number): Writes {
    const values = [this.consumer, storedKey(key.id), found.version];
    const where = `where ${ONE} and version = ?`;
    if (change === 'unused') return [{ sql: `delete from ${this.table} ${where}`, values }];
    const completed = change === 'completed';
    const state = completed ? '' : change.state;
    // A step in the middle of a process leaves the indexed columns alone.
    if (!completed && found.state !== undefined) {
      const sql = `update ${this.table} set state = ?, version = version + 1 ${where}`;
      return [{ sql, values: [state, ...values] }];
    }
    const sql = `update ${this.table} set state = ?, completed = ?, stamp = ?, version = version + 1 ${where}`;
    // Retention counts from a completion's stamp, so it must not run ahead as one that orders rows may.
    const stamp = completed ? Math.floor(now) * 1000 : nextStamp(now);
    return [{ sql, values: [state, Number(completed), stamp, ...values] }];
  }

  async saveUnlocked(...[runner, key, ...rest]: Parameters<Processes['saveUnlocked']>): Promise<boolean> {
    const insert = this.sql.dialect.ifAbsent(insertInto(this.table, this.emptyRow(key)));
    const results = await runner.run([...(rest[0].version === 0 ? [insert] : []), ...this.save(key, ...rest)]);
    return results.at(-1)!.count === 1;
  }

  async list(limit: number): Promise<OpenProcess[]> {
    const rows = await this.sql.readInIndexOrder<{ fields: string; stamp: number; state: string }>('upkeep', {
      sql: `select fields, stamp, state from ${this.byAge} where consumer = ? and completed = 0 order by stamp limit ?`,
      values: [this.consumer, limit],
    });
    return rows.map(({ fields, stamp, state }) => ({
      fields: JSON.parse(fields) as string[],
      startedAt: Math.floor(stamp / 1000),
      state,
    }));
  }

  reassign(to: number): Promise<number> {
    // The one that it has itself may be locked and still empty, so the unique key has the last word.
    const free = `not exists (select 1 from ${this.table} where consumer = ${to} and process_key = process.process_key)`;
    return this.inPages(free, (values) => ({ sql: `update ${this.table} set consumer = ${to} where ${ONE}`, values }));
  }

  dropAll(): Promise<number> {
    return this.inPages('1 = 1', (values) => ({ sql: `delete from ${this.table} where ${ONE}`, values }));
  }

  /** Changes each row that meets a condition, and resolves with how many of them were open. */
  private async inPages(condition: string, change: (values: Value[]) => Statement): Promise<number> {
    const { sql, consumer } = this;
    for (let open = 0, after = ''; ;) {
      const rows = await sql.readInIndexOrder<{ id: string; completed: number }>('upkeep', {
        sql: `select ${sql.dialect.selectKey('process_key')} as id, completed from ${this.table} as process
          where consumer = ? and process_key > ? and ${condition} order by process_key limit ${KEYS_AT_ONCE}`,
        values: [consumer, storedKey(after || '00')],
      });
      if (rows.length === 0) return open;
      await sql.write('upkeep', ...rows.map(({ id }) => change([consumer, storedKey(id)])));
      open += rows.filter(({ completed }) => !completed).length;
      after = rows.at(-1)!.id;
    }
  }

  private emptyRow({ id, fields }: ProcessKey): Record<string, Value> {
    const empty = { stamp: 0, version: 0, completed: 0, state: '' };
    return { consumer: this.consumer, process_key: storedKey(id), fields: JSON.stringify(fields), ...empty };
  }

  private select({ id }: ProcessKey, end = ''): Statement {
    const sql = `select completed, stamp, version, state from ${this.table} where ${ONE} ${end}`;
    return { sql, values: [this.consumer, storedKey(id)] };
  }
}
