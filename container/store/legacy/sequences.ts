import { read, type Database, type Statement } from '../database';
import type { BeanKey } from './keys';

/** An ordering key: its hash, and its fields' values as the messages give them. */
export interface OrderingKey {
  key: string;
  fields: unknown[];
}

export interface Cursor {
  /** Undefined for a key that has no row yet. */
  next: number | undefined;
  /** In arrival order, the highest number among the key's waiting and dead messages. */
  last: number;
}

const UPSERT = `insert into mdb_sequences (key, module, bean, fields, by_arrival, next, moved_at)
  values (?, ?, ?, ?, ?, ?, ?) on conflict (key) do update`;

const CURSOR = 'select (select next from mdb_sequences where key = ?) as next';

const highest = (state: string): string =>
  `(select sequence from mdb_inbox where sequence_key = ? and state = '${state}' order by sequence desc limit 1) as ${state}`;

const CURSOR_AND_LAST = `${CURSOR}, ${highest('waiting')}, ${highest('dead')}`;

/** The lowest waiting number from a given one on. */
const HEAD = `select sequence from mdb_inbox where sequence_key = ? and sequence >= ? and state = 'waiting'
  order by sequence limit 1`;

export function headOf(key: string, from: number): Statement {
  return { sql: `select (${HEAD}) as head`, values: [key, from] };
}

/** Makes due, ahead of everything else, the parked messages of a key whose numbers are in a range. */
export function wake(key: string, from: number, to: number): Statement {
  return {
    sql: `update mdb_inbox set due_at = 0
      where sequence_key = ? and sequence between ? and ? and state = 'waiting'`,
    values: [key, from, to],
  };
}

export function moveCursor(key: string, next: number, now: number): Statement {
  return { sql: 'update mdb_sequences set next = ?, moved_at = ? where key = ?', values: [next, now, key] };
}

/** One bean's cursors. Parking and advancing both lock the cursor's row, so no parked message misses its turn. */
export class Sequences {
  constructor(
    private readonly database: Database,
    private readonly owner: BeanKey,
    private readonly byArrival: boolean,
  ) {}

  /** Whether a peer that parks a message can make a running delivery's `advance` fail. */
  get mayConflict(): boolean {
    return this.database.snapshotWrites === true;
  }

  async cursor(key: string): Promise<Cursor> {
    const statement = this.byArrival
      ? { sql: CURSOR_AND_LAST, values: [key, key, key] }
      : { sql: CURSOR, values: [key] };
    const [row] = await read<Partial<Record<'next' | 'waiting' | 'dead', number | null>>>(this.database, 0, statement);
    const { next, waiting, dead } = row!;
    return { next: next ?? undefined, last: Math.max(waiting ?? -Infinity, dead ?? -Infinity) };
  }

  /** Whether the key's cursor was made for the other kind of order. */
  async isOfOtherKind(key: string): Promise<boolean> {
    const sql = 'select 1 from mdb_sequences where key = ? and by_arrival <> ?';
    return (await read(this.database, 0, { sql, values: [key, Number(this.byArrival)] })).length > 0;
  }

  /** Makes due the first parked message, if it has been waiting only for those before it to leave. */
  wakeOverdueHead(key: string, from: number): Statement {
    const sql = "update mdb_inbox set due_at = 0 where sequence_key = ? and state = 'waiting' and due_at is null";
    return this.database.dialect.whereEquals({ sql, values: [key] }, 'sequence', { sql: HEAD, values: [key, from] });
  }

  /** Returns the cursor as `next`. */
  lock(line: OrderingKey, first: number, now: number): Statement {
    const sql = `${UPSERT} set moved_at = excluded.moved_at`;
    return this.database.dialect.returning({ sql, values: this.row(line, first, now), prepare: true }, 'next', {
      sql: 'mdb_sequences where key = ?',
      values: [line.key],
    });
  }

  /** Changes one row if the cursor is still at `sequence`. */
  advance(line: OrderingKey, sequence: number, now: number): Statement {
    const sql = `${UPSERT} set next = excluded.next, moved_at = excluded.moved_at where mdb_sequences.next = ?`;
    return { sql, values: [...this.row(line, sequence + 1, now), sequence], prepare: true };
  }

  private row({ key, fields }: OrderingKey, next: number, now: number): (string | number)[] {
    return [key, this.owner.module, this.owner.bean, JSON.stringify(fields), Number(this.byArrival), next, now];
  }
}
