import type { Writable } from 'node:stream';
import type { Knex } from 'knex';
import type { CompiledQuery, Result, Row, Statement } from './database';

// Every member of knex that the container uses and knex does not document is named here, and nowhere else.
// Check this file against knex's source before widening knex's range in package.json.

/** The members of a knex client that manage and use its connections. */
export interface KnexClient {
  config: Knex.Config;
  driverName: string;
  pool?: Record<'numUsed' | 'numFree' | 'numPendingAcquires' | 'numPendingCreates', () => number> & {
    max: number;
    release(connection: object): boolean;
  };
  connectionSettings: object;
  acquireConnection(): Promise<object>;
  acquireRawConnection(): Promise<object>;
  destroyRawConnection(connection: object): Promise<unknown>;
  query(connection: object, query: object): Promise<unknown>;
  cancelQuery(connection: object): Promise<unknown>;
}

export function clientOf(instance: Knex): KnexClient {
  return instance.client as KnexClient;
}

/** knex hides the password in the settings of an instance that exists, so a spread alone would lose it. */
export function withPassword(settings: object): object {
  const { password } = settings as { password?: unknown };
  return { ...settings, ...(password !== undefined && { password }) };
}

export type SqliteCallback = (error: Error | null, rows?: unknown) => void;

export interface SqlitePrepared {
  run(bindings: unknown, callback: SqliteCallback): void;
  all(bindings: unknown, callback: SqliteCallback): void;
  finalize?(): void;
}

/** What knex calls on a connection: `prepare` on better-sqlite3's, `run` and `all` on sqlite3's. */
export interface SqliteDriver {
  prepare(sql: string, callback?: SqliteCallback): SqlitePrepared;
  run(sql: string, bindings: unknown, callback: SqliteCallback): void;
  all(sql: string, bindings: unknown, callback: SqliteCallback): void;
  interrupt?(): void;
}

/** What knex's client answers a query with, on either SQLite driver. */
export interface SqliteAnswer {
  response?: unknown;
  context?: { changes: number; lastID: unknown };
}

/** Runs a statement on a connection of either SQLite driver, for its rows or else for its count of changes. */
export async function runOnSqlite(
  client: KnexClient,
  driver: object,
  { sql, values = [] }: Statement,
  forRows: boolean,
): Promise<Result> {
  const answer = await client.query(driver, { sql, bindings: values, method: forRows ? 'raw' : 'update' });
  const { response, context } = answer as SqliteAnswer & { response: Row[] };
  return forRows ? { rows: response, count: response.length } : { rows: [], count: context?.changes ?? 0 };
}

interface Pooled {
  __knex__disposed?: unknown;
}

/** knex's pool replaces a retired connection when it next comes to it. */
export function retire(connection: object): void {
  (connection as Pooled).__knex__disposed ||= 'retired';
}

export function isRetired(connection: object): boolean {
  return Boolean((connection as Pooled).__knex__disposed);
}

/** Closes a connection that is on loan, and takes it out of its pool at once. */
export function closeInPool(client: KnexClient, connection: object): void {
  retire(connection);
  client.pool?.release(connection);
  // The pool drops a retired connection only when somebody asks for one.
  client.acquireConnection().then(
    (next) => client.pool?.release(next),
    () => {},
  );
}

export interface Opener<Driver> {
  open(settings: object): Promise<Driver>;
  close(driver: Driver): Promise<unknown>;
}

/** Has an instance get each new connection from `connect`, which is given the instance's settings. */
export function connectThrough<Driver extends object>(
  instance: Knex,
  connect: (settings: object, opener: Opener<Driver>) => Promise<Driver>,
): void {
  const client = clientOf(instance);
  const acquire = client.acquireRawConnection.bind(client);
  const open = (settings: object): Promise<Driver> => {
    const own = client.connectionSettings;
    client.connectionSettings = settings;
    try {
      // It reads the settings before it first waits.
      return acquire() as Promise<Driver>;
    } finally {
      client.connectionSettings = own;
    }
  };
  const close = (driver: Driver): Promise<unknown> => client.destroyRawConnection(driver);
  client.acquireRawConnection = () => connect(client.connectionSettings, { open, close });
}

export type TransactionBody = (trx: Knex) => unknown;

/** The placeholder that knex is given in place of a connection while it runs a query. */
export interface Ticket<Target> {
  target: Target;
}

/** One query of knex's, which can run on any of the driver's connections. */
export interface RoutedQuery {
  compiled: CompiledQuery;
  run(driver: object): Promise<unknown>;
}

export interface RoutedStream extends RoutedQuery {
  stream: Writable;
  /** Reads through a cursor. */
  pipe(driver: object, into: Writable): Promise<unknown>;
  /** Reads every row at once, where the driver has no cursor. */
  rows(driver: object): Promise<unknown[]>;
}

/** What a routed knex instance does in place of taking a connection from its pool. */
export interface Routes<Target> {
  query(ticket: Ticket<Target>, query: RoutedQuery): Promise<unknown>;
  stream(ticket: Ticket<Target>, query: RoutedStream): Promise<void>;
  cancel(ticket: Ticket<Target>): void;
  transaction(target: Target, body: TransactionBody, config?: Knex.TransactionConfig): Promise<unknown>;
  destroy(): Promise<void>;
}

interface Runner {
  client: Client;
  connection?: Ticket<unknown>;
  run(): Promise<unknown>;
}

interface Client {
  /** Ours: set on a routed client. */
  target: () => unknown;
  queryBuilder(): { table(name: unknown, options: unknown): unknown };
  query(connection: object, query: CompiledQuery): Promise<unknown>;
  stream(connection: object, query: CompiledQuery, stream: unknown, options: unknown): Promise<unknown>;
  runner(builder: unknown): Runner;
  transaction(body: TransactionBody, ...rest: unknown[]): Promise<unknown>;
}

/** A runner that has its ticket beforehand does not wait to acquire and release one. */
function runWithTicket(this: Runner): Promise<unknown> {
  this.connection = { target: this.client.target() };
  return (Object.getPrototypeOf(this) as Runner).run.call(this);
}

/** Where an instance that a `KnexRouter` made sends its queries now; undefined for any other instance. */
export function targetOf(instance: Knex): unknown {
  return (instance.client as Partial<Client>).target?.();
}

/**
 * Makes knex instances whose queries follow `routes`. Each is two small objects that inherit from the real instance,
 * where a knex transactor would be rebuilt, method by method, for every message.
 */
export class KnexRouter<Target> {
  private readonly template: Client;

  constructor(
    private readonly knex: Knex,
    routes: Routes<Target>,
  ) {
    const real = knex.client as Client;
    const dialect = Object.getPrototypeOf(real) as Client;
    const routed = (compiled: CompiledQuery): RoutedQuery => ({
      compiled,
      run: (driver) => real.query(driver, compiled),
    });
    this.template = Object.assign(Object.create(real) as Client, {
      transacting: true,
      canCancelQuery: true,
      runner(this: Client, builder: unknown): Runner {
        return Object.assign(dialect.runner.call(this, builder), { run: runWithTicket });
      },
      acquireConnection(this: Client): Promise<Ticket<unknown>> {
        return Promise.resolve({ target: this.target() });
      },
      releaseConnection: () => Promise.resolve(),
      query: (ticket: Ticket<Target>, query: CompiledQuery | string) =>
        routes.query(ticket, routed(typeof query === 'string' ? { sql: query } : query)),
      stream: (ticket: Ticket<Target>, query: CompiledQuery, stream: Writable, options: unknown) =>
        routes.stream(ticket, {
          ...routed(query),
          stream,
          pipe: (driver, into) => real.stream(driver, query, into, options),
          rows: async (driver) => ((await real.query(driver, query)) as { response: unknown[] }).response,
        }),
      cancelQuery: async (ticket: Ticket<Target>) => routes.cancel(ticket),
      async transaction(this: Client, body: TransactionBody, config?: Knex.TransactionConfig): Promise<unknown> {
        return routes.transaction(this.target() as Target, body, config);
      },
      destroy: () => routes.destroy(),
    });
  }

  for(target: () => Target): Knex {
    const real = this.knex as Knex & { context: object };
    const client = this.clientFor(target);
    const context = Object.create(real.context) as { client: Client };
    context.client = client;
    const db = (table?: unknown, options?: unknown): unknown =>
      table ? client.queryBuilder().table(table, options) : client.queryBuilder();
    db.context = context;
    return Object.setPrototypeOf(db, real) as Knex;
  }

  /**
   * Routes the real instance too, whenever there is a `target`. At other times its transactions are knex's own, with
   * their callbacks passed through `wrap`. Returns the undoing.
   */
  intercept(target: () => Target | undefined, wrap: (body: TransactionBody) => TransactionBody): () => void {
    const real = this.knex.client as Client;
    const routed = this.clientFor(target);
    const { runner, transaction } = real;
    let active = true;
    real.runner = function (builder) {
      return this === real && active && target() ? routed.runner(builder) : runner.call(this, builder);
    };
    real.transaction = function (body, ...rest) {
      if (this !== real || !active) return transaction.call(this, body, ...rest);
      return target() ? routed.transaction(body, ...rest) : transaction.call(this, wrap(body), ...rest);
    };
    const wrapper = real.runner;
    return () => {
      active = false;
      // Another module may have wrapped the same instance since.
      if (real.runner === wrapper) Object.assign(real, { runner, transaction });
    };
  }

  private clientFor(target: () => unknown): Client {
    const client = Object.create(this.template) as Client;
    client.target = target;
    return client;
  }
}
