import type { Knex } from 'knex';
import type { TransactionBody } from '../../store/knex-internals';
import { ambient, type Carrier, type Scope, type Surroundings } from '../scope';
import { carrierOfKnex } from './callers-transaction';

/**
 * A transaction that code outside the beans has opened by itself, on the container's pool or on the knex instance
 * that it gave as the datasource. A send or an asynchronous call from inside it joins it.
 */
export class RunningTransaction implements Surroundings {
  constructor(
    readonly outer: Surroundings,
    readonly carrier: Carrier,
    /**
     * Whether a send of the module with this knex instance belongs to it. What is left for after its commit is on its
     * own. What comes after its rollback still belongs to it, and is refused.
     */
    readonly takes: (knex: Knex) => boolean,
  ) {}

  get acting(): Scope | undefined {
    return this.outer.acting;
  }
}

/** Lets `runningTransactionOf` find the transaction from inside its callback. */
export function trackTransaction(own: Knex, body: TransactionBody): TransactionBody {
  return (given) => {
    const trx = given as Knex.Transaction;
    let failed = false;
    trx.executionPromise.catch(() => (failed = true));
    const takes = (knex: Knex): boolean => knex === own && (failed || !trx.isCompleted());
    return ambient.run(new RunningTransaction(ambient.surroundings, carrierOfKnex(trx), takes), body, trx);
  };
}

export function runningTransactionOf(knex: Knex): Carrier | undefined {
  for (let entry = ambient.surroundings; entry instanceof RunningTransaction; entry = entry.outer)
    if (entry.takes(knex)) return entry.carrier;
  return undefined;
}
