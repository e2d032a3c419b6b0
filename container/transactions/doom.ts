import { IllegalStateError, RollbackError } from '../../beans/errors';
import type { Ended } from '../store/database';

/** Why a transaction can no longer commit. */
export interface Doom {
  reason: string;
  cause?: unknown;
}

export const UNDID_OUTSIDE_WRITE: Doom = {
  reason:
    'a savepoint was rolled back, and undid a write made outside it while it was open, or a query that could have ' +
    'written; await the savepoint first, or give that statement a savepoint of its own',
};

export function endedByStatement(how: Ended): Doom {
  if (how === 'partialRollback') {
    const remedy = 'convert that table with ALTER TABLE ... ENGINE = InnoDB';
    return {
      reason: `it wrote to a table that cannot roll back, such as a MyISAM one, so that write stays; ${remedy}`,
    };
  }
  const effect = how === 'commit' ? 'committed it, so the work before that statement stays' : 'rolled it back';
  return { reason: `a statement ended the transaction beneath the container and ${effect}; remove that statement` };
}

export function rollbackError(subject: string, { reason, cause }: Doom): RollbackError {
  return new RollbackError(`${subject} cannot commit, because ${reason}`, { cause });
}

export function endedError(): IllegalStateError {
  return new IllegalStateError('The transaction has already ended');
}
