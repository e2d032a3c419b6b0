import type { Knex } from 'knex';
import { IllegalStateError } from '../../../beans/errors';
import type { Connection } from '../../store/database';
import type { Outgoing } from '../../store/records';
import { Mutex } from '../../util/mutex';
import { ambient, type Carrier, type Datasource, type Surroundings } from '../scope';
import { releasedError, runThrough, sendThrough, type Checkout, type DriverStatement } from './checkout';
import { resumeInside } from './resume-inside';
import { RunningTransaction } from './running-transaction';

/** The transactions that no longer take sends. They are passed over, so that a loop builds no endless chain. */
const finished = new WeakSet<Surroundings>();

function surroundings(): Surroundings {
  let found = ambient.surroundings;
  while (found instanceof RunningTransaction && finished.has(found)) found = found.outer;
  return found;
}

/** A client outside any bean: one connection, on which every statement runs as it is written. */
export class PlainCheckout implements Checkout {
  readonly exclusive = true;
  readonly driver: object;
  private readonly mutex = new Mutex();
  private mayBeOpen = false;
  private running: RunningTransaction | undefined;
  private onCommit: (() => void)[] = [];
  private released = false;

  /** `serves` says whether the module with a knex instance keeps its tables where this connection finds them. */
  constructor(
    private readonly datasource: Datasource,
    private readonly connection: Connection,
    private readonly serves: (knex: Knex) => boolean,
  ) {
    this.driver = connection.driver;
    connection.keep?.();
  }

  get inTransaction(): boolean {
    return this.running !== undefined;
  }

  async run<Result>(statement: DriverStatement<Result>): Promise<Result> {
    const kind = this.datasource.database.classify(statement.sql).control?.kind;
    try {
      const result = await this.perform(statement, kind !== undefined);
      if (!this.connection.inTransaction) await (kind === 'rollback' ? this.leaveUndone() : this.finish());
      else if (!this.running) await this.enter();
      return result;
    } catch (error) {
      if (kind === 'commit' || kind === 'rollback') await this.leaveUndone();
      throw error;
    }
  }

  /** For `pool.query`. After a BEGIN there, each of the statements that follow would commit on its own. */
  async runAlone<Result>(statement: DriverStatement<Result>): Promise<Result> {
    const { control } = this.datasource.database.classify(statement.sql);
    if (control?.kind !== 'begin') return this.perform(statement, control !== undefined);
    throw new IllegalStateError(
      'Outside a bean, each pool.query() may get another connection, so it cannot begin a transaction; ' +
        'check a client out of the pool, or use app.transaction()',
    );
  }

  send(datasource: Datasource, message: Outgoing): Promise<void> {
    return sendThrough(this.carry, datasource, message);
  }

  release(discard: boolean): void {
    if (this.released) return;
    this.released = true;
    if (this.running) finished.add(this.running);
    if (discard) this.connection.interrupt();
    void this.mutex.run(async () => {
      // A delivery may be the connection's next user.
      if (this.mayBeOpen && !discard) await this.connection.rollBack();
      this.connection.release();
      this.finish();
    });
  }

  private readonly carry: Carrier = (database, statements, onCommit) =>
    this.inTurn(async () => {
      await runThrough(this.driver, database, statements);
      this.onCommit.push(onCommit);
    });

  private perform<Result>({ sql, perform, readAhead }: DriverStatement<Result>, controls: boolean): Promise<Result> {
    return this.inTurn(async () => {
      this.mayBeOpen ||= controls;
      if (readAhead) this.mutex.whenWanted(readAhead);
      const result = await this.connection.query({ sql, unmanaged: true }, () => perform(this.driver));
      this.mayBeOpen = this.connection.inTransaction === true;
      return result;
    });
  }

  /** Puts the code that has waited for the BEGIN inside the transaction, so that its sends join. */
  private enter(): Promise<void> {
    const outer = surroundings();
    const carry: Carrier = (...work) => (this.running === running ? this.carry(...work) : undone());
    const running: RunningTransaction = new RunningTransaction(
      outer,
      carry,
      (knex) => !finished.has(running) && this.serves(knex),
    );
    this.running = running;
    return resumeInside(running, () => surroundings() === outer);
  }

  /** The code that has waited for the ROLLBACK goes on outside. A callback that is still running stays behind. */
  private leaveUndone(): Promise<void> | undefined {
    const { running } = this;
    this.running = undefined;
    this.onCommit = [];
    return running && resumeInside(running.outer, () => ambient.surroundings === running);
  }

  private finish(): void {
    if (this.running) finished.add(this.running);
    this.running = undefined;
    for (const act of this.onCommit.splice(0)) act();
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.released ? Promise.reject(releasedError()) : this.mutex.run(work);
  }
}

async function undone(): Promise<never> {
  throw new IllegalStateError('The transaction of this send has been rolled back; await the send inside it');
}
