import { IllegalStateError } from '../../beans/errors';
import { MAX_LANE, type Access, type Connection, type Database } from '../store/database';
import type { Transaction } from './transaction';

/** Each depth of nesting has its own pool, so an inner transaction never waits for its caller's connection. */
export function laneBeneath(suspended: Transaction | undefined): number {
  if (!suspended) return 0;
  if (suspended.depth < MAX_LANE) return suspended.depth + 1;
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
): Promise<Connection> {
  if (!suspended || !database.writeLock || !database.needsLock(access)) return database.connect(lane, access);
  return suspended.yieldLock(database.writeLock, () => database.connect(lane, access));
}
