import type { ErrorCause, DriverError } from '../error-causes';

/** better-sqlite3 gives the extended codes, such as SQLITE_BUSY_SNAPSHOT. */
const CONTENTION = /^SQLITE_(BUSY|LOCKED|PROTOCOL)/;
const SERVER_TROUBLE = /^SQLITE_(FULL|IOERR|NOMEM)/;

export function causeInSqlite({ code }: DriverError): ErrorCause | undefined {
  if (typeof code !== 'string') return undefined;
  return CONTENTION.test(code) ? 'contention' : SERVER_TROUBLE.test(code) ? 'serverTrouble' : undefined;
}
