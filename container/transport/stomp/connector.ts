import type { SubscriptionRequest } from '../contract';
import { describe, type Connection } from './connection';
import type { Headers } from './frame';
import type { Link } from './link';
import type { ConnectionLock, SubscriptionPlan } from './profiles/profile';

/** Brokers drop a connection after two or three heartbeats have been missed. */
const HEARTBEATS_TO_DROP = 4;
/** Once a cluster knows that a node is down, its queues need a moment to take back what that node's clients held. */
const TAKE_BACK_MS = 3000;
/** A RabbitMQ cluster gives up on a silent node after 60 to 75 seconds. */
const NODE_TIMEOUT_MS = 90_000;

/** Opens a subscription's connections, and keeps a second one from a subscription that must have only one. */
export class Connector {
  private lockRefused = false;
  /** When the lock was first found held, and when its node was first found down, since the last connection. */
  private heldSince: number | undefined;
  private nodeDownSince: number | undefined;

  constructor(
    private readonly link: Link,
    private readonly request: SubscriptionRequest,
  ) {}

  /** Resolves with undefined while another connection has the subscription, or may have. */
  async open(plan: SubscriptionPlan): Promise<Connection | undefined> {
    const { exclusive } = this.request;
    const lock = exclusive && !this.lockRefused ? this.link.profile.lock?.(exclusive.name) : undefined;
    const connection = await this.openWith(plan, lock);
    if (connection) this.heldSince = this.nodeDownSince = undefined;
    return connection;
  }

  private async openWith(plan: SubscriptionPlan, lock: ConnectionLock | undefined): Promise<Connection | undefined> {
    const { link } = this;
    if (!lock && this.request.exclusive?.holderStalledWithin(this.dropMs)) return undefined;
    let connection: Connection | undefined;
    const subscribe = (headers: Headers, id: number): Promise<void> =>
      connection!.confirm([{ command: 'SUBSCRIBE', headers: { ...headers, id: `lock-${id}` } }]);
    try {
      connection = await link.open({ ...lock?.connectHeaders, ...plan.connectHeaders });
      if (!lock?.subscriptions) return connection;
      await Promise.all(lock.subscriptions.map(subscribe));
      await connection.roundTrip();
      return connection;
    } catch (error) {
      const reason = describe(error);
      if (lock && this.isOrphaned(lock, reason)) return this.openWith(plan, undefined);
      if ([lock?.heldElsewhere, lock?.nodeDown, plan.heldElsewhere].some((held) => held?.test(reason)))
        return undefined;
      if (connection?.ended?.how !== 'refused') throw error;
      this.lockRefused = true;
      link.options.log.warn(
        `The broker refused the lock that keeps ${this.request.destination} in order (${reason}). ` +
          'After a stall, a container now waits for the heartbeats to run out before it takes over',
      );
      return this.openWith(plan, undefined);
    }
  }

  private get dropMs(): number {
    return this.link.options.broker.heartbeatMs * HEARTBEATS_TO_DROP;
  }

  /** Whether the lock has outlived its connection, whose messages the broker has therefore taken back. */
  private isOrphaned({ heldElsewhere, nodeDown }: ConnectionLock, reason: string): boolean {
    if (!nodeDown) return false;
    const now = performance.now();
    if (nodeDown.test(reason)) return now - (this.nodeDownSince ??= now) > TAKE_BACK_MS;
    if (!heldElsewhere.test(reason) || this.dropMs === 0) return false;
    return now - (this.heldSince ??= now) > Math.max(this.dropMs, NODE_TIMEOUT_MS);
  }
}
