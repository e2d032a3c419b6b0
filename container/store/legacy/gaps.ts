import { read, type Connection, type Database } from '../database';
import type { BeanKey } from './keys';
import { headOf, moveCursor, wake } from './sequences';

export interface Gap {
  bean: string;
  /** The values of the ordering key's fields. */
  key: unknown[];
  /** Inclusive ranges of the numbers that hold up the messages waiting behind them. */
  missing: { from: number; to: number }[];
  /** The numbers among those that did arrive and are dead letters. */
  dead: number[];
}

const MISSING = `select key, fields, previous + 1 as first, sequence - 1 as last from (
    select line.key, line.fields, sequence,
      coalesce(lag(sequence) over (partition by line.key order by sequence), line.next - 1) as previous
    from mdb_inbox as message join mdb_sequences as line on line.key = message.sequence_key
    where message.module = ? and message.bean = ? and state = 'waiting' and sequence >= line.next
  ) as waiting where sequence > previous + 1 order by fields, sequence`;

const DEAD = `select sequence_key as key, sequence from mdb_inbox
  where module = ? and bean = ? and state = 'dead' and sequence_key is not null order by sequence`;

const DEAD_AT = "select 1 from mdb_inbox where sequence_key = ? and state = 'dead' and sequence = ? limit 1";

export async function listGaps(database: Database, owner: BeanKey, beanName: string): Promise<Gap[]> {
  const values = [owner.module, owner.bean];
  const ranges = await read<{ key: string; fields: string; first: number; last: number }>(database, 0, {
    sql: MISSING,
    values,
  });
  const gaps = new Map<string, Gap>();
  for (const { key, fields, first, last } of ranges) {
    if (!gaps.has(key)) gaps.set(key, { bean: beanName, key: JSON.parse(fields) as unknown[], missing: [], dead: [] });
    gaps.get(key)!.missing.push({ from: first, to: last });
  }
  for (const { key, sequence } of await read<{ key: string; sequence: number }>(database, 0, { sql: DEAD, values })) {
    const gap = gaps.get(key);
    if (gap?.missing.some(({ from, to }) => from <= sequence && sequence <= to)) gap.dead.push(sequence);
  }
  return [...gaps.values()];
}

/** Moves a key's cursor over its first gap, and resolves with the numbers given up, if there were any. */
export async function skipGap(
  transaction: Pick<Connection, 'run'>,
  key: string,
  now: number,
): Promise<{ from: number; to: number } | undefined> {
  const lock = { sql: 'update mdb_sequences set moved_at = ? where key = ?', values: [now, key] };
  const cursor = { sql: 'select next from mdb_sequences where key = ?', values: [key] };
  const next = (await transaction.run([lock, cursor]))[1]!.rows[0]?.next as number | undefined;
  if (next === undefined) return undefined;
  const [waiting, dead] = await transaction.run([headOf(key, next), { sql: DEAD_AT, values: [key, next] }]);
  // A dead letter blocks its key even before anything waits behind it.
  const head = (waiting!.rows[0]!.head as number | null) ?? (dead!.count > 0 ? next + 1 : null);
  if (head === null || head === next) return undefined;
  await transaction.run([moveCursor(key, head, now), wake(key, head, head)]);
  return { from: next, to: head - 1 };
}
