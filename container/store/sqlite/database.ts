import { mkdirSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as pause } from 'node:timers/promises';
import type { Knex } from 'knex';
import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import type { DatasourceModel } from '../../../descriptors/model';
import { messageOf } from '../../util/failures';
import { Semaphore } from '../../util/semaphore';
import {
  otherDatabaseError,
  read,
  write,
  stoppedError,
  type Access,
  type Connection,
  type Database,
  type Holder,
  type Lane,
  type Statement,
} from '../database';
import { classify, type Classified } from '../classify';
import { clientOf, runOnSqlite, type SqliteDriver } from '../knex-internals';
import { SQLITE_SYNTAX } from '../sql-words';
import { openPool } from '../pools';
import { BEGIN, LOCK_WAIT_MS, PRAGMAS, SqliteConnection } from './connection';
import { SQLITE } from './dialect';
import { SCRATCH_FILE } from './scratch';
import { StatementCache } from './statement-cache';
import { hasCause } from '../errors';

const MAX_TURN_MS = 20;
const MIGRATION_TRIES = 100;
const MIGRATION_RACE = /is locked|already locked|_migrations(_lock)?\W+ already exists/i;

const ASK_FILE: Statement = { sql: "select file from pragma_database_list where name = 'main'" };

const fileLocks = new Map<string, Semaphore>();
const memoryLocks = new WeakMap<Knex, Semaphore>();
const configured = new WeakSet<object>();

function sharedLock<Key>(
  locks: { get(key: Key): Semaphore | undefined; set(key: Key, lock: Semaphore): unknown },
  key: Key,
): Semaphore {
  const lock = locks.get(key) ?? new Semaphore(1);
  locks.set(key, lock);
  return lock;
}

/** One writing connection behind an in-process lock, and one for reads, which WAL lets pass the writer. */
export class SqliteDatabase implements Database {
  static readonly dialect = SQLITE;
  static readonly scratch = SCRATCH_FILE;
  readonly dialect = SQLITE;
  readonly schema = undefined;
  readonly knex: Knex;
  readonly singleWriter = true;
  private readonly writeLock: Semaphore;
  /** An in-memory database exists on one connection only. */
  private readonly reader: Knex | undefined;
  /** None for the application's own instance, which could not close a connection that had statements of ours. */
  private readonly caches: Map<SqliteDriver, StatementCache> | undefined;
  /** As SQLite itself names it. */
  private file: unknown;
  private yieldedAt = 0;
  private closed = false;

  constructor(
    model: DatasourceModel,
    private readonly borrowed: Knex | undefined,
    log: Log,
  ) {
    const { filename } = model.knex.connection as { filename: string };
    const inMemory = filename === ':memory:' || filename === '';
    const config = { useNullAsDefault: true, ...model.knex, pool: { ...model.knex.pool, min: 1, max: 1 } };
    if (!inMemory) mkdirSync(dirname(filename), { recursive: true });
    this.caches = model.preparedStatements && !borrowed ? new Map() : undefined;
    this.knex = borrowed ?? openPool(config, log);
    this.reader = inMemory ? undefined : openPool(config, log);
    this.writeLock = inMemory
      ? sharedLock(memoryLocks, this.knex)
      : sharedLock(fileLocks, join(realpathSync(dirname(filename)), basename(filename)));
  }

  async open(): Promise<void> {
    const connection = await this.connect(0, 'write');
    this.file = (await connection.run([ASK_FILE]).finally(() => connection.release()))[0]!.rows[0]!.file;
  }

  begin(): Statement[] {
    return [BEGIN];
  }

  beginOwn(access: Access, statementCount: number): Statement[] {
    return access === 'write' && statementCount > 1 ? [BEGIN] : [];
  }

  async runInTransactionOf(driver: object, statements: Statement[]): Promise<boolean> {
    if ('query' in driver) throw otherDatabaseError();
    const client = clientOf(this.knex);
    const { rows } = await runOnSqlite(client, driver, ASK_FILE, true);
    if (rows[0]?.file !== this.file) throw otherDatabaseError();
    for (const statement of statements) await runOnSqlite(client, driver, statement, false);
    return true;
  }

  hasOwnTable(table: string): Promise<boolean> {
    return this.hasTable(table);
  }

  async hasTable(table: string): Promise<boolean> {
    const sql = "select 1 from sqlite_master where type = 'table' and name = ?";
    return (await read(this, 0, { sql, values: [table] })).length > 0;
  }

  async alterOwnTables(statements: string[]): Promise<void> {
    await write(
      this,
      0,
      statements.map((sql) => ({ sql })),
    );
  }

  /** knex fails, rather than waits, when two processes migrate at once. */
  async migrateExclusively<T>(work: () => Promise<T>, lockTable: string): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await work();
      } catch (error) {
        const racing = hasCause(error, 'contention') || MIGRATION_RACE.test(messageOf(error));
        if (!racing || tries === MIGRATION_TRIES) throw error;
        await pause(50 + Math.random() * 200);
        // Each of them may have added the lock's row, and knex cannot take a lock that has two.
        const table = `"${lockTable.replaceAll('"', '""')}"`;
        const sql = `delete from ${table} where rowid > (select min(rowid) from ${table})`;
        if (await this.hasTable(lockTable)) await write(this, 0, [{ sql }]);
      }
    }
  }

  classify(sql: string): Classified {
    return classify(sql, SQLITE_SYNTAX);
  }

  lockFor(access: Access): Semaphore | undefined {
    return access === 'write' || !this.reader ? this.writeLock : undefined;
  }

  async connect(_lane: Lane, access: Access, holder?: Holder): Promise<Connection> {
    const lock = this.lockFor(access);
    if (lock && !(await lock.acquire(LOCK_WAIT_MS))) {
      throw new MdbError(
        'MDB_LOCK_TIMEOUT',
        `Another transaction has held SQLite's write lock for ${LOCK_WAIT_MS / 1000} s; keep transactions short, or use PostgreSQL`,
      );
    }
    let connection: SqliteConnection | undefined;
    try {
      // better-sqlite3 never waits, so a long backlog would otherwise keep sockets and timers from their turn.
      if (lock && performance.now() - this.yieldedAt > MAX_TURN_MS) {
        await nextTurn();
        this.yieldedAt = performance.now();
      }
      if (this.closed) throw stoppedError();
      const client = clientOf(lock ? this.knex : this.reader!);
      const pooled = (await client.acquireConnection()) as SqliteDriver;
      connection = new SqliteConnection(client, pooled, this.cached(pooled), lock, holder);
      if (!configured.has(pooled)) {
        await connection.run(PRAGMAS);
        configured.add(pooled);
      }
      const restoring = connection.restoreSession();
      if (restoring) await restoring;
      return connection;
    } catch (error) {
      (connection ?? lock)?.release();
      throw error;
    }
  }

  interruptAll(): void {
    // A file cannot go silent: a long wait means a long transaction, which has a timeout of its own.
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const cache of this.caches?.values() ?? []) cache.close();
    await this.reader?.destroy();
    if (!this.borrowed) await this.knex.destroy();
  }

  private cached(pooled: SqliteDriver): SqliteDriver {
    if (!this.caches || this.closed) return pooled;
    if (!this.caches.has(pooled)) this.caches.set(pooled, new StatementCache(pooled));
    return this.caches.get(pooled)!;
  }
}
