import { Semaphore } from '../../util/semaphore';
import type { Connection } from './connection';
import type { Link } from './link';

const IDLE_CONNECTIONS = 8;
const MAX_CONNECTIONS = 64;
/** Bounds the broker's memory of the names that a connection has declared. */
const MAX_AGE_MS = 60_000;

/** Lends each sending connection to one user at a time, so that an ERROR or a stall affects only that user. */
export class SendingPool {
  private readonly idle: Connection[] = [];
  private readonly loans = new Semaphore(MAX_CONNECTIONS);

  constructor(private readonly link: Link) {}

  async use(work: (connection: Connection) => Promise<void>): Promise<void> {
    await this.loans.acquire();
    let connection: Connection | undefined;
    try {
      connection = this.takeIdle() ?? (await this.link.open());
      await work(connection);
    } finally {
      if (connection && !connection.ended && this.idle.length < IDLE_CONNECTIONS) this.idle.push(connection);
      else void connection?.close();
      this.loans.release();
    }
  }

  private takeIdle(): Connection | undefined {
    const { profile, options } = this.link;
    for (let connection; (connection = this.idle.pop());) {
      const stale = profile.remembersDeclarations && options.clock.now() - connection.createdAt >= MAX_AGE_MS;
      if (!stale && !connection.ended) return connection;
      void connection.close();
    }
    return undefined;
  }
}
