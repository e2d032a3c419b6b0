import type { Socket } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';
import type { Knex } from 'knex';
import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import type { DatasourceModel, ModuleModel } from '../../../descriptors/model';
import { hasCode } from '../../util/failures';
import {
  otherDatabaseError,
  read,
  runOwn,
  write,
  type Access,
  type Database,
  type Lane,
  type Result,
  type Statement,
  type TransactionModes,
} from '../database';
import { ServerPools } from '../server-pools';
import { PostgresConnection, type ConnectionOwner } from './connection';
import { POSTGRES, quoted } from './dialect';
import { Pipeline } from './pipeline';
import { ASK_REPERTOIRE, Repertoire } from './repertoire';
import { refuseSchemaChange } from './review';
import { POSTGRES_SCRATCH } from './scratch';
import { Server } from './server';
import type { PgClient } from './session';
import { RepeatedQueries } from './statement-names';

const BEGIN: Statement[] = [{ sql: 'begin', prepare: true }];
/** The container's statements are compare-and-set, and rely on seeing the latest commit. */
const BEGIN_OWN: Statement[] = [{ sql: 'begin isolation level read committed', prepare: true }];

/** Without these, a server that goes silent holds a connection for ever. */
const LIVENESS = { keepAlive: true, keepAliveInitialDelayMillis: 10_000, connectionTimeoutMillis: 10_000 };

/** Otherwise the server keeps the locks of a host that has vanished for two hours, and redeliveries wait behind them. */
const WATCH_CLIENT: Statement[] = Object.entries({ idle: 10, interval: 5, count: 3 }).map(([name, value]) => ({
  sql: `set tcp_keepalives_${name} = ${value}`,
}));

const ASK_SETTINGS: Statement = {
  sql: `select pg_backend_pid() as pid, current_setting('role') as role, current_setting('server_encoding') as encoding,
    current_setting('synchronous_commit') as durability, current_setting('default_transaction_isolation') as isolation, current_setting('session_authorization') as "user",
    current_database() as name,
    coalesce((select nspname from pg_namespace where oid =
      (select relnamespace from pg_class where oid = to_regclass('mdb_migrations'))), current_schema()) as schema`,
};

const ASK_NAME: Statement = { sql: 'select current_database() as name' };

interface Settings {
  pid: number;
  user: string;
  role: string;
  encoding: string;
  durability: string;
  isolation: string;
  name: string;
  schema: string | null;
}

const POOLER_REMEDY = 'set `datasource.preparedStatements: false`';

/** Outside a transaction the server refuses these, and so whatever follows them. */
const NEED_TRANSACTION: Statement[] = [{ sql: 'savepoint open' }, { sql: 'release savepoint open' }];
const NO_TRANSACTION = '25P01';

/** In that mode pg runs neither the container's own batches of statements nor cursors. */
function refusePipelineMode({ pipeline }: PgClient): void {
  if (pipeline)
    throw new MdbError(
      'MDB_UNSUPPORTED',
      "pg's `pipeline: true` is not supported, so remove it from the connection's settings",
    );
}

function withSockets(given: object | string, stream: () => Socket): object {
  return { ...LIVENESS, stream, ...(typeof given === 'string' ? { connectionString: given } : given) };
}

export class PostgresDatabase implements Database, ConnectionOwner {
  static readonly dialect = POSTGRES;
  static readonly scratch = POSTGRES_SCRATCH;
  readonly dialect = POSTGRES;
  readonly writeLock = undefined;
  readonly knex: Knex;
  readonly server = new Server();
  readonly pools: ServerPools<PgClient>;
  readonly repeated: RepeatedQueries | undefined;
  snapshotWrites = false;
  private readonly beginInner: Statement[];
  private warnedOfForgetting = false;
  private name: string | undefined;
  /** Where the `mdb_` tables would be without `datasource.schema`. */
  private schemaOnPath: string | null = null;
  /** The application's connections that have been found to be on this database. */
  private readonly known = new WeakSet<object>();

  constructor(
    private readonly model: DatasourceModel,
    borrowed: Knex | undefined,
    private readonly log: Log,
    poolSize: number,
  ) {
    this.pools = new ServerPools(model.knex, borrowed, log, poolSize, withSockets);
    this.knex = this.pools.main;
    this.repeated = model.preparedStatements === 'all' ? new RepeatedQueries() : undefined;
    // An inner transaction that waits for its own caller's lock is a deadlock which the server cannot see.
    this.beginInner = [...BEGIN, { sql: `set local lock_timeout = ${Math.ceil(model.lockTimeoutMs)}`, prepare: true }];
  }

  get schema(): string | undefined {
    return this.server.schema;
  }

  async open(): Promise<void> {
    const { server, model, log } = this;
    const connection = await this.connect(0);
    try {
      refusePipelineMode(connection.driver);
      const settings = (await connection.run([ASK_SETTINGS]))[0]!.rows[0] as unknown as Settings;
      server.schema = model.schema ?? settings.schema ?? undefined;
      this.snapshotWrites = ['repeatable read', 'serializable'].includes(settings.isolation);
      server.user = settings.user;
      this.name = settings.name;
      this.schemaOnPath = settings.schema;
      server.role = settings.role;
      server.serializable = settings.isolation === 'serializable';
      server.pooled = settings.pid !== connection.driver.processID;
      server.prepares = server.pooled ? model.preparedStatements === 'all' : model.preparedStatements !== false;
      if (server.pooled && model.preparedStatements === true) {
        log.warn(
          `A pooler such as PgBouncer stands before the database, so nothing is prepared; ${POOLER_REMEDY} to say so`,
        );
      }
      if (settings.durability === 'off') {
        log.warn(
          'synchronous_commit is off, so a crash of the database can lose the work of acknowledged messages; turn it on',
        );
      }
      if (settings.encoding === 'UTF8' || settings.encoding === 'SQL_ASCII') return;
      const [, asked] = await runOwn(this, connection, 'read', ASK_REPERTOIRE);
      server.repertoire = new Repertoire(asked!.rows[0]!.characters as string);
    } finally {
      connection.release();
    }
  }

  async review(model: ModuleModel): Promise<void> {
    if (this.schemaOnPath !== null) await refuseSchemaChange(this, model, this.schemaOnPath);
  }

  onForgottenStatement(): void {
    if (!this.warnedOfForgetting)
      this.log.warn(`The database has forgotten a prepared statement. Behind a pooler, ${POOLER_REMEDY}`);
    this.warnedOfForgetting = true;
  }

  begin(lane: Lane, modes?: TransactionModes): Statement[] {
    const begin = lane === 0 || lane === 'upkeep' ? BEGIN : this.beginInner;
    const asked = [modes?.isolationLevel && `isolation level ${modes.isolationLevel}`, modes?.readOnly && 'read only'];
    const words = asked.filter(Boolean).join(' ');
    return words ? [{ sql: `begin ${words}`, prepare: true }, ...begin.slice(1)] : begin;
  }

  beginOwn(access: Access, statementCount: number, lane?: Lane): Statement[] {
    // One query sees the latest commit at any level below serializable, and no bean can change these connections.
    const bare = lane === 'upkeep' && access === 'read' && statementCount === 1 && !this.server.serializable;
    return bare ? [] : BEGIN_OWN;
  }

  async runInTransactionOf(driver: object, statements: Statement[]): Promise<boolean> {
    if (!('escapeLiteral' in driver)) throw otherDatabaseError();
    const client = driver as unknown as PgClient;
    refusePipelineMode(client);
    const run = (some: Statement[]): Promise<Result[]> =>
      new Promise((resolve, reject) => {
        const unprepared = some.map((statement) => ({ ...statement, prepare: false }));
        const settle = (error: Error | null, results?: Result[]): void => (error ? reject(error) : resolve(results!));
        client.query(new Pipeline(unprepared, this.server, new Set(), settle));
      });
    if (!this.known.has(client)) {
      if ((await run([ASK_NAME]))[0]!.rows[0]!.name !== this.name) throw otherDatabaseError();
      this.known.add(client);
    }
    return run([...NEED_TRANSACTION, ...statements]).then(
      () => true,
      (error: Error) => (hasCode(error, NO_TRANSACTION) ? false : Promise.reject(error)),
    );
  }

  hasOwnTable(table: string): Promise<boolean> {
    return this.hasTable(table, this.server.schema);
  }

  async hasTable(table: string, schema?: string): Promise<boolean> {
    const name = schema ? `${quoted(schema)}.${quoted(table)}` : quoted(table);
    return (await read(this, 0, { sql: 'select 1 where to_regclass(?) is not null', values: [name] })).length > 0;
  }

  async alterOwnTables(statements: string[]): Promise<void> {
    const { schema } = this.model;
    // Even with IF NOT EXISTS, creating a schema takes a right that the user of an existing one need not have.
    const absent = { sql: 'select 1 where to_regnamespace(?) is null', values: [quoted(schema ?? '')] };
    const create = schema !== undefined && (await read(this, 0, absent)).length > 0;
    const first = [
      'select pg_advisory_xact_lock(1835295232)',
      ...(create ? [`create schema if not exists ${quoted(schema)}`] : []),
    ];
    await write(
      this,
      0,
      [...first, ...statements].map((sql) => ({ sql })),
    );
  }

  async migrateExclusively<T>(work: () => Promise<T>): Promise<T> {
    const guard = await this.connect('upkeep');
    try {
      await guard.run(BEGIN_OWN);
      // Polled, since a statement that waits would in turn hold up a CREATE INDEX CONCURRENTLY.
      while ((await guard.run([{ sql: 'select 1 where pg_try_advisory_xact_lock(1835295233)' }]))[0]!.count === 0)
        await pause(100);
      return await work();
    } finally {
      await guard.rollBack();
      guard.release();
    }
  }

  needsLock(): boolean {
    return false;
  }

  async connect(lane: Lane): Promise<PostgresConnection> {
    const cache = this.pools.cacheOf(lane);
    const connection = new PostgresConnection(this, cache, cache.spare() ?? (await cache.acquire()));
    // Behind a pooler, the session is not ours to set.
    if (this.server.prepares && !this.server.pooled && !connection.session.configured) {
      connection.session.configured = true;
      // If the connection is at fault, its next statement says so.
      await connection.run(WATCH_CLIENT).catch(() => {});
    }
    return connection;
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
}
