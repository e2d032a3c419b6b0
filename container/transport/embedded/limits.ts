const KIB = 1024;
const MIB = 1024 * KIB;

/** Each of these is stated in docs/embedded-broker.md. */
export const LIMITS = {
  headerBytes: 128 * KIB,
  bodyBytes: 64 * MIB,
  /** One destination may fill half, so that a queue that nobody reads does not stop the others. */
  backlogBytes: 512 * MIB,
  /** How long a sender waits for room in the backlog before it is refused. */
  roomWaitMs: 5000,
  connections: 1000,
  subscriptionsPerConnection: 1000,
  transactionsPerConnection: 1000,
  uncommittedBytesPerConnection: 128 * MIB,
  /** Messages stop long before this, so only a client that never reads its receipts gets here. */
  unreadBytesPerConnection: 80 * MIB,
};

export type Limits = typeof LIMITS;

/** Charged for each message, and each step of a transaction, on top of its bytes. */
export const BOOKKEEPING_BYTES = 400;
