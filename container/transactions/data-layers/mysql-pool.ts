import { AsyncResource } from 'node:async_hooks';
import { EventEmitter } from 'node:events';
import mysql from 'mysql2';
import promised from 'mysql2/promise';
import { checkouts, refuseConnectionHooks, type Checkout, type CheckoutSource } from './checkout';

type Callback = (error: Error | null, ...results: unknown[]) => void;
type Runner = Pick<Checkout, 'run'>;
type Command = EventEmitter & { sql: string };
type Driver = Record<'query' | 'execute', (...args: unknown[]) => unknown> & EventEmitter;

/** mysql2 exports these without types. */
const { createQuery } = mysql as unknown as { createQuery(...args: unknown[]): Command };
const { PromisePool, PromisePoolConnection } = promised as unknown as Record<
  'PromisePool' | 'PromisePoolConnection',
  new (core: object) => object
>;

function answer(): unknown[] {
  return [{ fieldCount: 0, affectedRows: 0, insertId: 0, info: '', serverStatus: 0, warningStatus: 0, changedRows: 0 }];
}

/** A query with no callback, whose rows come as events or through its `stream()`. */
function emitRows(runner: Runner, sql: unknown, values: unknown): Command {
  const command = createQuery(sql, values, undefined, {});
  // Bound, so that the reader's listeners stay in its transaction.
  command.emit = AsyncResource.bind(command.emit.bind(command));
  let told = false;
  const perform = (driver: object): Promise<unknown> => {
    let onLost!: (error: Error) => void;
    return new Promise((resolve, reject) => {
      (driver as Driver).once('error', (onLost = reject));
      command.once('end', resolve).once('error', (error) => ((told = true), reject(error)));
      (driver as Driver).query(command);
    }).finally(() => (driver as Driver).off('error', onLost));
  };
  runner.run({ sql: command.sql, perform, answer: () => command.emit('end') }).catch((error: unknown) => {
    if (told) return;
    command.emit('error', error);
    command.emit('end');
  });
  return command;
}

function run(runner: Runner, method: 'query' | 'execute', [given, ...rest]: unknown[]): Command | undefined {
  const callback = rest.find((argument) => typeof argument === 'function') as Callback | undefined;
  const values = typeof rest[0] === 'function' ? undefined : rest[0];
  if (!callback) return emitRows(runner, given, values);
  const perform = (driver: object): Promise<unknown[]> =>
    new Promise((resolve, reject) => {
      const settle: Callback = (error, ...results) => (error ? reject(error) : resolve(results));
      (driver as Driver)[method](given, values, settle);
    });
  const sql = typeof given === 'string' ? given : (given as Command).sql;
  runner.run({ sql, perform, answer }).then((results) => callback(null, ...results), callback);
  return undefined;
}

/** What a pool and its connections have in common. */
class Queryable extends EventEmitter {
  readonly escape = mysql.escape;
  readonly escapeId = mysql.escapeId;
  readonly format = mysql.format;
  /** mysql2's promise wrappers read this. */
  readonly config = { trace: true, connectionConfig: { trace: true } };
  readonly #runner: Runner;

  constructor(runner: Runner) {
    super();
    this.#runner = runner;
  }

  query(...args: unknown[]): unknown {
    return run(this.#runner, 'query', args);
  }

  execute(...args: unknown[]): unknown {
    return run(this.#runner, 'execute', args);
  }
}

class PoolConnection extends Queryable {
  readonly #checkout: Checkout;

  constructor(checkout: Checkout) {
    super(checkout);
    this.#checkout = checkout;
    checkouts.set(this, checkout);
  }

  beginTransaction(callback?: Callback): void {
    this.query('start transaction', callback);
  }

  commit(callback?: Callback): void {
    this.query('commit', callback);
  }

  rollback(callback?: Callback): void {
    this.query('rollback', callback);
  }

  ping(callback?: Callback): void {
    this.query('select 1', callback);
  }

  promise(): object {
    return new PromisePoolConnection(this);
  }

  release(): void {
    this.#checkout.release(false);
  }

  destroy(): void {
    this.#checkout.release(true);
  }

  end(callback?: () => void): void {
    this.release();
    if (callback) process.nextTick(callback);
  }
}

class Pool extends Queryable {
  readonly #source: CheckoutSource;

  constructor(source: CheckoutSource) {
    super(source);
    this.#source = source;
    refuseConnectionHooks(this, 'connection');
  }

  getConnection(callback: Callback): void {
    this.#source.checkOut().then((checkout) => callback(null, new PoolConnection(checkout)), callback);
  }

  releaseConnection(connection: PoolConnection): void {
    connection.release();
  }

  promise(): object {
    return new PromisePool(this);
  }

  /** The connections close when the application stops. Other beans may still need them now. */
  end(callback?: () => void): void {
    if (callback) process.nextTick(callback);
  }
}

/** A pool as `mysql2.createPool` makes it, whose connections are the container's. */
export function createPool(source: CheckoutSource): object {
  return new Pool(source);
}
