import { CONVERSATION_HEADER } from '../../transport/conversation';
import type { Inbox, Runner, Timers } from '../contract';
import type { Result, Statement, Value } from '../database';
import { digest, idKeyOf } from '../keys';
import type { NewTimer, SparedFiring, StoredTimer, TimerGroup, TimerKind, TimerName, TimerStep } from '../records';
import { searching } from './conditions';
import { deleteMessages, lockMessages, withKeys } from './message-rows';
import { chunksOf, KEYS_AT_ONCE, marks, rowsOf, type Sql } from './sql';
import { NEVER, storedKey } from './values';

export const TIMER_KINDS: Record<TimerKind, number> = { once: 0, repeating: 1, schedule: 2, fired: 3 };

interface TimerRow extends Pick<StoredTimer, 'consumer' | 'name' | 'rules' | 'info' | 'headers'> {
  timer_key: string;
  kind: number;
  due_at: number;
  next_rule: number;
  resume_at: number | null;
  firing: string | null;
}

const ONE = 'consumer = ? and timer_key = ?';
const IN_GROUP = 'consumer = ? and kind = ?';

const DIGEST_LENGTH = 32;

/** The keys of a process's timers begin with its id, so they are one range of an index. */
export function timerKeyOf({ name, schedule = false, process = '' }: Omit<TimerName, 'consumer'>): string {
  return process + digest([name, schedule]);
}

function rangeOf(process: string): [after: string, before: string] {
  return [process, `${process}z`];
}

function conversationIn(headers: string | null): string | undefined {
  return (JSON.parse(headers ?? '{}') as Record<string, string>)[CONVERSATION_HEADER];
}

/** What a timer with these headers is found by. */
export function conversationKeyOf(headers: string | null): number | null {
  const conversation = conversationIn(headers);
  return conversation === undefined ? null : idKeyOf(conversation);
}

function timerOf(row: TimerRow): StoredTimer {
  const { consumer, name, rules, info, headers } = row;
  const kind = (Object.keys(TIMER_KINDS) as TimerKind[])[row.kind]!;
  const process = row.timer_key.slice(0, -DIGEST_LENGTH) || undefined;
  const timing = { dueAt: row.due_at, nextRule: row.next_rule, resumeAt: row.resume_at };
  return { consumer, kind, name, process, rules, info, headers, ...timing };
}

export class TimerTable implements Timers {
  private readonly table: string;
  private readonly byDue: string;
  private readonly columns: string;
  /** A sub-select and not a join, so that no planner reads every message for it. */
  private readonly isFiring: string;

  constructor(
    private readonly sql: Sql,
    private readonly module: string,
    private readonly inboxOf: (consumer: number) => Inbox,
  ) {
    const { tables, dialect } = sql;
    this.table = tables.timers;
    this.byDue = `${tables.timers} as timer ${dialect.useIndex('mdb_timers_by_due')}`;
    this.columns = `consumer, timer_key, kind, name, due_at, rules, info, headers, next_rule, resume_at,
      ${dialect.selectKey('firing')} as firing`;
    this.isFiring = `coalesce((select state from ${tables.messages} where message_key = timer.firing), '-') = 'waiting'`;
  }

  async set(runner: Runner | undefined, timer: NewTimer, spared?: SparedFiring): Promise<void> {
    const { consumer, kind, name, dueAt, rules, info, headers, process } = timer;
    const key = timerKeyOf({ name, process, schedule: kind === 'schedule' });
    const changed = {
      kind: TIMER_KINDS[kind],
      due_at: dueAt,
      rules,
      info,
      headers,
      conversation_key: conversationKeyOf(headers),
      next_rule: 0,
      resume_at: null,
    };
    const upsert = this.upsert({ consumer, timer_key: key, name, ...changed }, changed);
    runner ??= this.sql.alone('upkeep');
    if (!spared) return void (await runner.run([upsert]));
    const earlier = this.findFirings(consumer, 'timer = ?', [key]);
    const results = await runner.run([upsert, ...this.dropFiring([consumer, key], spared), earlier]);
    await this.dropFound(runner, results.at(-1)!, spared);
  }

  async keep(runner: Runner, timer: NewTimer, isSame: (rules: string) => boolean): Promise<boolean> {
    const where = `where ${ONE} and kind = ${TIMER_KINDS.repeating}`;
    const values = [timer.consumer, timerKeyOf(timer)];
    const [row] = await rowsOf<{ rules: string }>(runner, { sql: `select rules from ${this.table} ${where}`, values });
    if (!row || !isSame(row.rules)) return false;
    const sql = `update ${this.table} set info = ? ${where} and rules = ?`;
    return (await runner.run([{ sql, values: [timer.info, ...values, row.rules] }]))[0]!.count === 1;
  }

  async cancel(runner: Runner | undefined, timer: TimerName, spared: SparedFiring): ReturnType<Timers['cancel']> {
    const { consumer } = timer;
    const values = [consumer, timerKeyOf(timer)];
    const { fired } = TIMER_KINDS;
    const empty = { consumer, timer_key: values[1]!, kind: fired, name: '', due_at: 0, next_rule: 0 };
    runner ??= this.sql.alone(0);
    const [, dropped, , pending, , earlier] = await runner.run([
      // Looking for a missing row would lock the gap around it on MySQL, and two timers set in that gap would deadlock.
      this.upsert(empty, { next_rule: 0 }),
      ...this.dropFiring(values, spared),
      { sql: `select due_at from ${this.table} where ${ONE} and kind <> ${fired} ${this.sql.dialect.latest}`, values },
      { sql: `delete from ${this.table} where ${ONE}`, values },
      this.findFirings(consumer, 'timer = ?', [values[1]!]),
    ]);
    const droppedEarlier = await this.dropFound(runner, earlier!, spared);
    const dueAt = pending!.rows[0]?.due_at as number | undefined;
    return { prevented: dropped!.count + droppedEarlier > 0 || dueAt !== undefined, dueAt };
  }

  async cancelAll(runner: Runner, consumer: number, process: string, spared: SparedFiring): Promise<number[]> {
    const from = `from ${this.table} where consumer = ? and timer_key > ? and timer_key < ?`;
    const values = [consumer, ...rangeOf(process)];
    const [timers, , firings] = await runner.run([
      { sql: `select due_at ${from} ${this.sql.dialect.forUpdate}`, values },
      { sql: `delete ${from}`, values },
      this.findFirings(consumer, 'timer > ? and timer < ?', rangeOf(process)),
    ]);
    await this.dropFound(runner, firings!, spared);
    return timers!.rows.map((row) => row.due_at as number);
  }

  async pending(runner: Runner, consumer: number, own = '', process?: string): Promise<StoredTimer[]> {
    const { once, repeating, fired } = TIMER_KINDS;
    const rows = await rowsOf<TimerRow>(runner, {
      sql: `select ${this.columns} from ${this.table} as timer where consumer = ?
        ${process ? 'and timer_key > ? and timer_key < ?' : ''} and (kind in (${once}, ${repeating})
        or (kind = ${fired} and timer.firing <> ? and ${this.isFiring})) order by due_at, name`,
      values: [consumer, ...(process ? rangeOf(process) : []), storedKey(own)],
    });
    return rows.map(timerOf);
  }

  async firstDue(groups: (TimerGroup & { after: number })[]): Promise<(number | null)[]> {
    const first = `select due_at from ${this.byDue} where ${IN_GROUP} and due_at > ? and not (${this.isFiring})
      order by due_at limit 1`;
    const times: (number | null)[] = [];
    for (const chunk of chunksOf(groups)) {
      const [row] = await this.sql.readInIndexOrder<Record<string, number | null>>('upkeep', {
        sql: `select ${chunk.map((_, at) => `(${first}) as due${at}`).join(', ')}`,
        values: chunk.flatMap(({ consumer, kind, after }) => [consumer, TIMER_KINDS[kind], after]),
      });
      times.push(...chunk.map((_, at) => row![`due${at}`]!));
    }
    return times;
  }

  fire(
    { consumer, kind, now, limit }: TimerGroup & { now: number; limit: number },
    step: (timer: StoredTimer) => TimerStep,
  ): Promise<{ moved: number; fired: number }> {
    const { dialect } = this.sql;
    return this.sql.transact(0, async (runner) => {
      const locked = await rowsOf<TimerRow>(runner, ...dialect.planHints.inIndexOrder, {
        sql: `select ${this.columns} from ${this.byDue} where ${IN_GROUP} and due_at <= ? and not (${this.isFiring})
          order by due_at limit ? ${dialect.skipLocked}`,
        values: [consumer, TIMER_KINDS[kind], now, limit],
      });
      const rows = await this.withoutFiring(runner, locked);
      if (rows.length === 0) return { moved: 0, fired: 0 };
      if (kind === 'fired') {
        await runner.run(
          rows.map((row) => ({ sql: `delete from ${this.table} where ${ONE}`, values: [consumer, row.timer_key] })),
        );
        return { moved: rows.length, fired: 0 };
      }
      const steps = rows.map((row) => step(timerOf(row)));
      const sql = `update ${this.table} set kind = ?, due_at = ?, next_rule = ?, firing = ?, resume_at = null where ${ONE}`;
      const nextKind = TIMER_KINDS[kind === 'once' ? 'fired' : kind];
      await runner.run(
        steps.map(({ dueAt, nextRule, firing }, at) => ({
          sql,
          values: [
            nextKind,
            dueAt,
            nextRule,
            firing ? storedKey(firing.record.key) : null,
            consumer,
            rows[at]!.timer_key,
          ],
        })),
      );
      const firings = steps.flatMap(({ firing }, at) => {
        if (!firing) return [];
        // The dead letters of a schedule outlast it, as those of a bean do.
        const record = { ...firing.record, timer: kind === 'schedule' ? undefined : rows[at]!.timer_key };
        return { record, verdict: { state: 'waiting' as const, dueAt: firing.dueAt, counts: record.counts } };
      });
      const won = await this.inboxOf(consumer).put(runner, firings, now);
      return { moved: rows.length, fired: won.filter(Boolean).length };
    });
  }

  async runNow(timer: TimerName, now: number): Promise<boolean> {
    const sql = `update ${this.table} set resume_at = coalesce(resume_at, due_at), due_at = ?
      where ${ONE} and kind <> ${TIMER_KINDS.fired}`;
    return (await this.sql.write(0, { sql, values: [now, timer.consumer, timerKeyOf(timer)] })) > 0;
  }

  async list(groups: TimerGroup[], limit: number, search?: string): Promise<StoredTimer[]> {
    // The headers have the key of its process, and its conversation.
    const found = searching(['name', 'headers'], search);
    const statements = groups.map(({ consumer, kind }) => ({
      sql: `select ${this.columns} from ${this.byDue} where ${IN_GROUP} ${kind === 'fired' ? `and ${this.isFiring}` : ''}
        ${found.sql} order by due_at limit ?`,
      values: [consumer, TIMER_KINDS[kind], ...found.values, limit],
    }));
    return (await this.sql.readEach<TimerRow>(0, statements)).flat().map(timerOf);
  }

  async ofConversation(conversation: string, limit: number): Promise<StoredTimer[]> {
    const { dialect, tables } = this.sql;
    const rows = await this.sql.read<TimerRow>(0, {
      sql: `select ${this.columns} from ${this.table} as timer ${dialect.useIndex('mdb_timers_by_conversation')}
        where conversation_key = ? and kind <> ${TIMER_KINDS.fired}
        and (select module from ${tables.consumers} where id = timer.consumer) = ? limit ?`,
      values: [idKeyOf(conversation), this.module, limit],
    });
    return rows.filter(({ headers }) => conversationIn(headers) === conversation).map(timerOf);
  }

  async schedules(): Promise<StoredTimer[]> {
    const consumers = await this.sql.read<{ id: number }>('upkeep', {
      sql: `select id from ${this.sql.tables.consumers} where module = ? and method <> ?`,
      values: [this.module, ''],
    });
    if (consumers.length === 0) return [];
    const rows = await this.sql.read<TimerRow>('upkeep', {
      sql: `select ${this.columns} from ${this.byDue} where consumer in (${marks(consumers)}) and kind = ${TIMER_KINDS.schedule}`,
      values: consumers.map(({ id }) => id),
    });
    return rows.map(timerOf);
  }

  async reassign(from: number, to: number): Promise<number> {
    for (let moved = 0; ;) {
      const keys = await this.someSetBy(from);
      if (keys.length === 0) return moved;
      const taken = await this.sql.read<{ timer_key: string }>('upkeep', {
        sql: `select timer_key from ${this.table} where consumer = ? and timer_key in (${marks(keys)})`,
        values: [to, ...keys],
      });
      const dropped = new Set(taken.map((row) => row.timer_key));
      const move = (key: string): Statement =>
        dropped.has(key)
          ? { sql: `delete from ${this.table} where ${ONE}`, values: [from, key] }
          : { sql: `update ${this.table} set consumer = ? where ${ONE}`, values: [to, from, key] };
      await this.sql.write('upkeep', ...keys.map(move));
      moved += keys.length - dropped.size;
    }
  }

  async dropAll(consumer: number): Promise<number> {
    for (let count = 0; ;) {
      const keys = await this.someSetBy(consumer);
      if (keys.length === 0) return count;
      const sql = `delete from ${this.table} where consumer = ? and timer_key in (${marks(keys)})`;
      count += await this.sql.write('upkeep', { sql, values: [consumer, ...keys] });
    }
  }

  private async someSetBy(consumer: number): Promise<string[]> {
    const rows = await this.sql.read<{ timer_key: string }>('upkeep', {
      sql: `select timer_key from ${this.table} where consumer = ? and kind <> ${TIMER_KINDS.schedule} limit ${KEYS_AT_ONCE}`,
      values: [consumer],
    });
    return rows.map((row) => row.timer_key);
  }

  private upsert(row: Record<string, Value>, changed: Record<string, Value>): Statement {
    return this.sql.upsert(this.table, 'consumer, timer_key', row, changed);
  }

  /** A locking read may miss a firing that another container has only just made. */
  private async withoutFiring(runner: Runner, rows: TimerRow[]): Promise<TimerRow[]> {
    const firings = rows.flatMap(({ firing }) => firing ?? []);
    if (firings.length === 0) return rows;
    const query = `select ${this.sql.dialect.selectKey('message_key')} as message_key, state from ${this.sql.tables.messages}`;
    const stored = await rowsOf<{ message_key: string; state: string }>(runner, withKeys(query, firings));
    const running = new Set(stored.filter(({ state }) => state === 'waiting').map((row) => row.message_key));
    return rows.filter(({ firing }) => !running.has(firing!));
  }

  /** A timer knows only its latest firing. Earlier ones may be dead letters, or have been replayed. */
  private findFirings(consumer: number, condition: string, values: Value[]): Statement {
    const { tables, dialect } = this.sql;
    // With a plain test of `consumer`, PostgreSQL may prefer an index that reads all of its messages.
    return {
      sql: `select ${dialect.selectKey('message_key')} as message_key from ${tables.messages}
        ${dialect.useIndex('mdb_messages_by_timer')} where ${condition} and consumer + 0 = ?`,
      values: [...values, consumer],
    };
  }

  private async dropFound(runner: Runner, found: Result, { own, started }: SparedFiring): Promise<number> {
    let count = 0;
    for (const chunk of chunksOf(found.rows.map((row) => row.message_key as string).filter((key) => key !== own))) {
      type Row = { message_key: string; marked_by: string | null };
      const locked = await lockMessages<Row>(this.sql, runner, chunk, 'marked_by');
      const keys = locked.filter((row) => !started || row.marked_by === null).map((row) => row.message_key);
      if (keys.length > 0) await runner.run(deleteMessages(this.sql, keys));
      count += keys.length;
    }
    return count;
  }

  /**
   * Takes a timer's unfinished firing out of the inbox, so that it cannot commit. It is looked for in `mdb_seen`, which
   * keeps a finished one too, since looking for a missing message would lock a gap of that small table on MySQL.
   */
  private dropFiring(timer: Value[], { own = '', started }: SparedFiring): Statement[] {
    const { tables, dialect } = this.sql;
    const firing = `(select firing from ${this.table} where ${ONE} and firing <> ?)`;
    const unfinished = `message_key = ${firing} and stamp = ${NEVER}`;
    const values = [...timer, storedKey(own)];
    return [
      {
        sql: `delete from ${tables.messages} where message_key = (select message_key from ${tables.seen} where ${unfinished}
          ${dialect.forUpdate}) and state = 'waiting' ${started ? 'and marked_by is null' : ''}`,
        values,
      },
      {
        sql: `delete from ${tables.seen} where ${unfinished}
          and not exists (select 1 from ${tables.messages} as message where message.message_key = mdb_seen.message_key)`,
        values,
      },
    ];
  }
}
