import { IllegalStateError } from '../../beans/errors';
import { MAX_LANE, type Access, type Connection, type Database, type Holder } from '../store/database';
import type { Transaction } from './transaction';

/** Each depth of nesting has its own pool, so an inner transaction never waits for its caller's connection. */
export function laneBeneath(suspended: Transaction | undefined): number {
  if (!suspended) return 0;
  if (suspended.link.lane < MAX_LANE) return suspended.link.lane + 1;
  throw new IllegalStateError(`Transactions are nested more than ${MAX_LANE} deep; look for a bean that calls itself`);
}

/** Calls that wait for a singleton's lock may have emptied a pool, so the lock's holder must not wait for that pool. */
export function laneOfLockHolder(database: Database, lane: number): number {
  return lane < MAX_LANE && database.isExhausted?.(lane) ? lane + 1 : lane;
}

/** A connection for work that `suspended` is waiting for, which must therefore never wait for `suspended`. */
export async function connectBeneath(
  database: Database,
  suspended: Transaction | undefined,
  access: Access,
  lane = laneBeneath(suspended),
  holder?: Holder,
): Promise<Connection> {
  const connect = (): Promise<Connection> => database.connect(lane, access, holder);
  const lock = database.lockFor?.(access);
  return suspended && lock ? suspended.yieldLock(lock, connect) : connect();
}
