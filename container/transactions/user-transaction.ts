import type { TransactionStatus, UserTransaction } from '../../beans/context';
import { IllegalStateError, NotSupportedError, RollbackError } from '../../beans/errors';
import { refuseOptions } from '../util/options';
import type { Scope } from './scope';
import type { Savepoint } from './savepoints';
import type { Transaction } from './transaction';

/**
 * Set while `ctx.once` has opened a transaction around a bean that demarcates its own. The bean's transactions are
 * then savepoints of that one, so that they and the record of their result commit together.
 */
export interface Enclosure {
  savepoint?: Savepoint;
  doomed?: boolean;
  /** False if the bean ended transactions and none of them committed, so that there is nothing to remember. */
  committed?: boolean;
}

export const enclosures = new WeakMap<Scope, Enclosure>();

function openIn(scope: Scope): Transaction | undefined {
  const enclosure = enclosures.get(scope);
  return enclosure && !enclosure.savepoint ? undefined : scope.transaction;
}

function required(scope: Scope, action: string): Transaction {
  scope.assertLive();
  const transaction = openIn(scope);
  if (!transaction) throw new IllegalStateError(`${action}() needs a transaction; call userTransaction.begin() first`);
  return transaction;
}

async function finish(scope: Scope, commit: boolean): Promise<void> {
  const transaction = required(scope, commit ? 'commit' : 'rollback');
  const enclosure = enclosures.get(scope);
  if (!enclosure) return scope.finish(commit);
  const { savepoint, doomed } = enclosure;
  Object.assign(enclosure, { savepoint: undefined, doomed: false, committed: enclosure.committed ?? false });
  const doom = doomed ? { reason: 'setRollbackOnly was called' } : transaction.doom;
  await (commit && !doom ? savepoint!.release() : savepoint!.rollback());
  if (commit && doom) throw new RollbackError(`The transaction cannot commit, because ${doom.reason}`, doom);
  enclosure.committed ||= commit;
}

export function userTransaction(scopeOf: () => Scope): UserTransaction {
  return {
    async begin(options?: unknown): Promise<void> {
      refuseOptions('userTransaction.begin', options);
      const scope = scopeOf();
      if (openIn(scope)) throw new NotSupportedError('A transaction is already open; commit it or roll it back first');
      const enclosure = enclosures.get(scope);
      if (enclosure) enclosure.savepoint = await scope.transaction!.savepoint();
      else scope.begin();
    },
    commit: () => finish(scopeOf(), true),
    rollback: () => finish(scopeOf(), false),
    setRollbackOnly(): void {
      const scope = scopeOf();
      const transaction = required(scope, 'setRollbackOnly');
      const enclosure = enclosures.get(scope);
      if (enclosure) enclosure.doomed = true;
      else transaction.setRollbackOnly();
    },
    get status(): TransactionStatus {
      const scope = scopeOf();
      const transaction = openIn(scope);
      if (!transaction) return 'no-transaction';
      return transaction.doom || enclosures.get(scope)?.doomed ? 'marked-rollback' : 'active';
    },
  };
}
