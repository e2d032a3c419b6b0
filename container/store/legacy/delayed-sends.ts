import type { Database } from '../database';
import { Outbox } from './outbox';
import { readInIndexOrder } from './plans';

export interface DelayedSend {
  destination: string;
  dueAt: number;
  headers: Record<string, string>;
}

const DELAYED = `select due_at, envelope from mdb_outbox where module = ? and destination = ? and due_at > ?
  order by due_at, id limit ?`;

/** The sends whose time has not come: the soonest `limit` of each destination. */
export async function listDelayed(
  database: Database,
  module: string,
  now: number,
  limit: number,
): Promise<DelayedSend[]> {
  const found: DelayedSend[] = [];
  for (const { destination } of await new Outbox(database, module).survey()) {
    const statement = { sql: DELAYED, values: [module, destination, now, limit] };
    for (const row of await readInIndexOrder<{ due_at: number; envelope: string }>(database, 'upkeep', statement)) {
      const { headers } = JSON.parse(row.envelope) as Pick<DelayedSend, 'headers'>;
      found.push({ destination, dueAt: row.due_at, headers });
    }
  }
  return found;
}
