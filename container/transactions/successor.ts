import type { Connection, Result, Statement } from '../store/database';

/** A transaction whose first statements have been sent, and which nobody has adopted yet. */
export interface Begun {
  connection: Connection;
  results: Promise<Result[]>;
}

/** The transaction that follows another on its connection, and begins in the same write as that one's COMMIT. */
export interface Successor {
  /** What to run after its BEGIN, or undefined if nothing follows after all. */
  statements(): Statement[] | undefined;
  /** Set if the commit succeeded. The connection is then the successor's to release. */
  begun: Begun | undefined;
}

/** Call it right after the COMMIT is sent. If that fails, the rollback that follows it ends the successor too. */
export function beginBehind(connection: Connection, successor: Successor, begin: Statement[]): Begun | undefined {
  const statements = connection.canRunBehind ? successor.statements() : undefined;
  if (!statements) return undefined;
  const results = connection.runBehind!([...begin, ...statements]).then((all) => all.slice(begin.length));
  // A failure matters only to a transaction that adopts it.
  results.catch(() => {});
  return { connection, results };
}
