import type { EventEmitter } from 'node:events';
import type { Knex } from 'knex';
import type { SendOptions } from '../../../beans/context';
import { IllegalStateError, MdbError } from '../../../beans/errors';
import { clientOf, targetOf } from '../../store/knex-internals';
import type { Outgoing } from '../../store/records';
import { ambient, type Datasource, type Scope } from '../scope';
import { checkouts, enlistIn, insertThrough } from './checkout';

/** The connections whose commit is being waited for. */
const watched = new WeakSet<object>();

function unusable(what: string): MdbError {
  return new MdbError(
    'MDB_BAD_ARGUMENT',
    `The send option \`transaction\` is ${what}; give a knex transaction, or a pg or mysql2 connection after its BEGIN. ` +
      "With another library's transaction, run the work and the send inside app.transaction()",
  );
}

async function sendInKnex(datasource: Datasource, message: Outgoing, trx: Knex.Transaction): Promise<void> {
  const scope = targetOf(trx) as Scope | undefined;
  if (scope) return enlistIn(scope, datasource, message);
  if (!trx.isTransaction) throw unusable('a knex instance, not a transaction');
  const driver = await clientOf(trx).acquireConnection();
  if (trx.isCompleted())
    throw new IllegalStateError('The transaction of this send has already ended; await the send inside it');
  await insertThrough(driver, datasource, message);
  let outermost = trx;
  while (outermost.parentTransaction) outermost = outermost.parentTransaction;
  outermost.executionPromise.then(
    () => announce(datasource),
    () => {},
  );
}

interface DriverConnection extends EventEmitter {
  query?: unknown;
  /** pg */
  getTransactionStatus?(): string;
  totalCount?: number;
  /** mysql2 */
  getConnection?: unknown;
}

async function sendOnConnection(datasource: Datasource, message: Outgoing, client: DriverConnection): Promise<void> {
  if (client.totalCount !== undefined || client.getConnection) throw unusable('a pool, not one of its connections');
  if (typeof client.query !== 'function' || typeof client.on !== 'function') throw unusable('not a connection');
  await insertThrough(client, datasource, message);
  // Where the driver does not show the commit, the relay's next survey finds the message.
  if (!client.getTransactionStatus || watched.has(client)) return;
  const onIdle = (): void => {
    if (client.getTransactionStatus!() !== 'I') return;
    watched.delete(client.off('drain', onIdle));
    announce(datasource);
  };
  watched.add(client.on('drain', onIdle));
}

function announce({ outbox }: Datasource): void {
  ambient.exit(() => outbox.survey());
}

/** Sends in the transaction that the options name, or else in the scope's. */
export function sendFrom(scope: Scope, message: Outgoing, { transaction }: SendOptions = {}): Promise<void> {
  if (!transaction) return scope.send(message);
  scope.assertLive();
  return sendInTransaction(scope.datasource, message, transaction);
}

/** Puts a message in the outbox as part of a transaction that the caller has opened, and will end. */
export async function sendInTransaction(datasource: Datasource, message: Outgoing, given: unknown): Promise<void> {
  if (typeof given === 'function' && 'client' in given)
    return sendInKnex(datasource, message, given as Knex.Transaction);
  if (typeof given !== 'object' || given === null) throw unusable(String(given));
  // mysql2's promise wrapper holds the connection itself.
  const client = ('beginTransaction' in given && 'connection' in given ? given.connection : given) as DriverConnection;
  await (checkouts.get(client)?.send(datasource, message) ?? sendOnConnection(datasource, message, client));
}
