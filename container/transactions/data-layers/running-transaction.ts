import { AsyncLocalStorage } from 'node:async_hooks';
import type { Knex } from 'knex';
import type { TransactionBody } from '../../store/knex-internals';

/** A `db.transaction()` callback of an instance that the application has given as its datasource. */
interface Tracked {
  knex: Knex;
  trx: Knex.Transaction;
  failed: boolean;
  outer: Tracked | undefined;
}

const tracked = new AsyncLocalStorage<Tracked>();

/** Lets `runningTransactionOf` find the transaction from inside its callback. */
export function trackTransaction(knex: Knex, body: TransactionBody): TransactionBody {
  return (given) => {
    const trx = given as Knex.Transaction;
    const entry = { knex, trx, failed: false, outer: tracked.getStore() };
    trx.executionPromise.catch(() => (entry.failed = true));
    return tracked.run(entry, body, trx);
  };
}

/** The transaction of `knex` whose callback is running. What a callback leaves for after its commit is on its own. */
export function runningTransactionOf(knex: Knex): Knex.Transaction | undefined {
  for (let entry = tracked.getStore(); entry; entry = entry.outer) {
    if (entry.knex === knex && (entry.failed || !entry.trx.isCompleted())) return entry.trx;
  }
  return undefined;
}
