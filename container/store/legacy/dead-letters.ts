import { read, write, type Database } from '../database';
import { groupByCause, hasCause, type DeadLetterGroup } from './dead-letter-causes';
import { contentOf } from './inbox';
import { beanIdOf, storable, shownId } from './keys';
import { placeholders } from './placeholders';

export interface DeadLetter {
  /** Names this dead letter to `show`, `replay` and `purge`. */
  key: string;
  bean: string;
  messageId: string | null;
  destination: string;
  reason: string;
  /** The stack of the last error and of its causes. */
  error: string | null;
  deliveryCount: number;
  firstReceivedAt: Date;
  diedAt: Date;
}

export interface DeadLetterDetail extends DeadLetter {
  headers: Record<string, string>;
  body: Buffer;
}

/** A dead letter must pass every part that is given. */
export interface DeadLetterFilter {
  bean?: string;
  /** A dead letter's key, or its message's id. */
  id?: string;
  /** Any of these keys or message ids. An empty list selects nothing. */
  ids?: readonly string[];
  /** Text that the reason contains, in the same letter case. */
  reason?: string;
  /** The `cause` of one of the groups. */
  cause?: string;
  /** It died at this time or later. */
  since?: Date;
  /** It died before this time. */
  until?: Date;
}

export interface DeadLetterQuery extends DeadLetterFilter {
  /** A key, or text that the message's id or the reason contains. */
  search?: string;
}

export interface Paging {
  limit?: number;
  offset?: number;
  newestFirst?: boolean;
}

/** The present state of a message that was once a dead letter. The reason is from after its replay. */
export interface Standing {
  key: string;
  state: 'done' | 'waiting' | 'dead';
  reason: string | null;
}

interface DeadRow {
  key: string;
  bean: string;
  message_id: string | null;
  source: string;
  destination: string | null;
  reason: string;
  error: string | null;
  attempts: number;
  received_at: number;
  stamp: number;
  envelope: string;
  body: Buffer | string | null;
}

interface Condition {
  sql: string;
  values: (string | number)[];
}

const COLUMNS = 'key, bean, message_id, source, destination, reason, error, attempts, received_at, stamp';

/** Well below every database's limit on the parameters of a statement. */
const KEYS_AT_ONCE = 400;

function joined(operator: 'and' | 'or', conditions: (Condition | false | undefined)[]): Condition {
  const given = conditions.filter((condition) => !!condition);
  return {
    sql: `(${given.map(({ sql }) => sql).join(` ${operator} `)})`,
    values: given.flatMap(({ values }) => values),
  };
}

/** Unlike LIKE, this has no wildcards, and minds the letter case on every database. */
function contains(column: string, text: string): Condition {
  return { sql: `length(replace(${column}, ?, '')) < length(${column})`, values: [storable(text, text.length)] };
}

function among(column: string, values: string[]): Condition {
  return { sql: values.length > 0 ? `${column} in (${placeholders(values)})` : '1 = 0', values };
}

function inChunks(keys: readonly string[]): string[][] {
  return Array.from({ length: Math.ceil(keys.length / KEYS_AT_ONCE) }, (_, index) =>
    keys.slice(index * KEYS_AT_ONCE, (index + 1) * KEYS_AT_ONCE),
  );
}

function narrowing({ id, reason, search, since, until }: DeadLetterQuery): (Condition | false | undefined)[] {
  return [
    id !== undefined && { sql: '? in (key, message_id)', values: [shownId(id)!] },
    !!reason && contains('reason', reason),
    !!search &&
      joined('or', [among('key', [shownId(search)!]), contains('message_id', search), contains('reason', search)]),
    since && { sql: 'stamp >= ?', values: [+since * 1000] },
    until && { sql: 'stamp < ?', values: [+until * 1000] },
  ];
}

/** Rows by their keys, tested again since one may have been replayed after its key was read. */
function byKey(query: DeadLetterQuery, keys: string[]): Condition[] {
  // With a plain test of the state, the planner may scan every dead letter instead of using the primary key.
  const dead = { sql: "coalesce(state, '') = 'dead'", values: [] };
  return inChunks(keys).map((chunk) => joined('and', [among('key', chunk), dead, ...narrowing(query)]));
}

/** One module's dead letters, those of beans that have left its descriptor included. */
export class DeadLetterStore {
  constructor(
    private readonly database: Database,
    private readonly module: string,
    private readonly beans: { id: string; name: string }[],
  ) {}

  async list(query: DeadLetterQuery, paging: Paging = {}): Promise<DeadLetter[]> {
    return (await this.page(COLUMNS, query, paging)).map((row) => this.summary(row));
  }

  async show(query: DeadLetterQuery): Promise<DeadLetterDetail | undefined> {
    const columns = `${COLUMNS}, envelope, ${this.database.dialect.selectBytes('body')} as body`;
    const [row] = await this.page(columns, query, { limit: 1 });
    if (!row) return undefined;
    const { headers, body } = contentOf(row);
    return { ...this.summary(row), headers, body };
  }

  async count(query: DeadLetterQuery): Promise<number> {
    const keys = await this.keysOf(query);
    return keys?.length ?? (await this.select<{ n: number }>('count(*) as n', [await this.matching(query)]))[0]!.n;
  }

  /** The largest first. */
  async groups(query: DeadLetterQuery): Promise<DeadLetterGroup[]> {
    const rows = await this.select<{ bean: string; reason: string; n: number; oldest: number; newest: number }>(
      'bean, reason, count(*) as n, min(stamp) as oldest, max(stamp) as newest',
      await this.conditions(query),
      'group by bean, reason',
    );
    return groupByCause(
      rows.map(({ bean, reason, n, oldest, newest }) => ({
        bean: this.nameOf(bean),
        reason,
        count: n,
        firstDiedAt: new Date(oldest / 1000),
        lastDiedAt: new Date(newest / 1000),
      })),
    );
  }

  /** The message starts afresh, with all its attempts and its whole `maxAge`. */
  async replay(query: DeadLetterQuery, now: number): Promise<number> {
    const statements = (await this.conditions(query)).map(({ sql, values }) => ({
      sql: `update mdb_inbox set state = 'waiting', due_at = ?, received_at = ?,
        attempts = 0, deferrals = 0, timeouts = 0, orphanings = 0 where ${sql}`,
      values: [now, now, ...values],
    }));
    if (statements.length === 0) return 0;
    return (await write(this.database, 0, statements)).reduce((sum, { count }) => sum + count, 0);
  }

  /** Resolves with the count, and the keys in arrival order that these dead letters were blocking. */
  async purge(query: DeadLetterQuery): Promise<{ count: number; unblocked: string[] }> {
    const conditions = await this.conditions(query);
    if (conditions.length === 0) return { count: 0, unblocked: [] };
    const results = await write(this.database, 0, [
      ...conditions.map(({ sql, values }) => ({
        sql: `select key from mdb_sequences where by_arrival = 1
          and (key, next) in (select sequence_key, sequence from mdb_inbox where ${sql})`,
        values,
      })),
      ...conditions.map(({ sql, values }) => ({ sql: `delete from mdb_inbox where ${sql}`, values })),
    ]);
    return {
      count: results.slice(conditions.length).reduce((sum, { count }) => sum + count, 0),
      unblocked: results.slice(0, conditions.length).flatMap(({ rows }) => rows.map(({ key }) => key as string)),
    };
  }

  standings(keys: string[]): Promise<Standing[]> {
    return this.select(
      "key, state, case when state = 'dead' or attempts + deferrals > 0 then reason end as reason",
      inChunks(keys).map((chunk) => joined('and', [among('key', chunk), among("coalesce(module, '')", [this.module])])),
    );
  }

  private async page(columns: string, query: DeadLetterQuery, paging: Paging): Promise<DeadRow[]> {
    const { limit = Number.MAX_SAFE_INTEGER, offset = 0, newestFirst } = paging;
    const order = newestFirst ? 'order by stamp desc, key desc' : 'order by stamp, key';
    const keys = await this.keysOf(query);
    if (!keys) return this.select(columns, [await this.matching(query)], `${order} limit ? offset ?`, [limit, offset]);
    if (newestFirst) keys.reverse();
    return this.select(columns, byKey(query, keys.slice(offset, offset + limit)), order);
  }

  /** One statement for each condition, and their rows in that order. */
  private async select<Row>(columns: string, where: Condition[], tail = '', more: number[] = []): Promise<Row[]> {
    const found: Row[][] = [];
    for (const { sql, values } of where) {
      const statement = { sql: `select ${columns} from mdb_inbox where ${sql} ${tail}`, values: [...values, ...more] };
      found.push(await read<Row>(this.database, 0, statement));
    }
    return found.flat();
  }

  /** Together these select the query's dead letters, each once. */
  private async conditions(query: DeadLetterQuery): Promise<Condition[]> {
    const keys = await this.keysOf(query);
    return keys ? byKey(query, keys) : [await this.matching(query)];
  }

  /** Oldest first, for a query that one statement cannot express: a list of any length, or a cause. */
  private async keysOf(query: DeadLetterQuery): Promise<string[] | undefined> {
    const { ids, cause } = query;
    if (ids === undefined && cause === undefined) return undefined;
    const wanted = ids && new Set(ids.map(shownId));
    const fragment = cause?.split('*').reduce((longest, part) => (part.length > longest.length ? part : longest));
    const rows = await this.select<Pick<DeadRow, 'key' | 'message_id' | 'reason'>>(
      `key, message_id${cause === undefined ? '' : ', reason'}`,
      [joined('and', [await this.matching(query), !!fragment && contains('reason', fragment)])],
      'order by stamp, key',
    );
    return rows
      .filter(({ key, message_id: id }) => !wanted || wanted.has(key) || wanted.has(id))
      .filter(({ reason }) => cause === undefined || hasCause(reason, cause))
      .map(({ key }) => key);
  }

  /** Naming the beans, found by hopping along the index, spares a scan of every finished message. */
  private async beanIds(name: string | undefined): Promise<string[]> {
    const id = this.beans.find((bean) => bean.name === name)?.id ?? name;
    const rows = await read<{ bean: string }>(
      this.database,
      0,
      this.database.dialect.distinct('mdb_inbox', 'bean', this.module),
    );
    return rows.map(({ bean }) => bean).filter((bean) => id === undefined || beanIdOf(bean) === id);
  }

  private async matching(query: DeadLetterQuery): Promise<Condition> {
    return joined('and', [
      { sql: "module = ? and state = 'dead'", values: [this.module] },
      among('bean', await this.beanIds(query.bean)),
      ...narrowing(query),
    ]);
  }

  private nameOf(bean: string): string {
    return this.beans.find(({ id }) => id === beanIdOf(bean))?.name ?? beanIdOf(bean);
  }

  private summary(row: DeadRow): DeadLetter {
    return {
      key: row.key,
      bean: this.nameOf(row.bean),
      messageId: row.message_id,
      destination: row.destination ?? row.source,
      reason: row.reason,
      error: row.error,
      deliveryCount: row.attempts,
      firstReceivedAt: new Date(row.received_at),
      diedAt: new Date(row.stamp / 1000),
    };
  }
}
