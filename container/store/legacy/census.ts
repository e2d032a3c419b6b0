import { read, type Database } from '../database';
import type { BeanKey } from './keys';
import { TIMER_KINDS } from './timers';

// What the tables hold, whatever the descriptor says. Each query follows an index from group to group.

export interface StoredBean {
  bean: string;
  waiting: boolean;
  dead: boolean;
  done: boolean;
}

export async function storedModules(database: Database, table: 'mdb_inbox' | 'mdb_outbox'): Promise<string[]> {
  const sql = `select module from ${table} where module > ? order by module limit 1`;
  const modules: string[] = [];
  for (;;) {
    const [row] = await read<{ module: string }>(database, 'upkeep', { sql, values: [modules.at(-1) ?? ''] });
    if (!row) return modules;
    modules.push(row.module);
  }
}

export async function storedBeans(database: Database, module: string): Promise<StoredBean[]> {
  const beans = database.dialect.distinct('mdb_inbox', 'bean', module);
  const any = (state: string): string => `(select source from mdb_inbox
    where module = ? and bean = found.bean and state = '${state}' order by source limit 1) as ${state}`;
  const rows = await read<Record<keyof StoredBean, string | null>>(database, 'upkeep', {
    sql: `select bean, ${any('waiting')}, ${any('dead')}, ${any('done')} from (${beans.sql}) as found`,
    values: [module, module, module, ...beans.values],
  });
  return rows.map(({ bean, waiting, dead, done }) => ({
    bean: bean!,
    waiting: waiting !== null,
    dead: dead !== null,
    done: done !== null,
  }));
}

/** The destinations of a bean's unfinished messages, and of those that it has finished since a time. */
export async function storedSources(database: Database, { module, bean }: BeanKey, since: number): Promise<string[]> {
  const sql = `select source, stamp from mdb_inbox where module = ? and bean = ? and state = ?`;
  const newest = 'order by source desc, stamp desc limit 1';
  const sources = new Set<string>();
  for (const state of ['waiting', 'dead', 'done']) {
    for (let before: string[] = []; ;) {
      const [row] = await read<{ source: string; stamp: number }>(database, 'upkeep', {
        sql: `${sql} ${before.length > 0 ? 'and source < ?' : ''} ${newest}`,
        values: [module, bean, state, ...before],
      });
      if (!row) break;
      if (state !== 'done' || row.stamp >= since * 1000) sources.add(row.source);
      before = [row.source];
    }
  }
  return [...sources];
}

async function count(database: Database, from: string, values: (string | number)[]): Promise<number> {
  const [row] = await read<{ total: number }>(database, 'upkeep', {
    sql: `select count(*) as total from ${from}`,
    values,
  });
  return row!.total;
}

export function countSends(database: Database, module: string): Promise<number> {
  return count(database, 'mdb_outbox where module = ?', [module]);
}

/** The ids of the methods that have timers. */
export async function storedTimers(database: Database, module: string): Promise<string[]> {
  const rows = await read<{ bean: string }>(
    database,
    'upkeep',
    database.dialect.distinct('mdb_timers', 'bean', module),
  );
  return rows.map(({ bean }) => bean);
}

/** Those that the bean has set. A schedule comes and goes with its descriptor, and a fired timer is in the inbox. */
export function countTimers(database: Database, { module, bean }: BeanKey): Promise<number> {
  const { once, repeating } = TIMER_KINDS;
  return count(database, `mdb_timers where module = ? and bean = ? and kind in (${once}, ${repeating})`, [
    module,
    bean,
  ]);
}

/** Those of numbered sequences. One in arrival order can start again. */
export function countCursors(database: Database, { module, bean }: BeanKey): Promise<number> {
  return count(database, 'mdb_sequences where module = ? and bean = ? and by_arrival = 0', [module, bean]);
}

/** The messages that were received before a time, and wait for a number that is not stored. */
export function countBehindGaps(database: Database, { module, bean }: BeanKey, before: number): Promise<number> {
  const from = `mdb_inbox as message join mdb_sequences as line on line.key = message.sequence_key
    where message.module = ? and message.bean = ? and message.state = 'waiting' and message.received_at < ?
    and message.sequence > line.next and not exists (select 1 from mdb_inbox as head
      where head.sequence_key = line.key and head.state in ('waiting', 'dead') and head.sequence = line.next)`;
  return count(database, from, [module, bean, before]);
}
