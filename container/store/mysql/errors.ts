import { byCause, type ErrorCause, type DriverError } from '../error-causes';

/** By the name that mysql2 gives each number. MariaDB has the same number for each of these, or none. */
const CAUSES = byCause({
  // ER_UNKNOWN_COM_ERROR is also how a Galera node says that it is not ready.
  lostConnection: [
    'ER_SERVER_SHUTDOWN',
    'ER_UNKNOWN_COM_ERROR',
    'ER_SERVER_OFFLINE_MODE',
    'ER_SESSION_WAS_KILLED',
    'ER_ABORTING_CONNECTION',
  ],
  // A deadlock, which is also Galera's conflict; MariaDB's snapshot isolation; Group Replication's certification.
  conflict: ['ER_LOCK_DEADLOCK', 'ER_CHECKREAD', 'ER_TRANSACTION_ROLLBACK_DURING_COMMIT'],
  // The last three come from a cluster that is changing its primary, but also for a transaction that is too large.
  contention: [
    'ER_LOCK_WAIT_TIMEOUT',
    'ER_LOCK_NOWAIT',
    'ER_USER_LOCK_DEADLOCK',
    'ER_TABLE_DEF_CHANGED',
    'ER_NEED_REPREPARE',
    'ER_RUN_HOOK_ERROR',
    'ER_ERROR_DURING_COMMIT',
    'ER_GRP_TRX_CONSISTENCY_NOT_ALLOWED',
  ],
  connectionLimit: ['ER_CON_COUNT_ERROR', 'ER_TOO_MANY_USER_CONNECTIONS', 'ER_CANT_CREATE_THREAD'],
  // InnoDB reports a full disk as a full table.
  serverTrouble: [
    'ER_DISK_FULL',
    'ER_DISK_FULL_NOWAIT',
    'ER_RECORD_FILE_FULL',
    'ER_ERROR_ON_WRITE',
    'EE_WRITE',
    'ER_OUTOFMEMORY',
    'ER_OUT_OF_RESOURCES',
    'ER_TOO_MANY_CONCURRENT_TRXS',
    'ER_READ_ONLY_MODE',
  ],
});

/** Numbers that mean several things, or another thing in each server. */
const BY_TEXT = new Map<unknown, [RegExp, ErrorCause]>([
  [1030, [/\berror 28\b/, 'serverTrouble']],
  [1226, [/max_user_connections/, 'connectionLimit']],
  [1290, [/read.only/, 'serverTrouble']],
  [4031, [/wait_timeout/, 'lostConnection']],
]);
const KILLED_IN_MARIADB = 1927;

/** The codes of what mysql2 marks as `fatal`, the socket's and TLS's among them, and the text of one that has no code. */
const FATAL = /^(PROTOCOL|HANDSHAKE|ER|ERR_(STREAM|SOCKET|SSL|TLS))_|^E[A-Z]+$|closed state$/;
const UNANSWERED_TEXT = /Query inactivity timeout$/;

export function causeInMysql({ code, errno, fatal, message, sqlState }: DriverError): ErrorCause | undefined {
  const text = String(message);
  if (UNANSWERED_TEXT.test(text)) return 'unanswered';
  const [words, meaning] = (sqlState !== undefined && BY_TEXT.get(errno)) || [];
  const cause = words?.test(text) ? meaning : CAUSES.get(code);
  // An application's own error may be marked `fatal` too, and means the opposite by it.
  const closed = fatal === true && FATAL.test(String(code ?? message));
  const lost = closed || (sqlState !== undefined && errno === KILLED_IN_MARIADB);
  return lost && cause !== 'connectionLimit' ? 'lostConnection' : cause;
}
