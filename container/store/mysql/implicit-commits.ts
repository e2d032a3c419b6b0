import { IllegalStateError } from '../../../beans/errors';
import type { Classified } from '../classify';
import type { Row } from '../database';

const COMMITTING_COUNTER =
  /^Com_(begin|commit|(create|drop|alter|rename)_(?!temporary).*|truncate|lock_tables|grant|revoke.*|flush|analyze|check|optimize|repair)$/;

export const COUNT_COMMANDS = "show session status like 'Com%'";

/** Refuses a statement that is sure to commit the open transaction. */
export function refuseImplicitCommit({ kind, head }: Classified): void {
  if (kind !== 'definition') return;
  throw new IllegalStateError(
    `On MySQL, ${head.split(' ')[0]!.toUpperCase()} commits the open transaction, so it is refused inside one; ` +
      'run it in a migration, or outside a transaction',
  );
}

/** Which kinds of command the session has run between two answers to `COUNT_COMMANDS`. */
export function commandsBetween(before: Row[], after: Row[]): { committing: boolean; rollback: boolean } {
  const run = after.filter(({ Value }, at) => Value !== before[at]?.Value).map((row) => String(row.Variable_name));
  return { committing: run.some((name) => COMMITTING_COUNTER.test(name)), rollback: run.includes('Com_rollback') };
}
