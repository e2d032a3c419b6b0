import type { Classified } from '../../store/classify';
import type { Connection } from '../../store/database';
import type { Scope } from '../scope';

/** Runs one of the application's statements on the scope's connection, after those before it. */
export function runStatement<T>(
  scope: Scope,
  { kind, usesSession }: Classified,
  run: (connection: Connection) => Promise<T>,
): Promise<T> {
  if (usesSession) scope.keepSession();
  // Only SQLite treats the two differently, and there a query cannot write.
  return scope.use(kind === 'query' ? 'read' : 'write', run);
}
