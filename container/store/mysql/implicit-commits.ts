import { IllegalStateError } from '../../../beans/errors';
import type { Row } from '../database';

// The server runs what is in a comment that starts with /*! or /*M!, so those are not passed over.
const LEADING = String.raw`^(?:[\s(]|(?:--\s|#)[^\n]*\n|/\*(?!M?!)(?:[^*]|\*(?!/))*\*/)*`;
const starting = (words: string): RegExp => new RegExp(String.raw`${LEADING}(${words})\b`, 'i');

const COMMITS = starting(
  String.raw`(?:create|drop)(?!\s+(?:or\s+replace\s+)?temporary\b|\s+prepare\b)|alter|rename|truncate|lock|grant|revoke|` +
    String.raw`flush|install|uninstall|optimize|repair|check|analyze\s+(?:table|local|no_write_to_binlog)|set\s+password`,
);
const PLAIN = starting(String.raw`select|insert|update|delete|replace|with|show|savepoint|release|rollback\s+to`);
const COMMITTING_COUNTER =
  /^Com_(begin|commit|(create|drop|alter|rename)_(?!temporary).*|truncate|lock_tables|grant|revoke.*|flush|analyze|check|optimize|repair)$/;

export const COUNT_COMMANDS = "show session status like 'Com%'";

/** Refuses a statement that is sure to commit the open transaction. */
export function refuseImplicitCommit(sql: string): void {
  const verb = COMMITS.exec(sql)?.[1];
  if (!verb) return;
  throw new IllegalStateError(
    `On MySQL, ${verb.toUpperCase()} commits the open transaction, so it is refused inside one; ` +
      'run it in a migration, or outside a transaction',
  );
}

/**
 * False for a statement that might end the transaction and open another, as a procedure can. The server's status flags
 * would not show that.
 */
export function isPlain(sql: string, mayBeSeveral: boolean): boolean {
  return PLAIN.test(sql) && !(mayBeSeveral && sql.includes(';'));
}

/** Which kinds of command the session has run between two answers to `COUNT_COMMANDS`. */
export function commandsBetween(before: Row[], after: Row[]): { committing: boolean; rollback: boolean } {
  const run = after.filter(({ Value }, at) => Value !== before[at]?.Value).map((row) => String(row.Variable_name));
  return { committing: run.some((name) => COMMITTING_COUNTER.test(name)), rollback: run.includes('Com_rollback') };
}
