import type { Socket } from 'node:net';
import type { Knex } from 'knex';
import type { Log } from '../../../beans/log';
import type { DatasourceModel, ModuleModel } from '../../../descriptors/model';
import {
  otherDatabaseError,
  read,
  type Connection,
  type Database,
  type Lane,
  type Statement,
  type TransactionModes,
} from '../database';
import { ServerPools } from '../server-pools';
import { digest } from '../keys';
import { MysqlConnection, type ConnectionOwner } from './connection';
import { MYSQL } from './dialect';
import { autocommits, exchange, inTransaction, type MysqlDriver } from './driver';
import { review, type Server } from './review';
import { SCRATCH_DATABASE } from './scratch';
import { StatementRunner } from './statements';

interface Address {
  host: string;
  port: number;
  socketPath?: string;
  localAddress?: string;
}

const BEGIN: Statement[] = [{ sql: 'start transaction read write' }];
/** The container's statements are compare-and-set: they must see the latest commit, and lock no gaps. */
const BEGIN_OWN: Statement[] = [{ sql: 'set transaction isolation level read committed' }, ...BEGIN];
const BEGIN_OWN_READ: Statement[] = [BEGIN_OWN[0]!, { sql: 'start transaction read only' }];
const KEEP_ALIVE_MS = 10_000;
/** The table, column or index exists, since a migration got this far before it was cut off. */
const ALREADY_DONE = new Set([1050, 1060, 1061]);
const MAX_IDLE_SECONDS = 31_536_000;

const DESCRIBE_SERVER = `select database() as name, @@max_allowed_packet as packet,
  @@innodb_flush_log_at_trx_commit as flushing`;

const prepared = new WeakSet<MysqlDriver>();

function withSockets(given: object | string, newSocket: () => Socket): object {
  const stream = ({ config: { host, port, socketPath, localAddress } }: { config: Address }): Socket =>
    socketPath
      ? newSocket().connect(socketPath)
      : newSocket().connect({ host, port, localAddress }).setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
  return { stream, ...(typeof given === 'string' ? { uri: given } : given) };
}

/** MySQL and MariaDB, through mysql2. */
export class MysqlDatabase implements Database, ConnectionOwner {
  static readonly dialect = MYSQL;
  static readonly scratch = SCRATCH_DATABASE;
  readonly dialect = MYSQL;
  readonly writeLock = undefined;
  readonly knex: Knex;
  readonly pools: ServerPools<MysqlDriver>;
  runner = new StatementRunner();
  private server!: Server;

  constructor(
    private readonly model: DatasourceModel,
    borrowed: Knex | undefined,
    readonly log: Log,
    poolSize: number,
  ) {
    this.pools = new ServerPools(model.knex, borrowed, log, poolSize, withSockets);
    this.knex = this.pools.main;
  }

  get schema(): string | undefined {
    return this.server?.name;
  }

  async open(): Promise<void> {
    // A new connection, since the application may have changed the database of one in its own pool.
    [this.server] = (await read<Server>(this, 'upkeep', { sql: DESCRIBE_SERVER })) as [Server];
    if (!this.server.name) throw new Error('it has no name, as in mysql://user:password@host/name');
    this.runner = new StatementRunner(this.server.name);
  }

  review(model: ModuleModel): Promise<void> {
    return review(this, this.server, model, this.log);
  }

  begin(_lane: Lane, { isolationLevel, readOnly }: TransactionModes = {}): Statement[] {
    const begin = readOnly ? BEGIN_OWN_READ.slice(1) : BEGIN;
    return isolationLevel ? [{ sql: `set transaction isolation level ${isolationLevel}` }, ...begin] : begin;
  }

  beginOwn(access: 'read' | 'write'): Statement[] {
    return access === 'read' ? BEGIN_OWN_READ : BEGIN_OWN;
  }

  needsLock(): boolean {
    return false;
  }

  async connect(lane: Lane): Promise<MysqlConnection> {
    const cache = this.pools.cacheOf(lane);
    const connection = new MysqlConnection(this, cache, cache.spare() ?? (await cache.acquire()));
    const { driver } = connection;
    if (!prepared.has(driver) || !autocommits(driver)) {
      prepared.add(driver);
      // If the connection is at fault, its next statement says so.
      if ((await exchange(driver, this.sessionSettings(lane))).error) connection.discard();
    }
    return connection;
  }

  async runInTransactionOf(given: object, statements: Statement[]): Promise<boolean> {
    // Any database of the server will do, since the statements name the tables in full.
    if (!('addCommand' in given)) throw otherDatabaseError();
    const driver = given as MysqlDriver;
    // Its last status is out of date after an error, such as the deadlock that has rolled it back.
    const { error } = await exchange(driver, ['do 0']);
    if (error) throw error;
    if (!inTransaction(driver) && autocommits(driver)) return false;
    await this.runner.run(driver, statements, () => driver.stream.destroy());
    return true;
  }

  hasOwnTable(table: string): Promise<boolean> {
    return this.hasTable(table);
  }

  async hasTable(table: string, schema = this.server.name): Promise<boolean> {
    const sql = 'select 1 from information_schema.tables where table_schema = ? and table_name = ?';
    return (await read(this, 0, { sql, values: [schema, table] })).length > 0;
  }

  /** DDL commits at once. So a step that an interrupted run has done is passed over. */
  alterOwnTables(statements: string[]): Promise<void> {
    return this.exclusively('tables', async (connection) => {
      for (const sql of statements) {
        await connection.run([{ sql }]).catch((error: { errno: number }) => {
          if (!ALREADY_DONE.has(error.errno)) throw error;
        });
      }
    });
  }

  migrateExclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.exclusively('migrations', work);
  }

  isExhausted(lane: Lane): boolean {
    return this.pools.cacheOf(lane).exhausted;
  }

  interruptAll(): void {
    this.pools.interruptAll();
  }

  close(): Promise<void> {
    return this.pools.close();
  }

  /** Without autocommit, what a bean writes outside a transaction would never be committed. */
  private sessionSettings(lane: Lane): string[] {
    const wait = Math.ceil(this.model.lockTimeoutMs / 1000);
    // An inner transaction that waits for its own caller's lock is a deadlock which the server cannot see.
    const inner =
      lane !== 0 && lane !== 'upkeep' ? `, innodb_lock_wait_timeout = ${wait}, lock_wait_timeout = ${wait}` : '';
    return [`set autocommit = 1${inner}`];
  }

  /** Holds a lock that outlasts DDL, and that the server frees if this process dies. */
  private async exclusively<T>(purpose: string, work: (connection: Connection) => Promise<T>): Promise<T> {
    const guard = await this.connect('upkeep');
    const lock = { sql: 'select get_lock(?, 1) as taken', values: [`mdb_${digest([this.server.name, purpose])}`] };
    try {
      await guard.run([{ sql: `set wait_timeout = ${MAX_IDLE_SECONDS}` }]);
      while ((await guard.run([lock]))[0]!.rows[0]!.taken !== 1);
      return await work(guard);
    } finally {
      guard.discard();
      guard.release();
    }
  }
}
