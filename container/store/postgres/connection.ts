import { hasCode } from '../../util/failures';
import type { ConnectionCache, Loan } from '../connection-cache';
import { ROLLBACK, type CompiledQuery, type Connection, type Result, type Statement } from '../database';
import { failureKind, isConnectionLost, isStalePlan, isUnanswered, markRetryable } from '../errors';
import { holdWrites } from '../held-writes';
import type { ServerPools } from '../server-pools';
import { requestCancel } from './cancel';
import { ownSettings } from './own-settings';
import { Pipeline } from './pipeline';
import type { Server } from './server';
import { Session, type PgClient } from './session';
import type { RepeatedQueries } from './statement-names';

/** What the connections of one database share. */
export interface ConnectionOwner {
  readonly server: Server;
  readonly pools: ServerPools<PgClient>;
  /** Set if the application's statements are to be prepared too. */
  readonly repeated: RepeatedQueries | undefined;
  onForgottenStatement(): void;
}

const MAX_RUNS = 3;
const PERMISSION_DENIED = '42501';

export class PostgresConnection implements Connection {
  readonly driver: PgClient;
  readonly session: Session;
  private latest: Pipeline | undefined;

  constructor(
    private readonly owner: ConnectionOwner,
    private readonly cache: ConnectionCache<PgClient>,
    private readonly loan: Loan<PgClient>,
  ) {
    this.driver = loan.driver;
    this.session = Session.of(loan.driver);
    owner.pools.inUse.add(this);
  }

  get endedBy(): Connection['endedBy'] {
    return this.session.endedBy;
  }

  get canRunBehind(): boolean {
    const { pooled, distrustsRole } = this.owner.server;
    if (pooled || distrustsRole || this.session.foreignEncoding) return false;
    return this.latest?.written === true && this.cache.mayKeep(this.loan);
  }

  run(statements: Statement[]): Promise<Result[]> {
    return statements[0]?.sql.startsWith('begin') ? this.runOpening(statements, 1) : this.runAsContainer(statements);
  }

  runBehind(statements: Statement[]): Promise<Result[]> {
    this.session.reset();
    const results = this.send(statements, true);
    // Each pipeline ends in a Sync of its own, so the server answers them one after the other, as pg expects.
    this.latest!.submit(this.driver.connection);
    return results;
  }

  rollBack(): Promise<unknown> {
    // Its next user would otherwise commit what is left of this transaction.
    return this.send([ROLLBACK]).catch(() => this.discard());
  }

  query<T>(query: CompiledQuery, perform: () => Promise<T>): Promise<T> {
    const name = query.bindings?.length ? this.owner.repeated?.nameOf(query.sql) : undefined;
    if (name) query.options = { name, ...query.options };
    this.session.lastUser = 'application';
    holdWrites(this.driver.connection.stream);
    return perform().catch((error: unknown) => {
      // pg would go on using the plan that the server has dropped.
      if (isStalePlan(error)) this.cache.retire(this.driver);
      throw this.noted(error);
    });
  }

  interrupt(): void {
    // The server would not notice a closed socket until the statement ends.
    if (!this.owner.server.pooled) {
      this.owner.pools.track(this.cache.client.cancelQuery(this.driver));
      return this.discard();
    }
    // A pooler ignores the request once the client has gone.
    this.cache.retire(this.driver);
    this.owner.pools.track(requestCancel(this.driver).finally(() => this.discard()));
  }

  release(): void {
    if (!this.owner.pools.inUse.delete(this)) return;
    // Only the application's own BEGIN can have left one open, and the next user would commit it.
    if (this.session.inTransaction && this.session.lastUser === 'application') this.discard();
    this.cache.release(this.loan);
  }

  /** Nothing of the application's is in the transaction yet, so it can start again unnoticed. */
  private runOpening(statements: Statement[], runs: number): Promise<Result[]> {
    this.session.reset();
    return this.runAsContainer(statements).catch(async (error: unknown) => {
      // A wait for a lock has taken its time already.
      const passing = failureKind(error) === 'contention' && !hasCode(error, '55P03');
      if (!passing || runs === MAX_RUNS) throw error;
      await this.send([ROLLBACK]);
      return this.runOpening(statements, runs + 1);
    });
  }

  /** Runs the statements on the `mdb_` tables under the connection's own role, whatever the application has set. */
  private runAsContainer(statements: Statement[]): Promise<Result[]> {
    const { server } = this.owner;
    const { unsettled, foreignEncoding, user = server.user } = this.session;
    const otherUser = user !== server.user;
    if (!(unsettled || foreignEncoding || otherUser || server.distrustsRole)) return this.send(statements, true);
    const isOwn = (statement: Statement): boolean => server.word(statement).usesOwnTables;
    const [first, end] = [statements.findIndex(isOwn), statements.findLastIndex(isOwn) + 1];
    if (end === 0) return this.send(statements);
    const [use, restore] = ownSettings(server, otherUser);
    return this.send(statements.toSpliced(end, 0, restore).toSpliced(first, 0, use)).then((results) =>
      results.toSpliced(first, 1).toSpliced(end, 1),
    );
  }

  private send(statements: Statement[], trustingRole = false): Promise<Result[]> {
    const { server } = this.owner;
    this.session.lastUser = 'container';
    return new Promise((resolve, reject) => {
      const settle = (error: Error | null, results?: Result[]): void => {
        if (!error) return resolve(results!);
        // This error is the only sign of a role that was set for the session, or by a trigger.
        if (trustingRole && hasCode(error, PERMISSION_DENIED)) {
          server.distrustsRole = true;
          markRetryable(error);
        }
        if (hasCode(error, '26000')) {
          this.session.prepared.clear();
          this.owner.onForgottenStatement();
        }
        reject(this.noted(error));
      };
      this.latest = new Pipeline(statements, server, this.session.prepared, settle);
      this.driver.query(this.latest);
    });
  }

  private discard(): void {
    this.cache.retire(this.driver);
    this.driver.connection.stream.destroy();
  }

  private noted(error: unknown): unknown {
    if (isUnanswered(error) && !this.driver.connection.stream.destroyed) this.interrupt();
    // After a failover the old primary is read-only, and only a new connection finds the new one.
    if (hasCode(error, '25006') || isConnectionLost(error)) this.cache.retire(this.driver);
    return error;
  }
}
