import { causes } from '../util/failures';

// SQLSTATE class 08, the server's shutdowns, its ending of an idle session, and the socket's own errors.
const LOST_CODE =
  /^(08...|57P0[1235]|25P03|ECONNRESET|ECONNREFUSED|ECONNABORTED|EPIPE|ETIMEDOUT|EHOSTUNREACH|ENETUNREACH|EAI_AGAIN)$/;
// pg gives these no code.
const LOST_TEXT =
  /(Connection terminated( unexpectedly| due to connection timeout)?|is not queryable|^timeout expired)$/;
const UNANSWERED_TEXT = /Query (read|inactivity) timeout$/;
const CONTENTION_CODE =
  /^(40001|40P01|55P03|53300|ER_(LOCK_DEADLOCK|LOCK_WAIT_TIMEOUT|LOCK_NOWAIT|CHECKREAD)|SQLITE_(BUSY|LOCKED)\w*|MDB_LOCK_TIMEOUT|MDB_COMMIT_IN_DOUBT)$/;

// A shutdown, a Galera node that is not ready, a killed connection, and an idle one that the server has closed.
const MYSQL_LOST = new Set([1053, 1047, 1927, 4031]);
// The codes of what mysql2 marks as `fatal`, the socket's and TLS's among them, and the text of one that has no code.
const MYSQL_FATAL = /^(PROTOCOL|HANDSHAKE|ER|ERR_(STREAM|SOCKET|SSL|TLS))_|^E[A-Z]+$|closed state$/;

/** A driver's own timeout, such as pg's `query_timeout`, stops waiting for a statement, which goes on running and may yet succeed. */
export function isUnanswered(error: unknown): boolean {
  return causes(error).some(({ message }) => typeof message === 'string' && UNANSWERED_TEXT.test(message));
}

export function isConnectionLost(error: unknown): boolean {
  const lost = causes(error).some(({ originalCode, code = originalCode, message }) =>
    typeof code === 'string' ? LOST_CODE.test(code) : typeof message === 'string' && LOST_TEXT.test(message),
  );
  return lost || isUnanswered(error) || causes(error).some(isLostToMysql);
}

function isLostToMysql(error: object): boolean {
  const { fatal, code, message, errno, sqlState } = error as Record<string, unknown>;
  // An application's own error may be marked `fatal` too, and means the opposite by it.
  if (fatal === true && MYSQL_FATAL.test(String(code ?? message))) return true;
  return sqlState !== undefined && MYSQL_LOST.has(errno as number);
}

/**
 * Whether a bean's statement may have failed because of the container: on a plan that the container prepared, or in an
 * InnoDB deadlock. InnoDB also locks the gaps between rows, so the container's own statements can cause one.
 */
export function mayBeContainersFault(error: unknown): boolean {
  return isStalePlan(error) || causes(error).some(({ code }) => code === 'ER_LOCK_DEADLOCK');
}

const retryable = new WeakSet<object>();

/** Notes that the connection has adapted to this error, so that the same work will not meet it again. */
export function markRetryable(error: object): void {
  retryable.add(error);
}

/** A prepared statement that the server has forgotten, or whose result has changed its shape since. */
export function isStalePlan(error: unknown): boolean {
  return causes(error).some(
    (link) =>
      link.code === '26000' || (link.code === '0A000' && 'routine' in link && link.routine === 'RevalidateCachedQuery'),
  );
}

/** The database cannot be reached; trying again will help; or the statement itself is refused. */
export type FailureKind = 'outage' | 'contention' | 'permanent';

const connectFailures = new WeakSet<object>();

/** Notes that no connection could be had, whatever the reason that the server gave. */
export function failedToConnect(error: unknown): never {
  if (typeof error === 'object' && error) connectFailures.add(error);
  throw error;
}

export function failureKind(error: unknown): FailureKind {
  const unreachable = causes(error).some(
    (link) => link.code === 'MDB_STOPPED' || (connectFailures.has(link) && link.name !== 'KnexTimeoutError'),
  );
  if (unreachable || isConnectionLost(error)) return 'outage';
  return isTransient(error) || isStalePlan(error) || causes(error).some((link) => retryable.has(link))
    ? 'contention'
    : 'permanent';
}

export function isTransient(error: unknown): boolean {
  const contended = causes(error).some(
    ({ originalCode, code = originalCode, name }) =>
      (typeof code === 'string' && CONTENTION_CODE.test(code)) || name === 'KnexTimeoutError',
  );
  return contended || isConnectionLost(error);
}
