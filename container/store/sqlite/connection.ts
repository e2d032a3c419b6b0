import { setTimeout as pause } from 'node:timers/promises';
import type { Semaphore } from '../../util/semaphore';
import { classify } from '../classify';
import {
  OUTSIDE_BEANS,
  returnsRows,
  ROLLBACK,
  type CompiledQuery,
  type Connection,
  type Holder,
  type Result,
  type Row,
  type Statement,
} from '../database';
import { failedHere, hasCause } from '../errors';
import { runOnSqlite, type KnexClient, type SqliteAnswer, type SqliteDriver } from '../knex-internals';
import { SQLITE_SYNTAX } from '../sql-words';
import { mayBeRounded, refuseRounded, withoutBigint } from './integers';
import { noteSession } from './session';

// A deferred transaction that turns from reading to writing fails at once when another process is writing.
export const BEGIN: Statement = { sql: 'begin immediate', prepare: true };
export const LOCK_WAIT_MS = 60_000;
const ASK_LAST_ID: Statement = { sql: 'select cast(last_insert_rowid() as text) as id' };
const INTERRUPT_EVERY_MS = 20;
export const PRAGMAS = ['busy_timeout = 1000', 'journal_mode = WAL', 'synchronous = FULL', 'foreign_keys = ON'].map(
  (pragma): Statement => ({ sql: `pragma ${pragma}` }),
);

/** The connections whose session a bean or a transaction has changed. */
const changed = new WeakMap<SqliteDriver, { by: Holder | undefined; restore(): Promise<void> }>();

export class SqliteConnection implements Connection {
  private interrupted = false;
  private querying = false;
  private interruptTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly client: KnexClient,
    private readonly pooled: SqliteDriver,
    readonly driver: SqliteDriver,
    private readonly lock: Semaphore | undefined,
    private readonly holder?: Holder,
  ) {}

  /** Undoes what an earlier user has set, unless that user is still at work. */
  restoreSession(): Promise<void> | undefined {
    const change = changed.get(this.pooled);
    if (!change || change.by?.ended === false) return undefined;
    changed.delete(this.pooled);
    return change.restore();
  }

  async run(statements: Statement[]): Promise<Result[]> {
    const results: Result[] = [];
    for (const statement of statements) {
      const waitsForLock = statement === BEGIN || statements.length === 1 || statements === PRAGMAS;
      results.push(await (waitsForLock ? this.runWhenUnlocked(statement) : this.runOne(statement)));
    }
    return results;
  }

  rollBack(): Promise<unknown> {
    // After some errors SQLite has rolled back by itself, and says that there is no transaction.
    return this.run([ROLLBACK]).catch(() => {});
  }

  async query<T>(query: CompiledQuery, perform: () => Promise<T>): Promise<T> {
    const { sql, bindings } = query;
    if (this.client.driverName === 'sqlite3') query.bindings = bindings?.map(withoutBigint);
    if (this.holder !== OUTSIDE_BEANS && !changed.has(this.pooled) && classify(sql, SQLITE_SYNTAX).usesSession) {
      const run = async (sql: string): Promise<Row[]> =>
        (await runOnSqlite(this.client, this.pooled, { sql }, true)).rows;
      changed.set(this.pooled, { by: this.holder, restore: await noteSession(run) });
    }
    this.querying = true;
    try {
      const answer = await perform();
      await this.keepExact(answer as SqliteAnswer | Row[]);
      return answer;
    } catch (error) {
      throw failedHere(error);
    } finally {
      this.querying = false;
      clearInterval(this.interruptTimer);
    }
  }

  interrupt(): void {
    this.interrupted = true;
    this.driver.interrupt?.();
    // SQLite ignores an interrupt that comes while the statement is still queued for a thread.
    clearInterval(this.interruptTimer);
    if (this.querying) this.interruptTimer = setInterval(() => this.driver.interrupt?.(), INTERRUPT_EVERY_MS);
  }

  release(): void {
    this.client.pool?.release(this.pooled);
    this.lock?.release();
  }

  /** A stream's answer is its rows alone. */
  private async keepExact(answer: SqliteAnswer | Row[]): Promise<void> {
    if (Array.isArray(answer)) return refuseRounded(answer);
    const { response, context } = answer;
    if (Array.isArray(response)) return refuseRounded(response as Row[]);
    if (!context || !mayBeRounded(context.lastID)) return;
    answer.context = { changes: context.changes, lastID: (await this.runOne(ASK_LAST_ID)).rows[0]!.id };
  }

  private runOne(statement: Statement): Promise<Result> {
    return runOnSqlite(this.client, this.driver, statement, returnsRows(statement.sql)).catch((error: unknown) =>
      Promise.reject(failedHere(error)),
    );
  }

  /** Retries while another process holds the file's lock, in short waits so that it can be interrupted. */
  private async runWhenUnlocked(statement: Statement): Promise<Result> {
    const giveUpAt = performance.now() + LOCK_WAIT_MS;
    for (;;) {
      try {
        return await this.runOne(statement);
      } catch (error) {
        if (!hasCause(error, 'contention') || this.interrupted || performance.now() > giveUpAt) throw error;
        await pause(5);
      }
    }
  }
}
