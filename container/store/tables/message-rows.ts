import type { Runner } from '../contract';
import type { Statement } from '../database';
import type { StoredMessage } from '../records';
import { marks, rowsOf, type Sql } from './sql';
import { contentOf, storedKey, type ContentRow } from './values';

// What the operations on `mdb_messages` share. Whatever changes both tables locks the row of `mdb_seen` first.

export interface MessageRow extends ContentRow {
  message_key: string;
  source_id: number;
  source: string;
  received_at: number;
  attempts: number;
  deferrals: number;
  timeouts: number;
  crashes: number;
  sequence: number | null;
  rate_key: string | null;
}

/** A query for `MessageRow`s, up to its WHERE. */
export function selectMessages({ dialect, tables }: Sql): string {
  return `select ${dialect.selectKey('message_key')} as message_key, source_id, source, received_at, attempts, deferrals,
    timeouts, crashes, sequence, rate_key, envelope, ${dialect.selectBytes('body')} as body from ${tables.messages}`;
}

export function storedMessageOf(row: MessageRow): StoredMessage {
  const { attempts, deferrals, timeouts, crashes: crashCount, received_at: receivedAt } = row;
  return {
    key: row.message_key,
    sourceId: row.source_id,
    source: row.source,
    content: contentOf(row),
    counts: { attempts, deferrals, timeouts, crashCount, receivedAt },
    sequence: row.sequence ?? undefined,
    waitsUnder: row.rate_key ?? undefined,
  };
}

/** In the order of `keys`, those that are still stored. */
export async function loadMessages(sql: Sql, keys: string[]): Promise<StoredMessage[]> {
  if (keys.length === 0) return [];
  const rows = await sql.read<MessageRow>('upkeep', withKeys(selectMessages(sql), keys));
  const byKey = new Map(rows.map((row) => [row.message_key, storedMessageOf(row)]));
  return keys.flatMap((key) => byKey.get(key) ?? []);
}

/** Ends a statement with a WHERE for these keys. */
export function withKeys(start: string, keys: string[], end = ''): Statement {
  return { sql: `${start} where message_key in (${marks(keys)}) ${end}`, values: keys.map(storedKey) };
}

/** Locks those of these messages that are still stored, and gives these columns of them. */
export function lockMessages<Row extends { message_key: string }>(
  { dialect, tables }: Sql,
  runner: Runner,
  keys: string[],
  columns: string,
): Promise<Row[]> {
  const selected = `${dialect.selectKey('message_key')} as message_key, ${columns}`;
  return rowsOf(
    runner,
    ...keys.toSorted().map((key) => withKeys(`select stamp from ${tables.seen}`, [key], dialect.forUpdate)),
    withKeys(`select ${selected} from ${tables.messages}`, keys, dialect.forUpdate),
  );
}

/** Deletes locked messages, and takes them off the record. One at a time, since MySQL may scan a table for a list. */
export function deleteMessages({ tables }: Sql, keys: string[]): Statement[] {
  return keys.flatMap((key) => [tables.messages, tables.seen].map((table) => withKeys(`delete from ${table}`, [key])));
}
