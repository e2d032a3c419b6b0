import { read, write, type Database, type Lane, type Result, type Statement } from '../database';
import type { Envelope } from '../../transport/contract';
import { bytesOf } from '../dialect';
import { lineageOf } from './history';
import {
  keyForDestination,
  MAX_ERROR_LENGTH,
  MAX_REASON_LENGTH,
  nextStamp,
  shownId,
  storable,
  type BeanKey,
} from './keys';
import { readInIndexOrder } from './plans';
import { placeholders } from './placeholders';

/** A message's bytes, and what must survive with them. */
export interface Content extends Envelope {
  brokerId?: string | undefined;
  defect?: string | undefined;
}

export interface AttemptCounts {
  /** Failed attempts. */
  attempts: number;
  deferrals: number;
  timeouts: number;
  /** How often in a row its mark was left behind by a container that died. */
  crashCount: number;
  receivedAt: number;
}

/** A message's place in its ordering key's line. */
export interface SequencePosition {
  key: string;
  /** Unknown until assigned, where the order is that of arrival. */
  sequence: number | undefined;
}

/** What the inbox knows of a message. */
export interface InboxRecord {
  key: string;
  source: string;
  /** Where it was sent, if `source` is a wildcard. */
  realDestination?: string | undefined;
  id: string | undefined;
  content: Content;
  counts: AttemptCounts;
  position: SequencePosition | undefined;
  /** It has a `waiting` row that carries this container's mark. */
  marked: boolean;
}

export interface Verdict {
  state: 'waiting' | 'dead';
  /** Null for a message that waits for something other than time. */
  dueAt: number | null;
  counts: AttemptCounts;
  reason?: string;
  error?: string;
  keepMark?: boolean;
}

export interface DueRow {
  key: string;
  source: string;
  message_id: string | null;
  due_at: number;
  orphanings: number;
  sequence_key: string | null;
  bytes: number | null;
}

interface RowState {
  key: string;
  state: string;
  owner: string | null;
  destination: string | null;
}

interface StoredRow {
  envelope: string;
  body: Buffer | string | null;
  received_at: number;
  attempts: number;
  deferrals: number;
  timeouts: number;
  orphanings: number;
  sequence: number | null;
}

const MAX_KEYS = 5000;

// With a plain `owner = ?`, the planner may prefer the index on `owner`, which can look empty, to the primary key.
const MARKED_HERE = "key = ? and coalesce(owner, '') = ?";

const CLAIM = `insert into mdb_inbox (key, module, bean, state, source, stamp, message_id)
  values (?, ?, ?, 'done', ?, ?, ?) on conflict do nothing`;

/** Most messages need none of these. */
const DETAIL_COLUMNS = ['caused_by', 'conversation', 'conversation_key', 'destination'];
const NO_LINEAGE = [null, null, null];
const NO_DETAILS = [...NO_LINEAGE, null];

const CLAIM_WITH_DETAILS = `insert into mdb_inbox (key, module, bean, state, source, stamp, message_id, ${DETAIL_COLUMNS.join(', ')})
  values (?, ?, ?, 'done', ?, ?, ?, ?, ?, ?, ?) on conflict do nothing`;

const CLAIM_MARKED = `update mdb_inbox set state = 'done', stamp = ?, envelope = null, body = null, due_at = null,
  owner = null, reason = null, error = null, sequence_key = null, sequence = null where ${MARKED_HERE}`;

const VERDICT_COLUMNS = `state, stamp, due_at, owner, attempts, deferrals, timeouts, orphanings, reason, error,
  sequence_key, sequence`;

const STORE = `insert into mdb_inbox (${VERDICT_COLUMNS}, key, module, bean, source, message_id, envelope, body, received_at,
  audience, ${DETAIL_COLUMNS.join(', ')})
  values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) on conflict do nothing`;

const STORE_MARKED = `update mdb_inbox set ${VERDICT_COLUMNS.replace(/\w+/g, '$& = ?')} where ${MARKED_HERE}`;

// `coalesce` keeps the planner off the index of due rows, for the same reason.
const MARK = `update mdb_inbox set owner = ?
  where key = ? and coalesce(due_at <= ?, false) and orphanings = ? and coalesce(owner, ?) = ?`;

const MARKED_COLUMNS = 'envelope, received_at, attempts, deferrals, timeouts, orphanings, sequence';

/** Whether the row is that of a message with the same id from another destination. */
export function isFromOtherDestination(row: RowState | undefined, { realDestination }: InboxRecord): boolean {
  return realDestination !== undefined && Boolean(row?.destination) && row!.destination !== shownId(realDestination);
}

export function contentOf({ envelope, body }: Pick<StoredRow, 'envelope' | 'body'>): Content {
  return { ...(JSON.parse(envelope) as Omit<Content, 'body'>), body: bytesOf(body) };
}

/**
 * One bean's rows of `mdb_inbox`. Every change is a compare-and-set. A new row must not exist yet. A stored row must be
 * `waiting` and marked by this container, which means that its `owner` is this container's id. A change that matches no
 * row has found a duplicate.
 */
export class Inbox {
  constructor(
    private readonly database: Database,
    readonly owner: BeanKey,
    private readonly containerId: string,
    private readonly keepsLineage = true,
    /** With `scope: instance`, whose copies these are. */
    readonly audience: string | null = null,
  ) {}

  /** Statements that make these messages `done`, and a reading of their results: which of them this call won. */
  claim(records: InboxRecord[], now: number): { statements: Statement[]; won(results: Result[]): boolean[] } {
    const { module, bean } = this.owner;
    if (records.length === 1 || records.some(({ marked }) => marked)) {
      const statements = records.map((record) => this.claimOne(record, now));
      return { statements, won: (results) => records.map((_, index) => results[index]!.count === 1) };
    }
    // In one order everywhere, so that two containers claiming the same messages cannot deadlock.
    const allDetails = records.map((record) => this.details(record));
    const plain = allDetails.every((details) => details === undefined);
    const rows = records
      .map(({ key, source, id }, index) => {
        const details = plain ? [] : (allDetails[index] ?? NO_DETAILS);
        return [key, source, nextStamp(now), shownId(id), ...details] as const;
      })
      .sort(([a], [b]) => (a < b ? -1 : 1));
    const shared = { module, bean, state: 'done' };
    const columns = ['key', 'source', 'stamp', 'message_id', ...(plain ? [] : DETAIL_COLUMNS)];
    return {
      statements: [this.database.dialect.insertAbsent({ table: 'mdb_inbox', shared, columns, rows })],
      won([result]) {
        const inserted = new Set(result!.rows.map(({ key }) => key));
        return records.map(({ key }) => inserted.delete(key));
      },
    };
  }

  /** Whether a claim would win now, without taking a lock. */
  async claimable(records: InboxRecord[]): Promise<boolean[]> {
    const rows = await this.find(records.map(({ key }) => key));
    return records.map(({ key, marked }) => (marked ? rows.get(key)?.owner === this.containerId : !rows.has(key)));
  }

  async find(keys: string[], lane: Lane = 0): Promise<Map<string, RowState>> {
    if (keys.length === 0) return new Map();
    const rows = await read<RowState>(this.database, lane, {
      sql: `select key, state, owner, destination from mdb_inbox where key in (${placeholders(keys)})`,
      values: keys,
    });
    return new Map(rows.map((row) => [row.key, row]));
  }

  /** If the inbox has a message under one of its `aliases`, makes that its key, so that it is seen as a duplicate. */
  async recognise(messages: { key: string; aliases: string[] | undefined }[]): Promise<void> {
    const keys = messages.flatMap(({ aliases = [] }) => aliases);
    const found = new Set<string>();
    for (let at = 0; at < keys.length; at += MAX_KEYS)
      for (const key of (await this.find(keys.slice(at, at + MAX_KEYS))).keys()) found.add(key);
    for (const message of messages) {
      message.key = message.aliases?.find((key) => found.has(key)) ?? message.key;
      message.aliases = undefined;
    }
  }

  /**
   * Under a wildcard, an id's first message has the key that every release gives it, and one from another destination
   * gets a key of its own. A row that names no destination is an earlier release's, and stands for them all.
   */
  async separate(records: InboxRecord[]): Promise<void> {
    const ownKey = ({ key, realDestination }: InboxRecord): string => keyForDestination(key, realDestination!);
    const rows = await this.find(records.flatMap((record) => [record.key, ownKey(record)]));
    for (const record of records) {
      if (rows.has(ownKey(record)) || isFromOtherDestination(rows.get(record.key), record)) record.key = ownKey(record);
    }
  }

  /**
   * Changes one row unless this is a duplicate. The insert waits for any transaction that holds the key, so it also
   * settles a commit in doubt.
   */
  store(record: InboxRecord, verdict: Verdict, now: number): Statement {
    const { counts, reason, error } = verdict;
    const values = [
      verdict.state,
      nextStamp(now),
      verdict.dueAt === null ? null : Math.ceil(verdict.dueAt),
      verdict.keepMark ? this.containerId : null,
      counts.attempts,
      counts.deferrals,
      counts.timeouts,
      counts.crashCount,
      reason === undefined ? null : storable(reason, MAX_REASON_LENGTH),
      error === undefined ? null : storable(error, MAX_ERROR_LENGTH),
      record.position?.key ?? null,
      record.position?.sequence ?? null,
      record.key,
    ];
    if (record.marked) return { sql: STORE_MARKED, values: [...values, this.containerId] };
    const { destination, headers, binary, body, brokerId, defect } = record.content;
    // JSON escapes whatever a text column would refuse.
    const envelope = JSON.stringify({ destination, headers, binary, brokerId, defect });
    const { module, bean } = this.owner;
    const rest = [module, bean, record.source, shownId(record.id), envelope, body, counts.receivedAt, this.audience];
    return { sql: STORE, values: [...values, ...rest, ...(this.details(record) ?? NO_DETAILS)], prepare: true };
  }

  /** Makes a dead letter of a waiting message that could not even be marked. */
  markDead(key: string, reason: string, now: number): Statement {
    const sql = `update mdb_inbox set state = 'dead', stamp = ?, due_at = null, owner = null, reason = ?
      where key = ? and state = 'waiting' and coalesce(owner, ?) = ?`;
    const { containerId: id } = this;
    return { sql, values: [nextStamp(now), storable(reason, MAX_REASON_LENGTH), key, id, id] };
  }

  forgetDone(key: string): Statement {
    return { sql: "delete from mdb_inbox where key = ? and state = 'done'", values: [key] };
  }

  /** Marks a stored message as started here, if it is still due and as it was when it was found. */
  mark(key: string, crashCount: number, now: number): Statement {
    const { containerId: id } = this;
    const { returning, selectBytes } = this.database.dialect;
    return returning(
      { sql: MARK, values: [id, key, now, crashCount, id, id] },
      `${MARKED_COLUMNS}, ${selectBytes('body')} as body`,
      { sql: 'mdb_inbox where key = ?', values: [key] },
    );
  }

  static marked({ rows: [found] }: Result): { content: Content; counts: AttemptCounts; sequence: number | undefined } {
    const row = found as unknown as StoredRow;
    const { attempts, deferrals, timeouts, orphanings: crashCount, received_at: receivedAt } = row;
    const counts = { attempts, deferrals, timeouts, crashCount, receivedAt };
    return { content: contentOf(row), counts, sequence: row.sequence ?? undefined };
  }

  /** The rows that come due soonest and that no other container has started. */
  upcoming(limit: number, sources?: string[]): Promise<DueRow[]> {
    const audience = this.audience ?? '';
    const fromSources = sources ? `and source in (${placeholders(sources)})` : '';
    return readInIndexOrder(this.database, 'upkeep', {
      sql: `select key, source, message_id, due_at, orphanings, sequence_key, length(body) as bytes from mdb_inbox
        where module = ? and bean = ? and due_at is not null and coalesce(owner, ?) = ? ${fromSources}
        and coalesce(audience, ?) = ?
        order by due_at, stamp limit ?`,
      values: [
        this.owner.module,
        this.owner.bean,
        this.containerId,
        this.containerId,
        ...(sources ?? []),
        audience,
        audience,
        limit,
      ],
    });
  }

  /** Gives a time to the messages that were waiting without one: all, or those from one destination. */
  async schedule(afterMs: number, source?: string): Promise<void> {
    const sql = `update mdb_inbox set due_at = received_at + ?
      where module = ? and bean = ? and state = 'waiting' and due_at is null ${source ? 'and source = ?' : ''}`;
    await write(this.database, 0, [
      { sql, values: [afterMs, this.owner.module, this.owner.bean, ...(source ? [source] : [])] },
    ]);
  }

  private claimOne(record: InboxRecord, now: number): Statement {
    const { key, source, id, marked } = record;
    if (marked) return { sql: CLAIM_MARKED, values: [nextStamp(now), key, this.containerId] };
    const values = [key, this.owner.module, this.owner.bean, source, nextStamp(now), shownId(id)];
    const details = this.details(record);
    return details
      ? { sql: CLAIM_WITH_DETAILS, values: [...values, ...details], prepare: true }
      : { sql: CLAIM, values, prepare: true };
  }

  private details({ id, content, realDestination }: InboxRecord): (string | null)[] | undefined {
    const lineage = this.keepsLineage ? lineageOf(this.owner.module, id, content) : undefined;
    if (realDestination === undefined) return lineage && [...lineage, null];
    return [...(lineage ?? NO_LINEAGE), shownId(realDestination)];
  }
}

export interface LastProcessed {
  messageId: string | undefined;
  destination: string;
  at: Date;
}

/** The newest `done` row is the record of it: written in the bean's transaction, and shared with no other delivery. */
export async function lastProcessed(
  database: Database,
  owner: BeanKey,
  sources: string[],
): Promise<LastProcessed | undefined> {
  const sql = `select message_id, source, stamp from mdb_inbox
    where module = ? and bean = ? and state = 'done' and source = ? order by stamp desc limit 1`;
  const newest = sources.map((source) =>
    read<{ message_id: string | null; source: string; stamp: number }>(database, 'upkeep', {
      sql,
      values: [owner.module, owner.bean, source],
    }),
  );
  const [row] = (await Promise.all(newest)).flat().sort((a, b) => b.stamp - a.stamp);
  return row && { messageId: row.message_id ?? undefined, destination: row.source, at: new Date(row.stamp / 1000) };
}

/** How many messages wait, and how many are dead, for one bean. */
export async function countUnfinished(database: Database, owner: BeanKey): Promise<{ waiting: number; dead: number }> {
  const count = (state: string): string =>
    `(select count(*) from mdb_inbox where module = ? and bean = ? and state = '${state}') as ${state}`;
  const [counts] = await read<{ waiting: number; dead: number }>(database, 'upkeep', {
    sql: `select ${count('waiting')}, ${count('dead')}`,
    values: [owner.module, owner.bean, owner.module, owner.bean],
  });
  return counts!;
}
