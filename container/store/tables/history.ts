import { randomBytes } from 'node:crypto';
import type { Envelope } from '../../transport/contract';
import { CAUSE_HEADER, conversationOf, referenceTo } from '../../transport/conversation';
import { ID_HEADER } from '../../transport/headers';
import type { History, Writes } from '../contract';
import type { Value } from '../database';
import { bytesOf } from '../dialect';
import { idKeyOf, keyPrefixOf } from '../keys';
import type { HistoryEvent, PastEntry, PastEvent, PastOutcome, TimerName } from '../records';
import { chunksOf, insertInto, type Sql } from './sql';
import { timerKeyOf } from './timers';
import { NEVER, nextStamp, storedError, storedId, storedKey, storedReason, type ContentRow } from './values';

interface EntryRow extends Pick<PastEntry, 'bean' | 'conversation' | 'destination' | 'stamp' | 'reason'> {
  message_id: string | null;
  caused_by: string | null;
  message_key: string;
}

interface OutcomeRow extends EntryRow {
  method: string;
  state: PastOutcome['state'] | null;
  attempts: number | null;
  deferrals: number | null;
  sequence: number | null;
}

interface EventRow extends EntryRow, Pick<PastEvent, 'outcome' | 'error' | 'size'> {
  conversation_key: number;
  tag: string;
  delivery_count: number;
  states: string;
}

/** Tells apart the events that two processes write for one conversation in one microsecond. */
const PROCESS_TAG = randomBytes(4).toString('hex');
let written = 0;

const DISCARDED = 'discarded';

function entryOf({ bean, message_id, conversation, caused_by, destination, stamp, reason }: EntryRow): PastEntry {
  return { bean, messageId: message_id, conversation, causedBy: caused_by, destination, stamp, reason };
}

export class HistoryTable implements History {
  constructor(
    private readonly sql: Sql,
    private readonly module: string,
    /** False under `history: off`. */
    private readonly kept: boolean,
  ) {}

  add(event: HistoryEvent, now: number): Writes {
    const { bean, key, id, content, withoutContent, dueAt, outcome, deliveryCount, states, reason, error } = event;
    const { destination, headers } = content;
    const conversation = conversationOf(id, headers) ?? '';
    const cause = headers[CAUSE_HEADER];
    const [envelope, body] = withoutContent ? ['{}', Buffer.alloc(0)] : [JSON.stringify(headers), content.body];
    // The record of ids leads to any other message's conversation.
    const unrecorded = key === undefined || outcome === DISCARDED;
    const insert = insertInto(this.sql.tables.history, {
      conversation_key: idKeyOf(conversation),
      stamp: dueAt ? Math.min(dueAt * 1000, NEVER) : nextStamp(now),
      tag: PROCESS_TAG + (written++).toString(16),
      module: this.module,
      sent_key: unrecorded && id !== undefined && id !== conversation ? idKeyOf(storedId(id)!) : null,
      message_key: key === undefined ? null : storedKey(key),
      bean,
      message_id: storedId(id),
      conversation,
      caused_by: cause ? referenceTo(cause) : null,
      destination: storedId(destination),
      outcome,
      delivery_count: deliveryCount,
      states: states.join(' '),
      reason: storedReason(reason),
      error: storedError(error),
      size: withoutContent ? 0 : envelope.length + body.length,
      envelope,
      body,
    });
    return [{ ...insert, prepare: true }];
  }

  /** Notes that a dead letter was purged. Its content, and whatever may quote it, leaves its earlier events. */
  discard(
    letter: Pick<HistoryEvent, 'bean' | 'id' | 'content' | 'deliveryCount'> & { key: string },
    now: number,
  ): Writes {
    const { key, id, content } = letter;
    const sql = `update ${this.sql.tables.history} set size = 0, envelope = '{}', body = ?, reason = null, error = null
      where conversation_key = ? and module = ? and (message_key = ? or (message_key is null and message_id = ?))`;
    const conversation = idKeyOf(conversationOf(id, content.headers) ?? '');
    return [
      {
        sql,
        values: [Buffer.alloc(0), conversation, this.module, storedKey(key), storedId(content.headers[ID_HEADER])],
      },
      ...(this.kept ? this.add({ ...letter, withoutContent: true, outcome: DISCARDED, states: [] }, now) : []),
    ];
  }

  /** Deletes the event of a delayed send that will now never leave. */
  unsend(headers: Envelope['headers'], dueAt: number): Writes {
    const id = headers[ID_HEADER];
    const sql = `delete from ${this.sql.tables.history} where conversation_key = ? and stamp = ? and module = ?
      and message_key is null and message_id = ?`;
    const conversation = idKeyOf(conversationOf(id, headers) ?? '');
    return [{ sql, values: [conversation, Math.min(dueAt * 1000, NEVER), this.module, storedId(id)] }];
  }

  async lastFiring(timer: TimerName): Promise<PastOutcome | undefined> {
    const firing = `(select firing from ${this.sql.tables.timers} where consumer = ? and timer_key = ?)`;
    return (await this.outcomes('', `seen.message_key = ${firing}`, [timer.consumer, timerKeyOf(timer)], 1))[0];
  }

  outcomesOfMessage(id: string, limit: number): Promise<PastOutcome[]> {
    // A key starts with a prefix that its id alone decides.
    const prefix = keyPrefixOf(id);
    const range = [storedKey(prefix), storedKey(prefix.padEnd(50, 'f'))];
    return this.outcomes(
      '',
      'seen.message_key between ? and ? and seen.message_id = ?',
      [...range, storedId(id)],
      limit,
    );
  }

  outcomesOfConversation(conversation: string, limit: number): Promise<PastOutcome[]> {
    const index = this.sql.dialect.useIndex('mdb_seen_by_conversation');
    return this.outcomes(
      index,
      'conversation_key = ? and conversation = ?',
      [idKeyOf(conversation), conversation],
      limit,
    );
  }

  sendsOfMessage(id: string, limit: number): Promise<PastEvent[]> {
    return this.events('sent_key = ? and message_id = ?', [idKeyOf(storedId(id)!), storedId(id)], limit);
  }

  eventsOfConversation(conversation: string, limit: number): Promise<PastEvent[]> {
    return this.events('conversation_key = ? and conversation = ?', [idKeyOf(conversation), conversation], limit);
  }

  async contents(refs: string[]): ReturnType<History['contents']> {
    const { dialect, tables } = this.sql;
    const sql = `select envelope, ${dialect.selectBytes('body')} as body from ${tables.history}
      where conversation_key = ? and stamp = ? and tag = ?`;
    const contents: Awaited<ReturnType<History['contents']>> = new Map();
    for (const chunk of chunksOf(refs)) {
      const statements = chunk.map((ref) => ({ sql, values: JSON.parse(ref) as Value[] }));
      (await this.sql.readEach<ContentRow>(0, statements)).forEach(([row], at) => {
        if (row)
          contents.set(chunk[at]!, {
            headers: JSON.parse(row.envelope) as Envelope['headers'],
            body: bytesOf(row.body),
          });
      });
    }
    return contents;
  }

  async adopt(module: string): Promise<void> {
    const sql = `update ${this.sql.tables.history} set module = ? where module = ?`;
    await this.sql.write('upkeep', { sql, values: [this.module, module] });
  }

  private async outcomes(index: string, where: string, values: Value[], limit: number): Promise<PastOutcome[]> {
    const { dialect, tables } = this.sql;
    // Outer joins and `coalesce` keep every planner from starting at the module, and so from reading all its messages.
    const rows = await this.sql.read<OutcomeRow>(0, {
      sql: `select ${dialect.selectKey('seen.message_key')} as message_key, bean, method, seen.message_id, conversation,
          caused_by, coalesce(message.source, origin.destination) as destination, coalesce(message.stamp, seen.stamp) as stamp,
          reason, state, coalesce(message.attempts, seen.attempts) as attempts, deferrals, sequence
        from ${tables.seen} as seen ${index}
        left join ${tables.messages} as message on message.message_key = seen.message_key
        left join ${tables.sources} as origin on origin.id = seen.source
        left join ${tables.consumers} as taker on taker.id = coalesce(message.consumer, origin.consumer)
        where ${where} and coalesce(module, '/') = ? order by coalesce(message.stamp, seen.stamp) desc limit ?`,
      values: [...values, this.module, limit],
    });
    return rows.map((row) => ({
      ...entryOf(row),
      key: row.message_key,
      ofMethod: row.method !== '',
      state: row.state ?? 'done',
      attempts: row.attempts ?? 0,
      deferrals: row.deferrals ?? 0,
      parked: row.sequence !== null,
    }));
  }

  private async events(where: string, values: Value[], limit: number): Promise<PastEvent[]> {
    const { dialect, tables } = this.sql;
    const rows = await this.sql.read<EventRow>(0, {
      sql: `select conversation_key, stamp, tag, ${dialect.selectKey('message_key')} as message_key, bean, message_id,
          conversation, caused_by, destination, reason, outcome, delivery_count, states, error, size
        from ${tables.history} where ${where} and coalesce(module, '/') = ? order by stamp desc limit ?`,
      values: [...values, this.module, limit],
    });
    return rows.map((row) => ({
      ...entryOf(row),
      ref: JSON.stringify([row.conversation_key, row.stamp, row.tag]),
      key: row.message_key,
      outcome: row.outcome,
      deliveryCount: row.delivery_count,
      states: row.states ? row.states.split(' ') : [],
      error: row.error,
      size: row.size,
    }));
  }
}
