import { IllegalStateError } from '../../beans/errors';
import type { TransactionModes } from '../store/database';
import type { Scope } from './scope';

/** The transaction that a data layer asked for, with a scope of its own for the code that runs in it. */
export interface Nested {
  scope: Scope;
  end(commit: boolean): Promise<void>;
  /** Set if the transaction has a timeout of its own, since its call has none. */
  timedOut?: AbortSignal | undefined;
}

const ISOLATION_LEVELS = new Set(['read uncommitted', 'read committed', 'repeatable read', 'serializable']);

async function openSavepoint(outer: Scope): Promise<Nested> {
  const transaction = outer.transaction!;
  const scope = outer.join(outer.role);
  scope.within = outer;
  const siblings = scope.savepointMutex!;
  scope.savepointMutex = undefined;
  transaction.unfinished.add(scope);
  const leave = (): void => {
    transaction.unfinished.delete(scope);
    siblings.release();
  };
  await siblings.acquire();
  if (scope.undone) {
    leave();
    scope.assertLive();
  }
  const savepoint = await transaction.savepoint(scope);
  return {
    scope,
    end(commit) {
      if (!commit) scope.undo();
      return (commit ? savepoint.release() : savepoint.rollback()).finally(leave);
    },
  };
}

function openTransaction(outer: Scope, modes: TransactionModes, scope: Scope): Nested {
  if (modes.isolationLevel && !ISOLATION_LEVELS.has(modes.isolationLevel)) {
    throw new IllegalStateError(`Unknown isolation level; use one of: ${[...ISOLATION_LEVELS].join(', ')}`);
  }
  scope.within = outer;
  if (!outer.opened) scope.kept = outer.kept;
  const { call } = scope;
  const cancelTimeout = call.timeoutMs === undefined ? call.limitTransaction?.() : undefined;
  scope.begin(modes);
  const release = cancelTimeout ?? call.outsideOf?.alsoInterrupt(call);
  return { scope, end: (commit) => scope.finish(commit).finally(release), timedOut: cancelTimeout && call.signal };
}

export function refuseModesOfSavepoint({ isolationLevel, readOnly }: TransactionModes): void {
  if (!isolationLevel && !readOnly) return;
  throw new IllegalStateError(
    'Inside a transaction this is a savepoint, which has no isolation level or mode of its own',
  );
}

/** A savepoint inside a transaction, and otherwise a transaction of its own, in the scope that `apart` makes. */
export async function openNested(
  outer: Scope,
  modes: TransactionModes,
  apart = (): Scope => outer.suspend(outer.role),
): Promise<Nested> {
  outer.assertLive();
  if (!outer.transaction) return openTransaction(outer, modes, apart());
  refuseModesOfSavepoint(modes);
  return openSavepoint(outer);
}
