import type { Connection } from './connection';
import type { Link } from './link';
import { QUEUE_TRUST_MS } from './queue-check';

const WORKING_CONNECTIONS = 8;
const MAX_CONNECTIONS = 64;
const SLOW_MS = 250;

/**
 * Lends each sending connection to one user at a time, so that an ERROR or a stall has one victim. A slow loan stops
 * counting towards the working connections, so that destinations under flow control do not starve the others.
 */
export class SendingPool {
  private readonly idle: Connection[] = [];
  private readonly waiting: (() => void)[] = [];
  private loans = 0;
  private slowLoans = 0;

  constructor(private readonly link: Link) {}

  async use(work: (connection: Connection) => Promise<void>): Promise<void> {
    if (this.hasRoom()) this.loans++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));

    let slow = false;
    const cancel = this.link.options.clock.upkeep(SLOW_MS, () => {
      slow = true;
      this.slowLoans++;
      this.admitWaiting();
    });
    let connection: Connection | undefined;
    try {
      connection = this.takeIdle() ?? (await this.link.open());
      await work(connection);
    } finally {
      cancel();
      if (connection && !connection.ended && this.idle.length < WORKING_CONNECTIONS) this.idle.push(connection);
      else void connection?.close();
      this.loans--;
      if (slow) this.slowLoans--;
      this.admitWaiting();
    }
  }

  private takeIdle(): Connection | undefined {
    const { profile, options } = this.link;
    for (let connection; (connection = this.idle.pop());) {
      const stale = profile.declaresOncePerConnection && options.clock.now() - connection.createdAt >= QUEUE_TRUST_MS;
      if (!stale && !connection.ended) return connection;
      void connection.close();
    }
    return undefined;
  }

  private hasRoom(): boolean {
    return this.loans - this.slowLoans < WORKING_CONNECTIONS && this.loans < MAX_CONNECTIONS;
  }

  private admitWaiting(): void {
    while (this.waiting.length > 0 && this.hasRoom()) {
      this.loans++;
      this.waiting.shift()!();
    }
  }
}
