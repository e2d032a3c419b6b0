import { read, type Database, type Statement } from '../database/database';
import type { BeanKey } from './keys';

/** An ordering key: its hash, and its fields' values as the messages give them. */
export interface Line {
  key: string;
  fields: unknown[];
}

export interface Cursor {
  /** Undefined for a key that has no row yet. */
  next: number | undefined;
  /** The highest number among the key's waiting and dead messages. */
  last: number | undefined;
}

const UPSERT = `insert into mdb_sequences (key, module, bean, fields, by_arrival, next, moved_at)
  values (?, ?, ?, ?, ?, ?, ?) on conflict (key) do update`;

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

/** Makes due the first parked message, if it has been waiting only for those before it to leave. */
export function wakeOverdueHead(key: string, from: number): Statement {
  return {
    sql: `update mdb_inbox set due_at = 0
      where sequence_key = ? and sequence = (${HEAD}) and state = 'waiting' and due_at is null`,
    values: [key, key, from],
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

  async cursor(key: string): Promise<Cursor> {
    const [row] = await read<{ next: number | null; last: number | null }>(this.database, 0, {
      sql: `select (select next from mdb_sequences where key = ?) as next,
        (select max(sequence) from mdb_inbox where sequence_key = ?) as last`,
      values: [key, key],
    });
    return { next: row!.next ?? undefined, last: row!.last ?? undefined };
  }

  /** Returns the cursor as `next`. */
  lock(line: Line, first: number, now: number): Statement {
    const sql = `${UPSERT} set moved_at = excluded.moved_at returning next`;
    return { sql, values: this.row(line, first, now), prepare: true };
  }

  /** Changes one row if the cursor is still at `sequence`. */
  advance(line: Line, sequence: number, now: number): Statement {
    const sql = `${UPSERT} set next = excluded.next, moved_at = excluded.moved_at where mdb_sequences.next = ?`;
    return { sql, values: [...this.row(line, sequence + 1, now), sequence], prepare: true };
  }

  private row({ key, fields }: Line, next: number, now: number): (string | number)[] {
    return [key, this.owner.module, this.owner.bean, JSON.stringify(fields), Number(this.byArrival), next, now];
  }
}
