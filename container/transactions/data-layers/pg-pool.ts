import { AsyncResource } from 'node:async_hooks';
import { EventEmitter } from 'node:events';
import pg from 'pg';
import { IllegalStateError, MdbError } from '../../../beans/errors';
import { checkouts, refuseConnectionHooks, type Checkout, type CheckoutSource, type DriverStatement } from './checkout';
import { keepPrismaCallersApart } from './prisma';

type Callback = (error: Error | undefined, ...results: unknown[]) => void;
type Parser = (value: string) => unknown;
type Runner = Pick<Checkout, 'run'>;

/** A query that speaks the protocol itself, such as a cursor or a COPY stream. */
interface Submittable {
  text?: string;
  cursor?: Submittable;
  callback?: Callback;
  submit(connection: unknown): unknown;
  handleError(error: unknown): void;
  close?(...args: unknown[]): unknown;
  [handler: string]: unknown;
}

const EVENTS = ['notice', 'notification', 'error', 'end'];
const HANDLERS = ['RowDescription', 'DataRow', 'PortalSuspended', 'CommandComplete', 'Error', 'ReadyForQuery'];

function answer(command: string): pg.QueryResult {
  return { command, rowCount: null, oid: 0, rows: [], fields: [] };
}

/** The connection is busy until the last row has been read, or the cursor is closed. */
function submit(runner: Runner, query: Submittable): Submittable {
  const cursor = query.cursor ?? query;
  const { close } = cursor;
  let closed = false;
  let submitted = false;
  // A cursor that has not been submitted yet ignores `close`, and would then keep the connection for ever.
  if (close) cursor.close = (...args) => ((closed = true), close.apply(cursor, args));
  let finish: (error?: unknown) => void = () => {};
  for (const event of HANDLERS) {
    const handle = query[`handle${event}`] as ((...args: unknown[]) => void) | undefined;
    // Bound, so that the reader's callbacks stay in its transaction.
    query[`handle${event}`] = AsyncResource.bind((...args: unknown[]) => {
      if (event === 'Error') finish(args[0]);
      if (event === 'ReadyForQuery') finish();
      handle?.apply(query, args);
    });
  }
  const perform = (driver: object): Promise<unknown> =>
    new Promise((resolve, reject) => {
      if (closed) return resolve(undefined);
      submitted = true;
      finish = (error) => (error ? reject(error) : resolve(undefined));
      (driver as pg.Client).query(query as pg.Submittable);
    });
  const answer = (): never => {
    throw new IllegalStateError('Give BEGIN, COMMIT and ROLLBACK to the pool as text, not as a query object');
  };
  runner
    .run({ sql: cursor.text ?? '', perform, answer })
    .catch((error: unknown) => submitted || query.handleError(error));
  return query;
}

/** pg's `query`, in all its forms. `prepare` may adjust the query once its connection is known. */
function query(
  runner: Runner,
  [given, ...rest]: unknown[],
  prepare?: (driver: pg.Client, config: pg.QueryConfig) => (() => void) | undefined,
): unknown {
  if (given === null || given === undefined) throw new TypeError('Client was passed a null or undefined query');
  const config = (typeof given === 'string' ? { text: given } : given) as pg.QueryConfig & Partial<Submittable>;
  const callback = (rest.find((argument) => typeof argument === 'function') ?? config.callback) as Callback | undefined;
  if (config.submit) return submit(runner, Object.assign(config as Submittable, callback && { callback }));

  const values = (typeof rest[0] === 'function' ? undefined : (rest[0] as unknown[])) ?? config.values;
  // By name, since template libraries compute these in getters.
  const copy = { ...config, text: config.text, name: config.name, values, callback: undefined };
  const statement: DriverStatement<pg.QueryResult> = {
    sql: copy.text ?? '',
    async perform(driver) {
      const done = prepare?.(driver as pg.Client, copy);
      return (driver as pg.Client).query(copy).finally(done);
    },
    answer,
  };
  const result = runner.run(statement);
  return callback ? void result.then((value) => callback(undefined, value), callback) : result;
}

class PoolClient extends EventEmitter {
  readonly escapeIdentifier = pg.escapeIdentifier;
  readonly escapeLiteral = pg.escapeLiteral;
  readonly #checkout: Checkout;
  readonly #parsers = new Map<string, Parser>();
  readonly #stopForwarding: (() => void) | undefined;
  #cursor: Submittable | undefined;

  constructor(checkout: Checkout) {
    super();
    this.#checkout = checkout;
    checkouts.set(this, checkout);
    this.#stopForwarding = checkout.driver && this.#forward(checkout.driver as pg.Client, EVENTS);
  }

  query(...args: unknown[]): unknown {
    const shared = !this.#checkout.driver;
    const result = query(this.#checkout, args, (driver, config) => {
      if (shared && /^\s*listen\b/i.test(config.text)) {
        throw new IllegalStateError("LISTEN needs a connection that outlasts a bean's call; run it in a resource");
      }
      if (this.#parsers.size > 0) {
        const getTypeParser = (oid: number, format: 'text' = 'text'): Parser =>
          this.#parsers.get(`${oid} ${format}`) ?? (driver.getTypeParser(oid, format) as Parser);
        config.types ??= { getTypeParser } as pg.CustomTypesConfig;
      }
      return shared ? this.#forward(driver, ['notice']) : undefined;
    });
    if (result === args[0]) this.#cursor = (result as Submittable).cursor ?? (result as Submittable);
    return result;
  }

  /** For this client's queries only, since the connection is shared with other work. */
  setTypeParser(oid: number, format: string | Parser, parse?: Parser): void {
    if (typeof format === 'function') this.#parsers.set(`${oid} text`, format);
    else this.#parsers.set(`${oid} ${format}`, parse!);
  }

  getTypeParser(oid: number, format: 'text' = 'text'): Parser {
    return this.#parsers.get(`${oid} ${format}`) ?? (pg.types.getTypeParser(oid, format) as Parser);
  }

  readonly release = (discard?: unknown): void => {
    this.#stopForwarding?.();
    if (this.#cursor?.state !== 'error') this.#cursor?.close?.(() => {});
    this.#checkout.release(Boolean(discard));
  };

  #forward(driver: EventEmitter, events: string[]): () => void {
    const stops = events.map((event) => {
      // An error that nobody listens for also fails the next query, so it need not end the process.
      const pass = (...args: unknown[]): unknown => this.listenerCount(event) > 0 && this.emit(event, ...args);
      driver.on(event, pass);
      return () => driver.off(event, pass);
    });
    return () => stops.forEach((stop) => stop());
  }
}

/**
 * Prisma knows a pool by `instanceof`, and takes anything else for settings. With a second copy of pg it would connect
 * to the default server on its own, using this as the class of its clients.
 */
function WrongCopyOfPg(): never {
  throw new MdbError(
    'MDB_UNSUPPORTED',
    "A library took the container's pool for connection settings, because it has its own copy of pg; run `npm dedupe`",
  );
}

/** A `pg.Pool` whose connections are the container's. */
export function createPool(source: CheckoutSource): object {
  const pool = new pg.Pool();
  refuseConnectionHooks(pool, 'connect');
  keepPrismaCallersApart();
  const members = {
    query(...args: unknown[]): unknown {
      keepPrismaCallersApart();
      return query(source, args);
    },
    connect(callback?: Callback): Promise<PoolClient> | void {
      const connecting = source.checkOut().then((checkout) => new PoolClient(checkout));
      if (!callback) return connecting;
      connecting.then(
        (client) => callback(undefined, client, client.release),
        (error: Error) => callback(error, undefined, () => {}),
      );
    },
    /** The connections close when the application stops. Other beans may still need them now. */
    end: (callback?: () => void): Promise<void> | void => (callback ? process.nextTick(callback) : Promise.resolve()),
  };
  return Object.assign(pool, members, { Client: WrongCopyOfPg });
}
