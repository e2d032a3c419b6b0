/** Why a delivery ended as it did. */
export type Ending =
  // It is finished with, and succeeded.
  | 'returned'
  /** The listener threw an application error that does not roll back. */
  | 'applicationError'
  /** `onException` returned. In a container transaction, the listener's own work was undone first. */
  | 'handled'
  /** `onException` returned after an application error, and the listener's work was kept. */
  | 'handledKeepingWork'
  /** Its type has no method, and `dispatch.otherwise` is `ignore`. */
  | 'ignored'
  // It is finished with, and failed or did not run.
  | 'duplicate'
  /** A bean that is always acknowledged failed, and a copy is with the dead letters. */
  | 'copyKept'
  /** The bean called `deadLetter`. */
  | 'deadLetterRequested'
  | 'undecodable'
  | 'attemptsExhausted'
  /** It timed out although it had been given `maxTimeout`. */
  | 'outOfTime'
  | 'deferredTooLong'
  /** A statement of the bean's committed or rolled back the container's transaction. */
  | 'transactionEnded'
  /** It could not be given to the bean, or the database would not record it. */
  | 'unusable'
  // It comes back.
  | 'retry'
  /** It failed while `pauseAfter` had paused the bean, so no attempt is spent. */
  | 'excused'
  | 'deferred'
  /** The function of `forEachMessage` aborted it. */
  | 'aborted'
  | 'early'
  /** Its key has reached its `rateLimit`. */
  | 'throttled'
  /** The messages of a batch cannot go on together. */
  | 'mixedBatch'
  | 'failedBatch'
  | 'shutdown'
  | 'noInstance'
  | 'databaseDown'
  /** The database failed the bean's work for a reason of its own, such as a full disk. */
  | 'serverTrouble'
  /** The container's own work met a deadlock, a serialisation failure or a stale plan. */
  | 'contention'
  /** The database refused one of the container's own statements. */
  | 'storeFailed'
  | 'commitInDoubt'
  /** Another delivery took the message, or its number, or changed its process, first. */
  | 'overtaken';
