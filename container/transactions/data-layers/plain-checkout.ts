import { IllegalStateError } from '../../../beans/errors';
import type { Connection } from '../../store/database';
import type { Outgoing } from '../../store/records';
import type { Datasource } from '../scope';
import { Mutex } from '../../util/mutex';
import { insertThrough, releasedError, type Checkout, type DriverStatement } from './checkout';
import { controlIn } from './transaction-control';

/** A client outside any bean: one connection, on which every statement runs as it is written. */
export class PlainCheckout implements Checkout {
  readonly driver: object;
  private readonly mutex = new Mutex();
  private mayBeOpen = false;
  private sentTo: Datasource['outbox'] | undefined;
  private released = false;

  constructor(
    private readonly datasource: Datasource,
    private readonly connection: Connection,
  ) {
    this.driver = connection.driver;
  }

  run<Result>(statement: DriverStatement<Result>): Promise<Result> {
    return this.inTurn(async () => {
      const kind = controlIn(statement.sql, this.datasource.database)?.kind;
      this.mayBeOpen ||= kind !== undefined;
      const result = await this.connection.query({ sql: statement.sql, unmanaged: true }, () =>
        statement.perform(this.driver),
      );
      if (kind === 'commit' || kind === 'rollback') this.mayBeOpen = false;
      if (kind === 'commit') this.sentTo?.survey();
      return result;
    });
  }

  /** For `pool.query`. After a BEGIN there, each of the statements that follow would commit on its own. */
  async runAlone<Result>(statement: DriverStatement<Result>): Promise<Result> {
    if (controlIn(statement.sql, this.datasource.database)?.kind !== 'begin') return this.run(statement);
    throw new IllegalStateError(
      'Outside a bean, each pool.query() may get another connection, so it cannot begin a transaction; ' +
        'check a client out of the pool, or use app.transaction()',
    );
  }

  send(datasource: Datasource, message: Outgoing): Promise<void> {
    return this.inTurn(async () => {
      await insertThrough(this.driver, datasource, message);
      this.sentTo = datasource.outbox;
    });
  }

  release(discard: boolean): void {
    if (this.released) return;
    this.released = true;
    if (discard) this.connection.interrupt();
    void this.mutex.run(async () => {
      // A delivery may be the connection's next user.
      if (this.mayBeOpen && !discard) await this.connection.rollBack();
      this.connection.release();
    });
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.released ? Promise.reject(releasedError()) : this.mutex.run(work);
  }
}
