import { Socket } from 'node:net';
import type { Knex } from 'knex';
import type { Log } from '../../beans/log';
import { ConnectionCache } from './connection-cache';
import { stoppedError, type Connection, type Lane } from './database';
import { clientOf } from './knex-internals';
import { openPool } from './pools';

type Settings = Knex.Config['connection'];

/** Adds a driver's own settings to those given, so that its sockets come from `newSocket`. */
export type Adapt = (given: object | string, newSocket: () => Socket) => object;

const UPKEEP_CONNECTIONS = 3;
const DEEP_CONNECTIONS = 2;
/** A server that has gone silent never confirms a close, and its sockets would keep the process alive. */
const CLOSE_TIMEOUT_MS = 1000;

/** The pools to a database server, one for each lane, and the sockets of those that the container opened. */
export class ServerPools<Driver extends object> {
  readonly main: Knex;
  readonly inUse = new Set<Connection>();
  private readonly reserved: Knex[] = [];
  private readonly caches = new Map<Lane, ConnectionCache<Driver>>();
  private readonly cancellations = new Set<Promise<unknown>>();
  private readonly sockets = new Set<Socket>();
  private closed = false;

  constructor(
    private readonly config: Knex.Config,
    private readonly borrowed: Knex | undefined,
    private readonly log: Log,
    size: number,
    private readonly adapt: Adapt,
  ) {
    this.main = borrowed ?? this.open(config, { min: 0, max: size, ...config.pool });
  }

  cacheOf(lane: Lane): ConnectionCache<Driver> {
    if (this.closed) throw stoppedError();
    let cache = this.caches.get(lane);
    if (!cache)
      this.caches.set(lane, (cache = new ConnectionCache(clientOf(lane === 0 ? this.main : this.reserve(lane)))));
    return cache;
  }

  /** Has `close` wait for a request to cancel a statement. */
  track(cancellation: Promise<unknown>): void {
    const settled: Promise<unknown> = cancellation.catch(() => {}).then(() => this.cancellations.delete(settled));
    this.cancellations.add(settled);
  }

  interruptAll(): void {
    // Idle ones too, or each would keep its next user waiting for a server that has moved.
    this.destroySockets();
    this.interruptWork();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.interruptWork();
    const pools = [...this.reserved, ...(this.borrowed ? [] : [this.main])];
    const closeTimer = setTimeout(() => this.destroySockets(), CLOSE_TIMEOUT_MS);
    try {
      await Promise.all([...pools.map((pool) => pool.destroy()), ...this.cancellations]);
    } finally {
      clearTimeout(closeTimer);
    }
  }

  private interruptWork(): void {
    for (const connection of this.inUse) connection.interrupt();
  }

  private destroySockets(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private reserve(lane: Lane): Knex {
    const { config, pool: main } = clientOf(this.main);
    const max = lane === 'upkeep' ? UPKEEP_CONNECTIONS : lane === 1 ? main?.max : DEEP_CONNECTIONS;
    const pool = this.open(config, { ...this.config.pool, min: 0, max });
    this.reserved.push(pool);
    return pool;
  }

  private open(config: Knex.Config, pool: Knex.PoolConfig): Knex {
    return openPool({ ...config, connection: this.managed(config.connection), pool }, this.log);
  }

  private managed(settings: Settings): Settings {
    if (!settings) return settings;
    if (typeof settings === 'function')
      return async () => this.managed(await settings()) as Knex.StaticConnectionConfig;
    // knex hides the password of an instance that exists, so a spread alone would lose it.
    const { password } = settings as Knex.PgConnectionConfig;
    return { ...this.adapt(settings, () => this.newSocket()), ...(password && { password }) };
  }

  private newSocket(): Socket {
    const socket = new Socket().once('close', () => this.sockets.delete(socket));
    this.sockets.add(socket);
    return socket;
  }
}
