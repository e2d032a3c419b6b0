import { read, type Database, type Result, type Statement } from '../database';
import { digest } from './keys';
import { readInIndexOrder } from './plans';
import { placeholders } from './placeholders';

/** The column `kind`. A timer that does not repeat is `fired` from when it enters the inbox until it has left it. */
export const TIMER_KINDS = { once: 0, repeating: 1, schedule: 2, fired: 3 } as const;

export type TimerKind = keyof typeof TIMER_KINDS;

/** The timers of one kind that call one method. `bean` is the method's id in the inbox. */
export interface TimerGroup {
  bean: string;
  kind: TimerKind;
}

export interface TimerRow {
  key: string;
  name: string;
  due_at: number;
  /** JSON: when it repeats. */
  rules: string | null;
  /** JSON. */
  info: string | null;
  /** JSON: the headers of its firings. */
  headers: string | null;
  /** The first rule that has still to run at `due_at`. */
  next_rule: number;
  /** Set while `due_at` is an operator's extra run: the time that was due before. */
  resume_at: number | null;
  /** The inbox key of its latest firing. */
  firing: string | null;
}

export type NewTimer = TimerGroup & Pick<TimerRow, 'name' | 'due_at' | 'rules' | 'info' | 'headers'>;

export interface Cancelled {
  /** Something that would have taken effect now will not. */
  prevented: boolean;
  dueAt: number | undefined;
}

const TIMER_COLUMNS = 'key, name, due_at, rules, info, headers, next_rule, resume_at, firing';

/** A sub-select and not a join, so that no planner reads the whole inbox for it. */
const IS_FIRING = "coalesce((select state from mdb_inbox where key = timer.firing), '') = 'waiting'";

const IN_GROUP = 'module = ? and bean = ? and kind = ?';

const SET = `insert into mdb_timers (key, module, schedule_of, bean, kind, name, due_at, rules, info, headers, next_rule)
  values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)
  on conflict (key) do update set kind = excluded.kind, due_at = excluded.due_at, rules = excluded.rules,
    info = excluded.info, headers = excluded.headers, next_rule = 0, resume_at = null`;

/**
 * Locks a timer's row, and inserts an empty one if there is none. Looking for a missing row would lock the gap around it
 * on MySQL, and two transactions that then set timers in that gap would deadlock.
 */
const LOCK = `insert into mdb_timers (key, module, bean, kind, name, due_at, next_rule)
  values (?, ?, '', ${TIMER_KINDS.fired}, '', 0, 0) on conflict (key) do update set next_rule = 0`;

const DROP_FIRING = `delete from mdb_inbox where key = (select firing from mdb_timers where key = ?)
  and key <> ? and coalesce(state, '') = 'waiting'`;

/**
 * One module's rows of `mdb_timers`. A timer that comes due is copied to the inbox, where it is a message like any
 * other. Every change locks the timer's row first, so a cancel finds a firing either in one table or in the other.
 */
export class TimerStore {
  constructor(
    private readonly database: Database,
    private readonly module: string,
  ) {}

  keyOf(bean: string, name: string, isSchedule = false): string {
    return digest([this.module, bean, name, isSchedule]);
  }

  set({ bean, kind, name, due_at, rules, info, headers }: NewTimer): Statement {
    const key = this.keyOf(bean, name, kind === 'schedule');
    const scheduleOf = kind === 'schedule' ? this.module : null;
    const values = [key, this.module, scheduleOf, bean, TIMER_KINDS[kind], name, due_at, rules, info, headers];
    return { sql: SET, values, prepare: true };
  }

  /**
   * Takes a timer's unfinished firing out of the inbox, so that it cannot commit. `own` is the firing that asks, which
   * stays. One that has started outside any transaction cannot be undone, so it stays too.
   */
  dropFiring(key: string, transacted: boolean, own = ''): Statement {
    return { sql: transacted ? DROP_FIRING : `${DROP_FIRING} and owner is null`, values: [key, own] };
  }

  cancel(key: string, transacted: boolean, own?: string): Statement[] {
    return [
      { sql: LOCK, values: [key, this.module] },
      this.dropFiring(key, transacted, own),
      // A locking read, since under MySQL's REPEATABLE READ a plain one would miss a timer that was set a moment ago.
      {
        sql: `select due_at from mdb_timers where key = ? and kind <> ${TIMER_KINDS.fired} ${this.database.dialect.skipLocked}`,
        values: [key],
      },
      this.remove([key]),
    ];
  }

  static cancelled([, dropped, pending]: Result[]): Cancelled {
    const dueAt = pending!.rows[0]?.due_at as number | undefined;
    return { prevented: dropped!.count > 0 || dueAt !== undefined, dueAt };
  }

  /** The timers that a bean has set and that have still to take effect. `own` is the firing that asks. */
  pending(bean: string, own = ''): Statement {
    const { once, repeating, fired } = TIMER_KINDS;
    return {
      sql: `select name, info, due_at from mdb_timers as timer where module = ? and bean = ?
        and (kind in (${once}, ${repeating}) or (kind = ${fired} and firing <> ? and ${IS_FIRING})) order by due_at, name`,
      values: [this.module, bean, own],
    };
  }

  /** For each group, when its first timer beyond `after` is due. Those whose last firing is unfinished do not count. */
  async firstDue(groups: (TimerGroup & { after: number })[]): Promise<(number | null)[]> {
    const first = `select due_at from mdb_timers as timer where ${IN_GROUP} and due_at > ? and not ${IS_FIRING}
      order by due_at limit 1`;
    const [row] = await readInIndexOrder<Record<string, number | null>>(this.database, 'upkeep', {
      sql: `select ${groups.map((_, index) => `(${first}) as due${index}`).join(', ')}`,
      values: groups.flatMap((group) => [...this.groupValues(group), group.after]),
    });
    return groups.map((_, index) => row![`due${index}`]!);
  }

  /** How many firings and calls are ready in the inbox, counting no further than `limit`. */
  async ready(bean: string, now: number, limit: number): Promise<number> {
    const sql = 'select due_at from mdb_inbox where module = ? and bean = ? and due_at <= ? order by due_at limit ?';
    return (await readInIndexOrder(this.database, 'upkeep', { sql, values: [this.module, bean, now, limit] })).length;
  }

  /** The last statement's rows are due timers, locked. It passes over those that another transaction is changing. */
  lockDue(group: TimerGroup, now: number, limit: number): Statement[] {
    const { planHints, skipLocked } = this.database.dialect;
    const sql = `select ${TIMER_COLUMNS} from mdb_timers as timer where ${IN_GROUP} and due_at <= ? and not ${IS_FIRING}
      order by due_at limit ? ${skipLocked}`;
    return [...planHints.inIndexOrder, { sql, values: [...this.groupValues(group), now, limit] }];
  }

  /** Which of these firings are unfinished. A locking read may miss one that another container has only just made. */
  unfinished(firings: string[]): Statement {
    const sql = `select key from mdb_inbox where key in (${placeholders(firings)}) and coalesce(state, '') = 'waiting'`;
    return { sql, values: firings };
  }

  advance(key: string, kind: TimerKind, dueAt: number, nextRule: number, firing: string | null): Statement {
    const sql = 'update mdb_timers set kind = ?, due_at = ?, next_rule = ?, firing = ?, resume_at = null where key = ?';
    return { sql, values: [TIMER_KINDS[kind], dueAt, nextRule, firing, key] };
  }

  remove(keys: string[]): Statement {
    return { sql: `delete from mdb_timers where key in (${placeholders(keys)})`, values: keys };
  }

  /** Makes a timer due now. One that repeats then goes on from the time that it had. */
  runNow(key: string, now: number): Statement {
    const sql = `update mdb_timers set resume_at = coalesce(resume_at, due_at), due_at = ?
      where key = ? and kind <> ${TIMER_KINDS.fired}`;
    return { sql, values: [now, key] };
  }

  /** The groups that have timers, found by hopping along the index. */
  async groups(): Promise<TimerGroup[]> {
    const groups: TimerGroup[] = [];
    const sql =
      'select bean, kind from mdb_timers where module = ? and (bean, kind) > (?, ?) order by bean, kind limit 1';
    for (let after = { bean: '', kind: -1 }; ;) {
      const values = [this.module, after.bean, after.kind];
      const [next] = await readInIndexOrder<typeof after>(this.database, 'upkeep', { sql, values });
      if (!next) return groups;
      groups.push({ bean: next.bean, kind: (Object.keys(TIMER_KINDS) as TimerKind[])[next.kind]! });
      after = next;
    }
  }

  /** Soonest first. */
  list(group: TimerGroup, limit: number): Promise<TimerRow[]> {
    const sql = `select ${TIMER_COLUMNS} from mdb_timers as timer where ${IN_GROUP}
      ${group.kind === 'fired' ? `and ${IS_FIRING}` : ''} order by due_at limit ?`;
    return readInIndexOrder(this.database, 'upkeep', { sql, values: [...this.groupValues(group), limit] });
  }

  schedules(): Promise<(TimerRow & { bean: string })[]> {
    return read(this.database, 'upkeep', {
      sql: `select ${TIMER_COLUMNS}, bean from mdb_timers where schedule_of = ?`,
      values: [this.module],
    });
  }

  private groupValues({ bean, kind }: TimerGroup): (string | number)[] {
    return [this.module, bean, TIMER_KINDS[kind]];
  }
}
