import type { Statement } from '../database';
import { isConnectionLost } from '../errors';
import { autocommits, exchange, executeBehind, isPrepared, prepare, type MysqlDriver, type Replies } from './driver';
import type { Preparable, StatementRunner } from './statements';

export const START_TRANSACTION: Statement = { sql: 'start transaction read write' };

export interface PipeliningOwner {
  readonly runner: StatementRunner;
  /** Whether the database's connections may pipeline. Once it has been turned off, it stays off. */
  pipelines: boolean;
}

/**
 * Opens a connection's next transaction with one prepared insert, in the same write as the COMMIT before it.
 *
 * It turns autocommit off in place of sending a BEGIN. Then the insert can never commit on its own, whatever becomes of
 * the COMMIT. It could after a BEGIN or a COMMIT AND CHAIN that failed, and its message would be lost.
 */
export class Pipelining {
  /** The server has been asked to turn autocommit off. */
  started = false;
  private confirmed = false;

  constructor(
    private readonly owner: PipeliningOwner,
    private readonly driver: MysqlDriver,
  ) {}

  /** A compressed stream takes one command at a time. */
  get allowed(): boolean {
    return this.owner.pipelines && !this.driver.config.compress;
  }

  /** Between two transactions, gets ready to send statements like these. If that fails, `send` declines them. */
  async start(statements: Statement[]): Promise<void> {
    const insert = this.insertOf(statements);
    if (!insert) return;
    try {
      if (!isPrepared(this.driver, insert.sql)) await prepare(this.driver, insert.sql);
    } catch (error) {
      // The server is at its `max_prepared_stmt_count`, or a proxy prepares nothing.
      if (!isConnectionLost(error)) this.owner.pipelines = false;
      return;
    }
    if (this.started) return;
    this.started = true;
    this.confirmed = !(await exchange(this.driver, ['set autocommit = 0'])).error;
  }

  /** Sends the statements behind the COMMIT that is under way, or declines them with undefined. */
  send(statements: Statement[]): Promise<Replies> | undefined {
    const insert = this.confirmed && !autocommits(this.driver) ? this.insertOf(statements) : undefined;
    return insert && executeBehind(this.driver, insert.sql, insert.values);
  }

  /** Needs no waiting for: the next user's statements queue behind it, and `broken` is told before they are answered. */
  end(broken: () => void): void {
    if (this.started) void exchange(this.driver, ['set autocommit = 1']).then(({ error }) => error && broken());
  }

  private insertOf([begin, insert, ...more]: Statement[]): Preparable | undefined {
    return begin === START_TRANSACTION && insert && more.length === 0
      ? this.owner.runner.preparable(insert)
      : undefined;
  }
}
