import type { Inbox, Operation, Runner, Writes } from '../contract';
import type { Statement, Value } from '../database';
import { LINEAGE_COLUMNS, SEEN_COLUMNS, type SeenRow } from '../dialect';
import { idKeyOf } from '../keys';
import type { DueMessage, InboxRecord, LocalMessage, Sighting, StoredMessage, Verdict } from '../records';
import { causeKeyOf } from './causes';
import { deleteMessages, loadMessages, lockMessages, selectMessages, storedMessageOf, withKeys } from './message-rows';
import type { MessageRow } from './message-rows';
import { assignments, chunksOf, insertInto, marks, type Sql } from './sql';
import { envelopeOf, lineageOf, NEVER, nextStamp, storedError, storedId, storedKey, storedReason } from './values';

/** With a plain test of `marked_by`, PostgreSQL may prefer its index, which looks empty, to the primary key. */
const MARKED_HERE = "message_key = ? and coalesce(marked_by, '-') = ?";
const NOT_MARKED_ELSEWHERE = 'coalesce(marked_by, ?) = ?';
const COPIES_AT_ONCE = 100;

/** In one order everywhere, so that two containers with the same messages cannot deadlock. */
function byKey<T>(items: T[], keyOf: (item: T) => string): T[] {
  return items.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

export interface InboxSettings {
  consumer: number;
  container: string;
  audience: string | undefined;
  keepsLineage: boolean;
}

export class InboxTables implements Inbox {
  /** Worded once, since every message needs one of them. */
  private readonly inserts: { plain: Statement; withLineage: Statement };

  constructor(
    private readonly sql: Sql,
    private readonly own: InboxSettings,
  ) {
    const insert = (columns: string): Statement =>
      sql.dialect.ifAbsent({
        sql: `insert into ${sql.tables.seen} (${columns}) values (${marks(columns.split(','))})`,
        prepare: true,
      });
    this.inserts = { plain: insert(SEEN_COLUMNS), withLineage: insert(`${SEEN_COLUMNS}, ${LINEAGE_COLUMNS}`) };
  }

  claim(records: InboxRecord[], now: number): Operation<boolean[]> {
    const [first] = records;
    if (records.length === 1 && !first!.marked)
      return { statements: [this.insertSeen(first!, nextStamp(now))], read: ([result]) => [result!.count === 1] };

    const fresh = records.filter(({ marked }) => !marked).map((record) => this.seenRow(record, nextStamp(now)));
    const statements: Statement[] = [];
    if (fresh.length > 0)
      statements.push(
        this.sql.dialect.insertSeen(
          this.sql.tables.seen,
          byKey(fresh, ([key]) => key),
        ),
      );
    const deletions = new Map<InboxRecord, number>();
    const stored = records.filter(({ marked }) => marked).map((record) => ({ record, stamp: nextStamp(now) }));
    for (const { record, stamp } of byKey(stored, ({ record }) => record.key))
      deletions.set(record, statements.push(...this.finish(record, stamp)) - 2);
    return {
      statements,
      read(results) {
        const inserted = new Set(fresh.length > 0 ? results[0]!.rows.map((row) => row.message_key) : []);
        return records.map((record) =>
          deletions.has(record) ? results[deletions.get(record)!]!.count === 1 : inserted.delete(record.key),
        );
      },
    };
  }

  async claimable(records: InboxRecord[]): Promise<boolean[]> {
    const found = await this.find(records.map(({ key }) => key));
    return records.map(({ key, marked }) =>
      marked ? found.get(key)?.markedBy === this.own.container : !found.has(key),
    );
  }

  find(keys: string[], idle = false): Promise<Map<string, Sighting>> {
    return this.look(keys, (query) => this.sql.read(idle ? 'upkeep' : 0, query));
  }

  confirm(keys: string[]): Promise<Map<string, Sighting>> {
    return this.look(keys, (query) => this.sql.readConfirmed(0, query));
  }

  private async look(keys: string[], read: (query: Statement) => Promise<unknown[]>): Promise<Map<string, Sighting>> {
    const { dialect, tables } = this.sql;
    const query = `select ${dialect.selectKey('message_key')} as message_key, digest, state, marked_by
      from ${tables.seen} left join ${tables.messages} using (message_key)`;
    type Row = {
      message_key: string;
      digest: number | null;
      state: Sighting['state'] | null;
      marked_by: string | null;
    };
    const found = new Map<string, Sighting>();
    for (const chunk of chunksOf(keys)) {
      for (const row of (await read(withKeys(query, chunk))) as Row[]) {
        const { state, marked_by: markedBy, digest } = row;
        found.set(row.message_key, {
          state: state ?? 'done',
          markedBy: markedBy ?? undefined,
          digest: digest ?? undefined,
        });
      }
    }
    return found;
  }

  async put(runner: Runner, messages: { record: InboxRecord; verdict: Verdict }[], now: number): Promise<boolean[]> {
    if (messages.length === 0) return [];
    const given = messages.map(({ record, verdict }) => ({ record, fate: this.fate(record, verdict, now) }));
    const sorted = byKey(given, ({ record }) => record.key);
    const results = await runner.run(
      sorted.map(({ record, fate }) =>
        record.marked ? this.update(record.key, fate) : this.insertSeen(record, NEVER),
      ),
    );
    const won = new Set(sorted.filter((_, at) => results[at]!.count === 1));
    const inserts = [...won].flatMap(({ record, fate }) => (record.marked ? [] : this.insertMessage(record, fate)));
    if (inserts.length > 0) await runner.run(inserts);
    return given.map((message) => won.has(message));
  }

  putNew({ record, dueAt }: LocalMessage, now: number): Writes {
    const fate = this.fate(record, { state: 'waiting', dueAt, counts: record.counts }, now);
    return [this.insertSeen(record, NEVER), this.insertMessage(record, fate)];
  }

  async mark(
    runner: Runner,
    due: { key: string; crashCount: number }[],
    now: number,
  ): Promise<Map<string, StoredMessage>> {
    if (due.length === 0) return new Map();
    const { container } = this.own;
    const sql = `update ${this.sql.tables.messages} set marked_by = ?
      where message_key = ? and due_at <= ? and crashes = ? and ${NOT_MARKED_ELSEWHERE}`;
    const results = await runner.run(
      byKey(due, ({ key }) => key).flatMap(({ key, crashCount }) => [
        { sql, values: [container, storedKey(key), now, crashCount, container, container] },
        { sql: `${selectMessages(this.sql)} where ${MARKED_HERE}`, values: [storedKey(key), container] },
      ]),
    );
    const rows = results.flatMap(({ rows }, at) => (at % 2 && results[at - 1]!.count === 1 ? rows : []));
    return new Map((rows as unknown as MessageRow[]).map((row) => [row.message_key, storedMessageOf(row)]));
  }

  async markDead(runner: Runner, key: string, reason: string, now: number): Promise<boolean> {
    const { container } = this.own;
    const sql = `update ${this.sql.tables.messages} set state = 'dead', stamp = ?, due_at = ${NEVER}, marked_by = null,
      reason = ?, cause = ? where message_key = ? and state = 'waiting' and ${NOT_MARKED_ELSEWHERE}`;
    const stored = storedReason(reason)!;
    const values = [nextStamp(now), stored, causeKeyOf(stored), storedKey(key), container, container];
    return (await runner.run([{ sql, values }]))[0]!.count === 1;
  }

  forget(key: string): Writes {
    return [withKeys(`delete from ${this.sql.tables.seen}`, [key], `and stamp < ${NEVER}`)];
  }

  async upcoming(limit: number, sources?: string[]): Promise<DueMessage[]> {
    const { consumer, container, audience = '-' } = this.own;
    type Row = Record<'source_id' | 'due_at' | 'crashes' | 'bytes', number> &
      Record<'message_key' | 'source', string> &
      Record<'message_id' | 'line' | 'rate_key' | 'process', string | null>;
    const rows = await this.sql.readInIndexOrder<Row>('upkeep', {
      sql: `select ${this.sql.dialect.selectKey('message_key')} as message_key, source_id, source, message_id, due_at,
        crashes, line, rate_key, process, length(body) as bytes from ${this.byDue} where consumer = ? and due_at < ${NEVER}
        and ${NOT_MARKED_ELSEWHERE} and coalesce(audience, ?) = ? ${sources ? `and source in (${marks(sources)})` : ''}
        order by due_at, stamp limit ?`,
      values: [consumer, container, container, audience, audience, ...(sources ?? []), limit],
    });
    return rows.map((row) => ({
      key: row.message_key,
      sourceId: row.source_id,
      source: row.source,
      id: row.message_id ?? undefined,
      dueAt: row.due_at,
      crashCount: row.crashes,
      line: row.line ?? undefined,
      process: row.process ?? undefined,
      bytes: row.bytes,
      waitsUnder: row.rate_key ?? undefined,
    }));
  }

  async countDue(now: number, limit: number): Promise<number> {
    const sql = `select due_at from ${this.byDue} where consumer = ? and due_at <= ? order by due_at limit ?`;
    return (await this.sql.readInIndexOrder('upkeep', { sql, values: [this.own.consumer, now, limit] })).length;
  }

  async schedule(afterMs: number, source?: string): Promise<void> {
    const sql = `update ${this.sql.tables.messages} set due_at = received_at + ?
      where consumer = ? and state = 'waiting' and due_at = ${NEVER} and rate_key is null
      ${source ? 'and source = ?' : ''}`;
    await this.sql.write(0, { sql, values: [afterMs, this.own.consumer, ...(source ? [source] : [])] });
  }

  /** Hops along the index from audience to audience, so that it reads no copy of a running container. */
  async leftCopies(): Promise<StoredMessage[]> {
    const { sql } = this;
    const { dialect, tables } = sql;
    const copies = `${tables.messages} ${dialect.useIndex('mdb_messages_by_audience')} where consumer = ? and state = 'waiting'`;
    for (let after = ''; ;) {
      const [next] = await sql.readInIndexOrder<{ audience: string; live: number | null }>('upkeep', {
        sql: `select audience, (select 1 from ${tables.containers} where id = audience) as live
          from ${copies} and audience > ? order by audience limit 1`,
        values: [this.own.consumer, after],
      });
      if (!next) return [];
      after = next.audience;
      if (next.live) continue;
      const rows = await sql.readInIndexOrder<{ message_key: string }>('upkeep', {
        sql: `select ${dialect.selectKey('message_key')} as message_key from ${copies} and audience = ?
          and due_at < ${NEVER} order by due_at limit ${COPIES_AT_ONCE}`,
        values: [this.own.consumer, after],
      });
      const keys = rows.map((row) => row.message_key);
      if (keys.length > 0) return loadMessages(sql, keys);
    }
  }

  adoptCopy(key: string, own: InboxRecord): Promise<boolean> {
    const { sql } = this;
    const { messages, seen, containers } = sql.tables;
    const left = `case when state = 'waiting' and audience not in (select id from ${containers}) then 1 else 0 end as is_left`;
    return sql.transact('upkeep', async (runner) => {
      const [row] = await lockMessages<{ message_key: string; is_left: number }>(sql, runner, [key], left);
      if (!row?.is_left) return true;
      const free = own.key === key || (await runner.run([this.insertSeen(own, NEVER)]))[0]!.count === 1;
      const rename = {
        sql: `update ${messages} set message_key = ?, audience = ? where message_key = ?`,
        values: [storedKey(own.key), this.own.audience ?? null, storedKey(key)],
      };
      if (!free) await runner.run(deleteMessages(sql, [key]));
      else await runner.run(own.key === key ? [rename] : [rename, withKeys(`delete from ${seen}`, [key])]);
      return free;
    });
  }

  private get byDue(): string {
    return `${this.sql.tables.messages} ${this.sql.dialect.useIndex('mdb_messages_by_due')}`;
  }

  private seenRow({ key, sourceId, digest, id, content }: InboxRecord, stamp: number): SeenRow {
    const row: SeenRow = [key, sourceId, stamp, digest ?? null, storedId(id)];
    if (this.own.keepsLineage) row.push(...lineageOf(id, content));
    return row;
  }

  private insertSeen(record: InboxRecord, stamp: number): Statement {
    const values: Value[] = this.seenRow(record, stamp);
    values[0] = storedKey(record.key);
    return { ...(values.length > 5 ? this.inserts.withLineage : this.inserts.plain), values };
  }

  /** The last statement but one deletes the message if it is marked here. */
  private finish({ key, counts }: InboxRecord, stamp: number): Statement[] {
    const { dialect, tables } = this.sql;
    const bytes = storedKey(key);
    const lock = { sql: `select stamp from ${tables.seen} where message_key = ? for update`, values: [bytes] };
    return [
      ...(dialect.forUpdate ? [lock] : []),
      { sql: `delete from ${tables.messages} where ${MARKED_HERE}`, values: [bytes, this.own.container] },
      {
        sql: `update ${tables.seen} set stamp = ?, attempts = ? where message_key = ? and stamp = ${NEVER}
          and not exists (select 1 from ${tables.messages} where message_key = ?)`,
        values: [stamp, counts.attempts, bytes, bytes],
      },
    ];
  }

  /** The columns that change while a message is stored. */
  private fate({ position, waitsUnder }: InboxRecord, verdict: Verdict, now: number): Record<string, Value> {
    const { state, dueAt, counts } = verdict;
    const reason = storedReason(verdict.reason);
    return {
      state,
      ...(!(waitsUnder && waitsUnder === verdict.waitsUnder) && { stamp: nextStamp(now) }),
      rate_key: verdict.waitsUnder ?? null,
      due_at: dueAt === null ? NEVER : Math.ceil(dueAt),
      marked_by: verdict.keepMark ? this.own.container : null,
      attempts: counts.attempts,
      deferrals: counts.deferrals,
      timeouts: counts.timeouts,
      crashes: counts.crashCount,
      line: position?.line ?? null,
      sequence: position?.sequence ?? null,
      cause: state === 'dead' ? causeKeyOf(reason ?? '') : null,
      reason,
      error: storedError(verdict.error),
    };
  }

  private update(key: string, fate: Record<string, Value>): Statement {
    const { sql, values } = assignments(fate);
    return {
      sql: `update ${this.sql.tables.messages} set ${sql} where ${MARKED_HERE}`,
      values: [...values, storedKey(key), this.own.container],
    };
  }

  private insertMessage(record: InboxRecord, fate: Record<string, Value>): Statement {
    const id = storedId(record.id);
    const insert = insertInto(this.sql.tables.messages, {
      ...fate,
      message_key: storedKey(record.key),
      consumer: this.own.consumer,
      received_at: record.counts.receivedAt,
      audience: this.own.audience ?? null,
      process: record.process ?? null,
      timer: record.timer ?? null,
      source_id: record.sourceId,
      source: record.source,
      destination: storedId(record.realDestination),
      message_id: id,
      id_key: id === null ? null : idKeyOf(id),
      envelope: envelopeOf(record.content),
      body: record.content.body,
    });
    return { ...insert, prepare: true };
  }
}
