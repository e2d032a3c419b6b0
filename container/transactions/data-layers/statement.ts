import type { Access, Connection } from '../../store/database';
import type { Scope } from '../scope';

const LOCKS_ROWS = /^\s*(insert|update|delete|merge|with|truncate)\b|\bfor (no key update|update|share|key share)\b/i;

function accessOf(sql: string): Access {
  if (/^\s*(select|values|explain)\b/i.test(sql)) return 'read';
  return /^\s*with\b/i.test(sql) && !/\b(insert|update|delete|replace)\b/i.test(sql) ? 'read' : 'write';
}

/** Runs one of the application's statements on the scope's connection, after those before it. */
export function runStatement<T>(scope: Scope, sql: string, run: (connection: Connection) => Promise<T>): Promise<T> {
  const access = accessOf(sql);
  return !scope.transaction && LOCKS_ROWS.test(sql) ? scope.useLocking(access, run) : scope.use(access, run);
}
