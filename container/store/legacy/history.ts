import { randomBytes } from 'node:crypto';
import { CAUSE_HEADER, conversationOf, referenceTo } from '../../transport/conversation';
import type { Envelope } from '../../transport/contract';
import { read, type Database, type Statement } from '../database';
import { bytesOf } from '../dialect';
import { digest, keyPrefixOf, MAX_ERROR_LENGTH, MAX_REASON_LENGTH, nextStamp, shownId, storable } from './keys';
import { placeholders } from './placeholders';

/** An attempt or a send, as `history: full` keeps it. */
export interface HistoryEvent {
  /** Null for a send that no bean made. */
  bean: string | null;
  /** Undefined for a send. */
  inboxKey: string | undefined;
  id: string | undefined;
  content: Envelope;
  outcome: string;
  deliveryCount: number;
  states: readonly string[];
  reason?: string | undefined;
  error?: string | undefined;
}

interface CommonRow {
  key: string;
  bean: string | null;
  message_id: string | null;
  conversation: string | null;
  caused_by: string | null;
  source: string;
  stamp: number;
  reason: string | null;
}

/** What became of one message at one bean. */
export interface OutcomeRow extends CommonRow {
  state: 'done' | 'waiting' | 'dead';
  attempts: number | null;
  deferrals: number | null;
  sequence: number | null;
}

export interface EventRow extends CommonRow {
  inbox_key: string | null;
  outcome: string;
  delivery_count: number;
  states: string;
  error: string | null;
  size: number;
}

const COMMON = 'key, bean, message_id, conversation, caused_by, source, stamp, reason';
const OUTCOMES = `select ${COMMON}, state, attempts, deferrals, sequence from mdb_inbox`;
const EVENTS = `select ${COMMON}, inbox_key, outcome, delivery_count, states, error, size from mdb_history`;
const COLUMNS =
  `key module stamp sent_key inbox_key bean message_id conversation caused_by source outcome delivery_count
  states reason error size envelope body`.split(/\s+/);
const INSERT = `insert into mdb_history (${COLUMNS.join(', ')}) values (${placeholders(COLUMNS)})`;

/** Keys are hex, so this sorts after every key with the prefix before it. */
const AFTER_HEX = 'g';
/** Tells apart the rows that two processes write for one conversation in one microsecond. */
const PROCESS_TAG = randomBytes(4).toString('hex');
let written = 0;

/** Begins as the inbox's keys do, so that consecutive conversations go to one page of an index. */
function lookupKey(module: string, id: string): string {
  return (keyPrefixOf(id) + digest([module, id])).slice(0, 32);
}

/** The values of the inbox's `caused_by`, `conversation` and `conversation_key`, or none for a conversation's start. */
export function lineageOf(
  module: string,
  id: string | undefined,
  { headers }: Envelope,
): (string | null)[] | undefined {
  const conversation = conversationOf(id, headers);
  const cause = headers[CAUSE_HEADER];
  if (conversation === undefined || (conversation === id && !cause)) return undefined;
  return [cause ? referenceTo(cause) : null, conversation, lookupKey(module, conversation)];
}

/**
 * One module's past. Each message's outcome is its inbox row. `mdb_history` has the rest, under keys that start with
 * the conversation's, so that it needs no second index to be searched.
 */
export class History {
  constructor(
    private readonly database: Database,
    private readonly module: string,
  ) {}

  insert(
    { bean, inboxKey, id, content, outcome, deliveryCount, states, reason, error }: HistoryEvent,
    now: number,
  ): Statement {
    const { module } = this;
    const { destination, headers, body } = content;
    const conversation = conversationOf(id, headers) ?? '';
    const cause = headers[CAUSE_HEADER];
    const stamp = nextStamp(now);
    const envelope = JSON.stringify(headers);
    const values = [
      `${lookupKey(module, conversation)}${stamp.toString(16)}${PROCESS_TAG}${(written++).toString(16)}`,
      module,
      stamp,
      inboxKey === undefined && id !== undefined && id !== conversation ? lookupKey(module, id) : null,
      inboxKey ?? null,
      bean,
      shownId(id),
      conversation,
      cause ? referenceTo(cause) : null,
      shownId(destination),
      outcome,
      deliveryCount,
      states.join(' '),
      reason === undefined ? null : storable(reason, MAX_REASON_LENGTH),
      error === undefined ? null : storable(error, MAX_ERROR_LENGTH),
      envelope.length + body.length,
      envelope,
      body,
    ];
    return { sql: INSERT, values, prepare: true };
  }

  /** A message's rows at every bean. An inbox key starts with a prefix that its id alone decides. */
  async outcomesOfMessage(id: string, limit: number): Promise<OutcomeRow[]> {
    const prefix = keyPrefixOf(id);
    // With a plain test of the module, the planner may scan the module's whole index instead of using the primary key.
    const sql = `${OUTCOMES} where key >= ? and key < ? and coalesce(module, '') = ? and message_id = ? limit ?`;
    return this.select({ sql, values: [prefix, prefix + AFTER_HEX, this.module, shownId(id), limit] });
  }

  /** The latest, without the message whose id names the conversation. */
  outcomesOfConversation(conversation: string, limit: number): Promise<OutcomeRow[]> {
    const sql = `${OUTCOMES} where conversation_key = ? order by stamp desc limit ?`;
    return this.select({ sql, values: [lookupKey(this.module, conversation), limit] });
  }

  sendsOfMessage(id: string, limit: number): Promise<EventRow[]> {
    return this.select({
      sql: `${EVENTS} where sent_key = ? limit ?`,
      values: [lookupKey(this.module, id), limit],
    });
  }

  /** The latest. */
  eventsOfConversation(conversation: string, limit: number): Promise<EventRow[]> {
    const prefix = lookupKey(this.module, conversation);
    const sql = `${EVENTS} where key >= ? and key < ? order by key desc limit ?`;
    return this.select({ sql, values: [prefix, prefix + AFTER_HEX, limit] });
  }

  /** By key. */
  async contents(keys: string[]): Promise<Map<string, { headers: Record<string, string>; body: Buffer }>> {
    if (keys.length === 0) return new Map();
    const rows = await this.select<{ key: string; envelope: string; body: Buffer | string | null }>({
      sql: `select key, envelope, ${this.database.dialect.selectBytes('body')} as body from mdb_history
        where key in (${placeholders(keys)})`,
      values: keys,
    });
    return new Map(
      rows.map(({ key, envelope, body }) => [
        key,
        { headers: JSON.parse(envelope) as Record<string, string>, body: bytesOf(body) },
      ]),
    );
  }

  private select<Row>(statement: Statement): Promise<Row[]> {
    return read(this.database, 0, statement);
  }
}
