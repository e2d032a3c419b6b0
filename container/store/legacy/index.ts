import { randomUUID } from 'node:crypto';
import { write, type Database } from '../database';
import { History } from './history';
import { Inbox } from './inbox';
import { OnceResults } from './once';
import { Outbox } from './outbox';
import { Presence } from './presence';
import { Sequences } from './sequences';

/**
 * One module's share of the `mdb_` tables, and the same on every database. A method that returns a `Statement` leaves
 * it to the caller's unit of work to run. One that returns a promise runs on its own.
 */
export class Store {
  readonly outbox: Outbox;
  readonly once: OnceResults;
  readonly history: History;

  constructor(
    readonly database: Database,
    readonly module: string,
    private readonly keepsLineage = true,
  ) {
    this.outbox = new Outbox(database, module);
    this.history = new History(database, module);
    this.once = new OnceResults(module);
  }

  /** Rejects if the inbox takes no row at all, as when it is read-only or gone. It leaves nothing behind. */
  async checkWritable(): Promise<void> {
    const key = randomUUID();
    const insert = "insert into mdb_inbox (key, module, bean, state, source, stamp) values (?, ?, '', 'done', '', 0)";
    await write(this.database, 'upkeep', [
      { sql: insert, values: [key, this.module] },
      { sql: 'delete from mdb_inbox where key = ?', values: [key] },
    ]);
  }

  /** A new container's place among those of the module. */
  presence(): Presence {
    return new Presence(this.database, this.module);
  }

  inbox(bean: string, containerId: string, audience?: string): Inbox {
    return new Inbox(this.database, { module: this.module, bean }, containerId, this.keepsLineage, audience);
  }

  sequences(bean: string, byArrival: boolean): Sequences {
    return new Sequences(this.database, { module: this.module, bean }, byArrival);
  }
}
