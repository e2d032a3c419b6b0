import { setTimeout as pause } from 'node:timers/promises';
import type { Semaphore } from '../../util/semaphore';
import {
  returnsRows,
  ROLLBACK,
  type CompiledQuery,
  type Connection,
  type Result,
  type Row,
  type Statement,
} from '../database';
import { isTransient } from '../errors';
import type { KnexClient } from '../knex-internals';
import type { SqliteDriver } from './statement-cache';

// A deferred transaction that turns from reading to writing fails at once when another process is writing.
export const BEGIN: Statement = { sql: 'begin immediate', prepare: true };
export const LOCK_WAIT_MS = 60_000;
const INTERRUPT_EVERY_MS = 20;
export const PRAGMAS = ['busy_timeout = 1000', 'journal_mode = WAL', 'synchronous = FULL', 'foreign_keys = ON'].map(
  (pragma): Statement => ({ sql: `pragma ${pragma}` }),
);

export class SqliteConnection implements Connection {
  private interrupted = false;
  private querying = false;
  private interruptTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly client: KnexClient,
    private readonly pooled: SqliteDriver,
    readonly driver: SqliteDriver,
    private readonly lock: Semaphore | undefined,
  ) {}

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

  async query<T>(_query: CompiledQuery, perform: () => Promise<T>): Promise<T> {
    this.querying = true;
    try {
      return await perform();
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

  private async runOne({ sql, values = [] }: Statement): Promise<Result> {
    const reads = returnsRows(sql);
    const { response, context } = (await this.client.query(this.driver, {
      sql,
      bindings: values,
      method: reads ? 'raw' : 'update',
    })) as { response: Row[]; context?: { changes: number } };
    return reads ? { rows: response, count: response.length } : { rows: [], count: context?.changes ?? 0 };
  }

  /** Retries while another process holds the file's lock, in short waits so that it can be interrupted. */
  private async runWhenUnlocked(statement: Statement): Promise<Result> {
    const giveUpAt = performance.now() + LOCK_WAIT_MS;
    for (;;) {
      try {
        return await this.runOne(statement);
      } catch (error) {
        if (!isTransient(error) || this.interrupted || performance.now() > giveUpAt) throw error;
        await pause(5);
      }
    }
  }
}
