import { atEndOfTurn } from '../util/clock';
import type { PoolState } from './database';
import { failedToConnect } from './errors';
import { isRetired, retire, type KnexClient } from './knex-internals';

/** A connection goes back through the pool this often, so that the pool's own checks and limits still apply. */
const MAX_LOAN_MS = 1000;

export interface Loan<Driver> {
  readonly driver: Driver;
  readonly since: number;
}

/**
 * Lends a knex pool's connections. One that comes back is kept to the end of this turn of the event loop, since the
 * next delivery is about to ask, and a trip through the pool costs more than a statement.
 */
export class ConnectionCache<Driver extends object> {
  private readonly spares: Loan<Driver>[] = [];

  /** A connection goes back to the pool once what `beforeReturn` has started on it is done. That must not reject. */
  constructor(
    readonly client: KnexClient,
    private readonly beforeReturn: (driver: Driver) => Promise<unknown> | undefined,
  ) {}

  get counts(): Omit<PoolState, 'sample'> {
    const { pool } = this.client;
    if (!pool) return { max: 0, total: 0, idle: 0, waiting: 0 };
    const [total, idle] = [pool.numUsed() + pool.numFree(), pool.numFree() + this.spares.length];
    return { max: pool.max, total, idle, waiting: pool.numPendingAcquires() };
  }

  get exhausted(): boolean {
    const { pool } = this.client;
    return pool !== undefined && pool.numUsed() + pool.numPendingAcquires() - this.spares.length >= pool.max;
  }

  spare(): Loan<Driver> | undefined {
    const latest = this.spares.at(-1);
    if (latest && isRetired(latest.driver)) this.returnSpares();
    return this.spares.pop();
  }

  async acquire(): Promise<Loan<Driver>> {
    return {
      driver: (await this.client.acquireConnection().catch(failedToConnect)) as Driver,
      since: performance.now(),
    };
  }

  /** Whether the connection may serve its holder's next transaction without a trip through the pool. */
  mayKeep({ driver, since }: Loan<Driver>): boolean {
    return !this.client.pool?.numPendingAcquires() && performance.now() - since <= MAX_LOAN_MS && !isRetired(driver);
  }

  release(loan: Loan<Driver>): void {
    if (!this.mayKeep(loan)) this.giveBack(loan.driver);
    else if (this.spares.push(loan) === 1) atEndOfTurn(() => this.returnSpares());
  }

  /** The pool replaces this connection once it is released. */
  retire(driver: Driver): void {
    retire(driver);
  }

  private returnSpares(): void {
    for (const { driver } of this.spares.splice(0)) this.giveBack(driver);
  }

  private giveBack(driver: Driver): void {
    const release = (): unknown => this.client.pool?.release(driver);
    const restoring = isRetired(driver) ? undefined : this.beforeReturn(driver);
    if (restoring) void restoring.then(release);
    else release();
  }
}
