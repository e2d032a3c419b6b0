import { read, write, type Database, type Statement } from '../database';
import { contentOf, type Content, type SequencePosition } from './inbox';
import type { BeanKey } from './keys';
import { TimerStore } from './timers';
import { placeholders } from './placeholders';

// The statements that move stored state to another bean, or to another ordering key and number.

/** A waiting message or a dead letter. */
export interface UnfinishedRow {
  key: string;
  source: string;
  state: 'waiting' | 'dead';
  received_at: number;
  due_at: number | null;
  sequence_key: string | null;
  sequence: number | null;
  content: Content;
}

export interface StoredCursor {
  key: string;
  fields: string;
  next: number;
}

const PAGE_ROWS = 200;
const PAGE_BYTES = 8 * 1024 * 1024;
const OWNED = 'module = ? and bean = ?';
const UNFINISHED = `${OWNED} and state in ('waiting', 'dead')`;

export async function loadUnfinished(database: Database, keys: string[]): Promise<UnfinishedRow[]> {
  const rows = await read<Omit<UnfinishedRow, 'content'> & Parameters<typeof contentOf>[0]>(database, 'upkeep', {
    sql: `select key, source, state, received_at, due_at, sequence_key, sequence, envelope,
      ${database.dialect.selectBytes('body')} as body
      from mdb_inbox where key in (${placeholders(keys)}) and state <> 'done'`,
    values: keys,
  });
  const byKey = new Map(rows.map((row) => [row.key, { ...row, content: contentOf(row) }]));
  return keys.flatMap((key) => byKey.get(key) ?? []);
}

/** A bean's unfinished messages in the order they came, a bounded number of bytes at a time. */
export async function* unfinishedPages(database: Database, { module, bean }: BeanKey): AsyncGenerator<UnfinishedRow[]> {
  const rows = await read<{ key: string; bytes: number | null }>(database, 'upkeep', {
    sql: `select key, length(body) as bytes from mdb_inbox where ${UNFINISHED} order by received_at, sequence, stamp`,
    values: [module, bean],
  });
  for (let at = 0; at < rows.length;) {
    const keys: string[] = [];
    for (let bytes = 0; at < rows.length && keys.length < PAGE_ROWS && bytes < PAGE_BYTES; at++) {
      keys.push(rows[at]!.key);
      bytes += rows[at]!.bytes ?? 0;
    }
    yield await loadUnfinished(database, keys);
  }
}

/** The message that was last given a place in line. */
export async function lastPlaced(database: Database, { module, bean }: BeanKey): Promise<UnfinishedRow | undefined> {
  const [row] = await read<{ key: string }>(database, 'upkeep', {
    sql: `select key from mdb_inbox where ${UNFINISHED} and sequence_key is not null order by stamp desc limit 1`,
    values: [module, bean],
  });
  return row && (await loadUnfinished(database, [row.key]))[0];
}

/** The row keeps its key, under which the broker's copy is recognised and `ctx.once` has its results. */
export function relocate(
  key: string,
  to: BeanKey,
  position: SequencePosition | undefined,
  dueAt: number | null,
): Statement {
  return {
    sql: `update mdb_inbox set audience = case when module = ? and bean = ? then audience end,
      module = ?, bean = ?, sequence_key = ?, sequence = ?,
      due_at = case when state = 'waiting' then coalesce(due_at, ?) end where key = ? and state <> 'done'`,
    values: [to.module, to.bean, to.module, to.bean, position?.key ?? null, position?.sequence ?? null, dueAt, key],
  };
}

export function dropMessage(key: string): Statement {
  return { sql: "delete from mdb_inbox where key = ? and state <> 'done'", values: [key] };
}

export function dropUnfinished({ module, bean }: BeanKey): Statement {
  return { sql: `delete from mdb_inbox where ${UNFINISHED}`, values: [module, bean] };
}

export function dropCursors({ module, bean }: BeanKey, which: 'all' | 'byArrival'): Statement {
  const sql = `delete from mdb_sequences where ${OWNED}${which === 'all' ? '' : ' and by_arrival = 1'}`;
  return { sql, values: [module, bean] };
}

export function raiseCursors({ module, bean }: BeanKey, first: number): Statement {
  return { sql: `update mdb_sequences set next = ? where ${OWNED} and next < ?`, values: [first, module, bean, first] };
}

export function raiseCursor(key: string, next: number): Statement {
  return { sql: 'update mdb_sequences set next = ? where key = ? and next < ?', values: [next, key, next] };
}

/** Makes due the messages of a key whose turn has come, or is past. */
export function wakeInTurn(key: string): Statement {
  return {
    sql: `update mdb_inbox set due_at = 0 where sequence_key = ? and state = 'waiting'
      and (due_at is null or attempts + deferrals = 0) and sequence <= (select next from mdb_sequences where key = ?)`,
    values: [key, key],
  };
}

export async function* cursorPages(database: Database, { module, bean }: BeanKey): AsyncGenerator<StoredCursor[]> {
  const sql = `select key, fields, next from mdb_sequences where key > ? and ${OWNED} and by_arrival = 0
    order by key limit ${PAGE_ROWS}`;
  for (let after = ''; ;) {
    const cursors = await read<StoredCursor>(database, 'upkeep', { sql, values: [after, module, bean] });
    if (cursors.length === 0) return;
    yield cursors;
    after = cursors.at(-1)!.key;
  }
}

/** For rows whose content need not be read. */
export function reassign(from: BeanKey, to: BeanKey): Statement {
  const sql = `update mdb_inbox set module = ?, bean = ? where ${UNFINISHED}`;
  return { sql, values: [to.module, to.bean, from.module, from.bean] };
}

export function dropTimers({ module, bean }: BeanKey): Statement {
  return { sql: `delete from mdb_timers where ${OWNED} and schedule_of is null`, values: [module, bean] };
}

/**
 * Moves the timers that a bean has set, and resolves with how many. If the new bean has one with the same key, that
 * stays.
 */
export async function moveTimers(database: Database, from: BeanKey, to: BeanKey): Promise<number> {
  const timers = new TimerStore(database, to.module);
  for (let moved = 0; ;) {
    const page = await read<{ key: string; name: string }>(database, 'upkeep', {
      sql: `select key, name from mdb_timers where ${OWNED} and schedule_of is null limit ${PAGE_ROWS}`,
      values: [from.module, from.bean],
    });
    if (page.length === 0) return moved;
    const keys = page.map(({ name }) => timers.keyOf(to.bean, name));
    const sql = `select key from mdb_timers where key in (${placeholders(keys)})`;
    const taken = new Set(
      (await read<{ key: string }>(database, 'upkeep', { sql, values: keys })).map(({ key }) => key),
    );
    const rename = 'update mdb_timers set key = ?, module = ?, bean = ? where key = ?';
    const moves = page.map(({ key }, at) =>
      taken.has(keys[at]!) ? timers.remove([key]) : { sql: rename, values: [keys[at]!, to.module, to.bean, key] },
    );
    await write(database, 'upkeep', moves);
    moved += page.length - taken.size;
  }
}

/** What is left of a module once its beans have moved: its sends, and the rows that pruning is to find. */
export async function renameModule(database: Database, from: string, to: string): Promise<void> {
  const rename = (table: string): Statement => ({
    sql: `update ${table} set module = ? where module = ?`,
    values: [to, from],
  });
  await write(database, 'upkeep', ['mdb_outbox', 'mdb_once', 'mdb_history', 'mdb_inbox'].map(rename));
}
