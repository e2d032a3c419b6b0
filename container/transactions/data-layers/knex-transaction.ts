import type { Knex } from 'knex';
import type { TransactionModes } from '../../store/database';
import type { TransactionBody } from '../../store/knex-internals';
import { openNested } from '../nested';
import { ambient, type Scope } from '../scope';

/** `db.transaction()` as knex users know it: a savepoint inside a transaction, and otherwise one of its own. */
export async function knexTransaction(
  outer: Scope,
  body: TransactionBody,
  config: Knex.TransactionConfig = {},
  handleFor: (scope: Scope) => Knex,
): Promise<unknown> {
  const { isolationLevel, readOnly } = config;
  const { scope, end, timedOut } = await openNested(outer, { isolationLevel, readOnly } as TransactionModes);

  let settle!: (outcome: Promise<unknown>) => void;
  const executionPromise = new Promise((resolve) => (settle = resolve));
  timedOut?.addEventListener('abort', () => void rollback(timedOut.reason));
  let ending: Promise<void> | undefined;
  const finish = (commit: boolean, outcome: () => unknown): Promise<void> => {
    if (ending) return ending;
    scope.closed = true;
    ending = commit ? end(true) : end(false).catch(() => {});
    settle(ending.then(outcome));
    return ending;
  };
  const commit = (value?: unknown): Promise<void> =>
    timedOut?.aborted ? Promise.reject(timedOut.reason) : finish(true, () => value);
  const rollback = (error?: unknown): Promise<void> =>
    finish(false, () => (error === undefined ? undefined : Promise.reject(error)));

  const trx = handleFor(scope);
  const isCompleted = (): boolean => ending !== undefined;
  Object.assign(trx, { isTransaction: true, executionPromise, commit, rollback, isCompleted });
  Object.assign(trx, { savepoint: (nested: TransactionBody) => trx.transaction(nested as () => Promise<unknown>) });
  try {
    const result = ambient.run(scope, body, trx) as Partial<PromiseLike<unknown>> | undefined;
    // As in knex, a body that returns no promise ends the transaction itself.
    if (typeof result?.then === 'function')
      ambient.run(scope, () => result.then!(commit, rollback)).then(null, () => {});
    else if (!outer.transaction && scope.transaction) outer.setAside(scope.transaction);
  } catch (error) {
    void rollback(error);
  }
  return executionPromise;
}
