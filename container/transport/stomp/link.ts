import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import type { BrokerModel } from '../../../descriptors/model';
import type { Cancel, Clock } from '../../util/clock';
import { type Address, addressesOf } from './address';
import { backoffMs } from './backoff';
import { Connection, ConnectionEnded, describe } from './connection';
import type { Headers, Version } from './frame';
import { chooseProfile } from './profiles';
import type { Profile } from './profiles/profile';
import type { TransportHealth } from '../contract';

export interface TransportOptions {
  broker: BrokerModel;
  /** Names this container's reply queues. */
  clientName: string;
  log: Log;
  clock: Clock;
  /** If the broker is out of reach at the start, that is an outage like any other. */
  startWithoutBroker?: boolean;
  /** Awaited before each reconnection. */
  beforeConnect?: () => Promise<void>;
}

/**
 * The broker in use. One idle connection watches it: when that ends the broker counts as down, and the failover list
 * is tried until one answers. Every other connection is opened here, so all of them go to the same broker.
 */
export class Link {
  profile!: Profile;
  version!: Version;

  private readonly addresses: Address[];
  private address: Address;
  private outage: string | undefined = 'not connected yet';
  private monitor: Connection | undefined;
  private closed = false;
  private readonly connections = new Set<Connection>();
  private readonly recoveryListeners = new Set<() => void>();
  private cancelRetry: Cancel | undefined;

  constructor(readonly options: TransportOptions) {
    this.addresses = addressesOf(options.broker);
    this.address = this.addresses[0]!;
  }

  /** Until it has been reached, what the broker is and what it takes are not known. */
  get reached(): boolean {
    return this.monitor !== undefined;
  }

  async start(): Promise<void> {
    const { broker, log, startWithoutBroker } = this.options;
    try {
      await this.connect();
    } catch (error) {
      if (!startWithoutBroker || (error as MdbError).code !== 'MDB_BROKER_UNAVAILABLE') throw error;
      // Enough to check sends for the outbox. Without its warning, which is for a broker that has answered.
      this.profile = { ...chooseProfile('', broker), warning: undefined };
      this.version = '1.2';
      this.outage = describe(error);
      log.warn(`Starting without the broker, so sends wait in the outbox. ${this.outage}`);
      this.retry(0);
    }
  }

  /** Tries each address once, starting with the one last used. */
  async connect(): Promise<void> {
    const start = this.addresses.indexOf(this.address);
    const failures: string[] = [];
    let refused = false;
    for (const address of [...this.addresses.slice(start), ...this.addresses.slice(0, start)]) {
      try {
        return this.watch(await this.dial(address, {}));
      } catch (error) {
        const refusal = error instanceof ConnectionEnded && error.how === 'refused';
        refused ||= refusal;
        failures.push(`${address.label} ${refusal ? 'refused the connection' : 'is unreachable'} (${describe(error)})`);
      }
    }
    const [code, remedy] = refused
      ? ['MDB_BROKER_REFUSED', 'Check the login, the password and the virtual host']
      : ['MDB_BROKER_UNAVAILABLE', 'Check that the broker is running and takes STOMP at that address'];
    const secure = !refused && this.addresses.some(({ label }) => label.startsWith('stomp+ssl:'));
    throw new MdbError(code, `The broker at ${failures.join('; ')}. ${remedy}${secure ? ', and broker.tls' : ''}.`);
  }

  /** Rejects at once during an outage. */
  async open(headers: Headers = {}): Promise<Connection> {
    this.assertUp();
    return this.adapt(await this.dial(this.address, headers));
  }

  /** Does the work on a connection of its own, and resolves with the broker's reason if it refuses. */
  async refusalOf(work: (connection: Connection) => Promise<void>, headers?: Headers): Promise<string | undefined> {
    let connection: Connection | undefined;
    try {
      await work((connection = await this.open(headers)));
      return undefined;
    } catch (error) {
      if (error instanceof ConnectionEnded && error.how === 'refused') return error.message;
      throw error;
    } finally {
      await connection?.close();
    }
  }

  assertUp(): void {
    if (this.outage !== undefined) throw new ConnectionEnded('lost', this.outage);
  }

  /** Whether the broker is still there, asked now rather than at the next heartbeat. */
  async answers(): Promise<boolean> {
    await this.monitor?.roundTrip().catch(() => {});
    return this.outage === undefined;
  }

  onRecovery(listener: () => void): Cancel {
    this.recoveryListeners.add(listener);
    return () => this.recoveryListeners.delete(listener);
  }

  health(): TransportHealth {
    const address = this.address.label;
    return this.outage === undefined ? { connected: true, address } : { connected: false, address, error: this.outage };
  }

  async close(): Promise<void> {
    this.stopConnecting();
    await Promise.all([...this.connections].map((connection) => connection.close()));
  }

  sever(): void {
    this.stopConnecting();
    for (const connection of this.connections) connection.destroy('the transport is closed');
  }

  private stopConnecting(): void {
    this.closed = true;
    this.outage = 'the transport is closed';
    this.cancelRetry?.();
  }

  private async dial(address: Address, headers: Headers): Promise<Connection> {
    if (this.closed) throw new ConnectionEnded('lost', 'the transport is closed');
    const connection = new Connection(address, headers, this.options.broker, this.options.clock);
    this.connections.add(connection);
    connection.onEnd(() => this.connections.delete(connection));
    await connection.opened;
    if (this.closed) connection.destroy('the transport is closed');
    if (connection.ended) throw connection.ended;
    return connection;
  }

  private adapt(connection: Connection): Connection {
    const { bareNuls, idleLimitMs } = this.profile;
    if (bareNuls) connection.expectBareNuls();
    if (idleLimitMs && this.options.broker.heartbeatMs === 0) connection.keepAlive(idleLimitMs / 3);
    return connection;
  }

  private watch(monitor: Connection): void {
    const { broker, log } = this.options;
    if (this.closed) return;
    const profile = chooseProfile(monitor.server, broker);
    if (profile.warning && profile.warning !== this.profile?.warning) log.warn(profile.warning);
    this.profile = profile;
    this.monitor = this.adapt(monitor);
    this.version = monitor.version;
    this.address = monitor.address;
    this.outage = undefined;
    for (const other of this.connections) if (other.address !== this.address) other.destroy('failed over');

    monitor.onStall = (ms) =>
      log.warn(
        `The event loop was blocked for about ${ms} ms, so no heartbeats went out and the broker may drop the connection. ` +
          'Move long computations to a worker thread, or lengthen the heartbeat.',
      );
    monitor.onEnd(({ message }) => {
      if (this.closed) return;
      this.outage = message;
      log.warn(`Lost the broker at ${this.address.label} (${message}); reconnecting until it is back`);
      this.retry(0);
    });
  }

  private retry(failures: number): void {
    this.cancelRetry = this.options.clock.upkeep(backoffMs(failures), () => void this.reconnect(failures));
  }

  private async reconnect(failures: number): Promise<void> {
    const { beforeConnect, log } = this.options;
    try {
      await beforeConnect?.();
      await this.connect();
    } catch (error) {
      if (this.closed) return;
      const refused = (error as MdbError).code === 'MDB_BROKER_REFUSED';
      // Waiting may not cure a refusal, so it is worth a line of its own.
      if (refused && this.outage !== describe(error)) log.error(describe(error));
      this.outage = describe(error);
      return this.retry(failures + 1);
    }
    if (this.outage !== undefined) return;
    log.info(`Reconnected to the broker at ${this.address.label}`);
    for (const listener of [...this.recoveryListeners]) listener();
  }
}
