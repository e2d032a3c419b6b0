import { ID_HEADER } from '../../transport/headers';
import type { Envelope } from '../../transport/contract';
import { read, write, type Database } from '../database';
import { placeholders } from './placeholders';

export interface WaitingSend {
  /** Names this send to `retry` and `discard`. */
  key: string;
  messageId: string | null;
  destination: string;
  sentAt: Date;
  /** For a delayed send, when it may leave. */
  dueAt: Date | null;
  /** Of its body and headers, in bytes. */
  size: number;
  /** The broker's last answer. The later sends to its destination wait behind it. */
  refusal: string | null;
}

interface Row {
  id: number;
  destination: string;
  due_at: number;
  created_at: number;
  size: number;
  envelope: string;
  refusal: string | null;
}

const KEY_PREFIX = 'send-';
const ROWS_AT_ONCE = 500;

/** One module's outbox, as an operator sees and changes it. */
export class WaitingSends {
  constructor(
    private readonly database: Database,
    private readonly module: string,
    private readonly aliases: Record<string, string>,
  ) {}

  /** Oldest first. */
  async list(only?: string): Promise<WaitingSend[]> {
    const destination = only !== undefined && Object.hasOwn(this.aliases, only) ? this.aliases[only] : only;
    const sql = `select id, destination, due_at, created_at, size, envelope, refusal from mdb_outbox
      where id > ? and module = ? ${destination === undefined ? '' : 'and destination = ?'} order by id limit ${ROWS_AT_ONCE}`;
    const sends: WaitingSend[] = [];
    for (let after: number | undefined = 0; after !== undefined;) {
      const values = [after, this.module, ...(destination === undefined ? [] : [destination])];
      const rows: Row[] = await read(this.database, 0, { sql, values });
      sends.push(...rows.map(summary));
      after = rows[ROWS_AT_ONCE - 1]?.id;
    }
    return sends;
  }

  /** The relay that noted the refusal sees that it has gone, and ends its wait. */
  async retry(destination: string): Promise<void> {
    const sql = 'update mdb_outbox set refusal = null where module = ? and destination = ? and refusal is not null';
    await write(this.database, 0, [{ sql, values: [this.module, destination] }]);
  }

  /** Resolves with how many were still there. */
  async discard(sends: WaitingSend[]): Promise<number> {
    let count = 0;
    for (let from = 0; from < sends.length; from += ROWS_AT_ONCE) {
      const ids = sends.slice(from, from + ROWS_AT_ONCE).map(({ key }) => Number(key.slice(KEY_PREFIX.length)));
      const sql = `delete from mdb_outbox where id in (${placeholders(ids)})`;
      count += (await write(this.database, 0, [{ sql, values: ids }]))[0]!.count;
    }
    return count;
  }
}

function summary({ id, destination, due_at, created_at, size, envelope, refusal }: Row): WaitingSend {
  return {
    key: KEY_PREFIX + id,
    messageId: (JSON.parse(envelope) as Envelope).headers[ID_HEADER] ?? null,
    destination,
    sentAt: new Date(created_at),
    dueAt: due_at > 0 ? new Date(due_at) : null,
    size,
    refusal,
  };
}
