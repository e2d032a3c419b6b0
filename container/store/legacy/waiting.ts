import { read, type Database } from '../database';
import type { BeanKey } from './keys';

export interface WaitingMessage {
  messageId: string | null;
  destination: string;
  /** Null for a message that waits for its turn rather than for a time. */
  dueAt: number | null;
  attempts: number;
  deferrals: number;
  /** The values of its ordering key's fields. */
  key: unknown[] | null;
  sequence: number | null;
  reason: string | null;
}

// In the order of the index, so that the cost is the limit's and not the backlog's.
const WAITING = `select message_id as "messageId", source as destination, due_at as "dueAt", attempts, deferrals,
    sequence, reason, (select fields from mdb_sequences where mdb_sequences.key = mdb_inbox.sequence_key) as fields
  from mdb_inbox where module = ? and bean = ? and state = 'waiting' order by source, stamp limit ?`;

/** The messages that have waited longest, destination by destination. */
export async function listWaiting(database: Database, owner: BeanKey, limit: number): Promise<WaitingMessage[]> {
  const rows = await read<Omit<WaitingMessage, 'key'> & { fields: string | null }>(database, 'upkeep', {
    sql: WAITING,
    values: [owner.module, owner.bean, limit],
  });
  return rows.map(({ fields, ...row }) => ({
    ...row,
    key: fields === null ? null : (JSON.parse(fields) as unknown[]),
  }));
}
