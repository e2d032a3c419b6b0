import type { SubscriptionRequest } from '../contract';
import { describe, type Connection } from './connection';
import type { Link } from './link';
import type { SubscriptionPlan } from './profiles/profile';

/** Brokers drop a connection after two or three heartbeats have been missed. */
const HEARTBEATS_TO_DROP = 4;

/** Opens a subscription's connections, and keeps a second one from a subscription that must have only one. */
export class Connector {
  private lockRefused = false;

  constructor(
    private readonly link: Link,
    private readonly request: SubscriptionRequest,
  ) {}

  /** Resolves with undefined while another connection has the subscription, or may have. */
  async open(plan: SubscriptionPlan): Promise<Connection | undefined> {
    const { link } = this;
    const { exclusive } = this.request;
    const lock = exclusive && !this.lockRefused ? link.profile.lock?.(exclusive.name) : undefined;
    if (!lock && exclusive?.holderStalledWithin(link.options.broker.heartbeatMs * HEARTBEATS_TO_DROP)) return undefined;
    let connection: Connection | undefined;
    try {
      connection = await link.open({ ...lock?.connectHeaders, ...plan.connectHeaders });
      if (!lock?.subscribeHeaders) return connection;
      await connection.confirm([{ command: 'SUBSCRIBE', headers: { ...lock.subscribeHeaders, id: 'lock' } }]);
      await connection.roundTrip();
      return connection;
    } catch (error) {
      const reason = describe(error);
      if (lock?.heldElsewhere.test(reason) || plan.heldElsewhere?.test(reason)) return undefined;
      if (connection?.ended?.how !== 'refused') throw error;
      this.lockRefused = true;
      link.options.log.warn(
        `The broker refused the lock that keeps ${this.request.destination} in order (${reason}). ` +
          'After a stall, a container now waits for the heartbeats to run out before it takes over',
      );
      return this.open(plan);
    }
  }
}
