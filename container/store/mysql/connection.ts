import type { Log } from '../../../beans/log';
import type { ConnectionCache, Loan } from '../connection-cache';
import {
  COMMIT,
  ROLLBACK,
  type CompiledQuery,
  type Connection,
  type Result,
  type Row,
  type Statement,
} from '../database';
import { isConnectionLost, isTransient, isUnanswered } from '../errors';
import { holdWrites } from '../held-writes';
import type { ServerPools } from '../server-pools';
import { exchange, inTransaction, takesMultipleStatements, type MysqlDriver } from './driver';
import { commandsBetween, COUNT_COMMANDS, isPlain, refuseImplicitCommit } from './implicit-commits';
import type { StatementRunner } from './statements';

/** What the connections of one database share. */
export interface ConnectionOwner {
  readonly runner: StatementRunner;
  readonly pools: ServerPools<MysqlDriver>;
  readonly log: Log;
}

const INCOMPLETE_ROLLBACK = 1196;
/** After a failover the old primary is read-only, and only a new connection finds the new one. */
const READ_ONLY = new Set([1290, 1792, 1836]);
const ROLLS_BACK = /^rollback\b/;

export class MysqlConnection implements Connection {
  readonly driver: MysqlDriver;
  endedBy: Connection['endedBy'];
  /** Set once the open transaction is gone. A further statement would commit on its own. */
  private gone: { error: unknown } | undefined;

  constructor(
    private readonly owner: ConnectionOwner,
    private readonly cache: ConnectionCache<MysqlDriver>,
    private readonly loan: Loan<MysqlDriver>,
  ) {
    this.driver = loan.driver;
    owner.pools.inUse.add(this);
  }

  async run(statements: Statement[]): Promise<Result[]> {
    if (this.gone) throw this.gone.error;
    try {
      if (statements.length === 1 && statements[0] === COMMIT)
        return [await this.owner.runner.runControl(this.driver, COMMIT)];
      if (!ROLLS_BACK.test(statements[0]?.sql ?? '')) return await this.runAll(statements);
      return [await this.undo(statements[0]!), ...(await this.runAll(statements.slice(1)))];
    } catch (error) {
      await this.afterFailure(error, inTransaction(this.driver));
      throw error;
    }
  }

  async rollBack(): Promise<void> {
    this.gone = undefined;
    // Its next user would otherwise commit what is left of this transaction.
    await this.undo(ROLLBACK).catch(() => this.discard());
  }

  async query<T>({ sql, unmanaged }: CompiledQuery, perform: () => Promise<T>): Promise<T> {
    if (this.gone) throw this.gone.error;
    const open = !unmanaged && inTransaction(this.driver);
    if (open && !isPlain(sql, takesMultipleStatements(this.driver))) return this.watched(sql, perform);
    holdWrites(this.driver.stream);
    try {
      return await perform();
    } catch (error) {
      await this.afterFailure(error, open);
      throw error;
    }
  }

  interrupt(): void {
    // The server would not notice a closed socket until the statement ends.
    this.owner.pools.track(this.cache.client.cancelQuery(this.driver));
    this.discard();
  }

  release(): void {
    if (!this.owner.pools.inUse.delete(this)) return;
    // A procedure may have left a transaction open. It would keep its locks in the pool, and the next BEGIN would
    // commit it.
    if (inTransaction(this.driver)) this.discard();
    this.cache.release(this.loan);
  }

  discard(): void {
    this.cache.retire(this.driver);
    this.driver.stream.destroy();
  }

  private runAll(statements: Statement[]): Promise<Result[]> {
    return this.owner.runner.run(this.driver, statements, () => this.discard());
  }

  private async undo(rollback: Statement): Promise<Result> {
    const { warnings } = await this.owner.runner.runControl(this.driver, rollback);
    if (warnings > 0) await this.readWarnings();
    return { rows: [], count: 0 };
  }

  private async ask(...texts: string[]): Promise<Row[]> {
    const { replies, error } = await exchange(this.driver, texts);
    if (error) throw error;
    return replies.at(-1)!.rows;
  }

  private async readWarnings(): Promise<void> {
    const warnings = await this.ask('show warnings');
    if (!warnings.some(({ Code }) => Code === INCOMPLETE_ROLLBACK)) return;
    if (!this.endedBy) this.owner.log.error('A rollback left a write in place, since its table cannot roll back');
    this.end('partialRollback');
  }

  private end(how: NonNullable<Connection['endedBy']>): void {
    this.endedBy ??= how;
    this.gone ??= { error: new Error('The transaction has ended') };
  }

  /** An error carries no status, so the server is asked whether it has rolled back, as it does after a deadlock. */
  private async afterFailure(error: unknown, wasOpen: boolean): Promise<void> {
    if (this.driver.stream.destroyed) return this.discard();
    if (isUnanswered(error)) return this.interrupt();
    if (isConnectionLost(error)) return this.discard();
    if (READ_ONLY.has((error as { errno: number } | undefined)?.errno ?? 0)) this.cache.retire(this.driver);
    if (!wasOpen) return;
    try {
      await this.readWarnings();
    } catch {
      this.discard();
    }
    if (!inTransaction(this.driver)) this.gone = { error };
  }

  /**
   * Runs a statement inside a savepoint. If the savepoint is missing afterwards, the statement has ended the
   * transaction.
   */
  private async watched<T>(sql: string, perform: () => Promise<T>): Promise<T> {
    refuseImplicitCommit(sql);
    const before = await this.ask('savepoint mdb_watch', COUNT_COMMANDS);
    const [outcome] = await Promise.allSettled([perform()]);
    const error: unknown = outcome.status === 'rejected' ? outcome.reason : undefined;
    if (isUnanswered(error)) this.interrupt();
    try {
      await this.ask('release savepoint mdb_watch');
    } catch (missing) {
      if (isConnectionLost(missing)) {
        this.discard();
        throw error ?? missing;
      }
      const { committing, rollback } = commandsBetween(before, await this.ask(COUNT_COMMANDS));
      if (!committing && isTransient(error)) this.gone = { error };
      else this.end(rollback && !committing ? 'rollback' : 'commit');
    }
    if (outcome.status === 'rejected') throw error;
    return outcome.value;
  }
}
