import type { EventEmitter } from 'node:events';
import type { Knex } from 'knex';
import type { SendOptions } from '../../../beans/context';
import { IllegalStateError, MdbError } from '../../../beans/errors';
import { clientOf, targetOf } from '../../store/knex-internals';
import type { Outgoing } from '../../store/records';
import type { Carrier, Datasource, Scope } from '../scope';
import { checkouts, enlistIn, runThrough, sendThrough } from './checkout';

/** What is to be done when the transaction on a connection has ended. */
const awaiting = new WeakMap<object, (() => void)[]>();

function unusable(what: string): MdbError {
  return new MdbError(
    'MDB_BAD_ARGUMENT',
    `The send option \`transaction\` is ${what}; give a knex transaction, or a pg or mysql2 connection after its BEGIN. ` +
      "With another library's transaction, leave the option out: on the container's pool, a send joins by itself",
  );
}

export function carrierOfKnex(trx: Knex.Transaction): Carrier {
  return async (database, statements, onCommit) => {
    if (!trx.isTransaction) throw unusable('a knex instance, not a transaction');
    const driver = await clientOf(trx).acquireConnection();
    if (trx.isCompleted())
      throw new IllegalStateError('The transaction of this send has already ended; await the send inside it');
    await runThrough(driver, database, statements);
    let outermost = trx;
    while (outermost.parentTransaction) outermost = outermost.parentTransaction;
    outermost.executionPromise.then(onCommit, () => {});
  };
}

interface DriverConnection extends EventEmitter {
  query?: unknown;
  /** pg */
  getTransactionStatus?(): string;
  totalCount?: number;
  /** mysql2 */
  getConnection?: unknown;
}

function carrierOfConnection(client: DriverConnection): Carrier {
  if (client.totalCount !== undefined || client.getConnection) throw unusable('a pool, not one of its connections');
  if (typeof client.query !== 'function' || typeof client.on !== 'function') throw unusable('not a connection');
  return async (database, statements, onCommit) => {
    await runThrough(client, database, statements);
    // Where the driver does not show the commit, the relay's next survey finds the message.
    if (!client.getTransactionStatus || awaiting.get(client)?.push(onCommit)) return;
    const onIdle = (): void => {
      if (client.getTransactionStatus!() !== 'I') return;
      for (const act of awaiting.get(client)!) act();
      awaiting.delete(client.off('drain', onIdle));
    };
    awaiting.set(client.on('drain', onIdle), [onCommit]);
  };
}

/** Sends in the transaction that the options name, or else in the scope's. */
export function sendFrom(scope: Scope, message: Outgoing, { transaction }: SendOptions = {}): Promise<void> {
  if (!transaction) return scope.send(message);
  scope.assertLive();
  return sendInTransaction(scope.datasource, message, transaction);
}

/** Puts a message in the outbox as part of a transaction that the caller has opened, and will end. */
export async function sendInTransaction(datasource: Datasource, message: Outgoing, given: unknown): Promise<void> {
  if (typeof given === 'function' && 'client' in given) {
    const trx = given as Knex.Transaction;
    const scope = targetOf(trx) as Scope | undefined;
    return scope ? enlistIn(scope, datasource, message) : sendThrough(carrierOfKnex(trx), datasource, message);
  }
  if (typeof given !== 'object' || given === null) throw unusable(String(given));
  // mysql2's promise wrapper holds the connection itself.
  const client = ('beginTransaction' in given && 'connection' in given ? given.connection : given) as DriverConnection;
  await (checkouts.get(client)?.send(datasource, message) ??
    sendThrough(carrierOfConnection(client), datasource, message));
}
