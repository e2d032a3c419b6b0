import { MdbError } from '../../beans/errors';
import type { Connection, Database, Statement, TransactionModes } from '../store/database';
import { endedError } from './doom';
import { connectBeneath, laneBeneath, laneOfLockHolder } from './lanes';
import type { Savepoints } from './savepoints';
import type { Transaction } from './transaction';

/** `opening` is what has to run first: the BEGIN, and the savepoints that have not been made yet. */
export type Perform<T> = (connection: Connection, opening: Statement[]) => Promise<T>;

/** A transaction's link to the database. It takes a connection at the first statement, from the pool for its depth. */
export class Link {
  connection: Connection | undefined;
  /** How many suspended transactions are waiting for this one, or one more if `holdsLock` made it change pools. */
  lane: number;
  /** The code that runs in the transaction has a singleton's lock. */
  holdsLock = false;
  hasConnected = false;
  hasWritten = false;
  endedBy: Connection['endedBy'];
  aborted = false;
  private busy = false;

  constructor(
    readonly database: Database,
    private readonly savepoints: Savepoints,
    private readonly suspended: Transaction | undefined,
    private readonly modes: TransactionModes | undefined,
    private readonly connect: (() => Promise<Connection>) | undefined,
  ) {
    this.lane = laneBeneath(suspended);
  }

  get begin(): Statement[] {
    return this.database.begin(this.lane, this.modes);
  }

  take(connection: Connection): void {
    this.connection = connection;
    this.hasConnected = true;
  }

  /** The caller sees to it that only one runs at a time. */
  async use<T>(perform: Perform<T>): Promise<T> {
    let opening: Statement[] = [];
    if (!this.connection && !this.aborted) {
      if (this.holdsLock && !this.connect) this.lane = laneOfLockHolder(this.database, this.lane);
      this.take(await (this.connect?.() ?? connectBeneath(this.database, this.suspended, 'write', this.lane)));
      opening = this.begin;
    }
    const { connection } = this;
    if (!connection || this.aborted) throw endedError();
    this.busy = true;
    try {
      return await perform(connection, this.savepoints.makeAfter(opening));
    } finally {
      this.endedBy ??= connection.endedBy;
      this.busy = false;
    }
  }

  /** Interrupts the running statement, and refuses those behind it. */
  abort(): void {
    this.aborted = true;
    if (this.busy) this.connection?.interrupt();
  }

  /** Frees the one write lock for other work. The next statement begins again. */
  async giveWay(): Promise<void> {
    if (!this.hasWritten || !this.connection) return this.rollBack();
    throw new MdbError(
      'MDB_SQLITE_ONE_WRITER',
      'SQLite has one writer, and the calling transaction has already written, so a separate transaction would wait ' +
        'for ever. Make this call before the first write, join the transaction instead, or use PostgreSQL',
    );
  }

  async rollBack(): Promise<void> {
    await this.connection?.rollBack();
    this.endedBy ??= this.connection?.endedBy;
    this.release();
  }

  release(): void {
    this.connection?.release();
    this.connection = undefined;
    this.savepoints.unmake();
  }
}
