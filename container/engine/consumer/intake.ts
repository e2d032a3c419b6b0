import { MdbError } from '../../../beans/errors';
import { locate } from '../../../descriptors';
import { isQueue } from '../../../descriptors/predicates';
import type { ListenerModel } from '../../../descriptors/model';
import { digest } from '../../store/keys';
import type { SourceSettings } from '../../store/records';
import { messageOf } from '../../util/failures';
import type { Inbound, Subscription, SubscriptionRequest, Transport } from '../../transport/contract';

export interface IntakeEvents {
  onMessage(source: string, message: Inbound): void;
  onInterrupted(source: string): void;
  holderStalledWithin(ms: number): boolean;
}

/** Enough to keep every instance busy while acknowledgements travel, and few enough to leave other containers a share. */
export function prefetchOf({ prefetch, concurrency, batch, rateLimit }: ListenerModel): number {
  // Under a slow rate limit, further messages would wait here until the broker took them back.
  const allowed = rateLimit ? rateLimit.max * Math.ceil(60_000 / rateLimit.perMs) : Infinity;
  return prefetch ?? Math.min(Math.max(concurrency * (batch ? batch.size * 2 : 8), 16), allowed, 30_000);
}

/** A subscription belongs to one topic, and to one module: another module's bean of the same name gets its own. */
export function topicOf(
  module: string,
  { name, durable, scope, clientId }: Omit<NonNullable<SourceSettings['subscription']>, 'module'>,
  destination: string,
  containerId: string,
): SubscriptionRequest['topic'] {
  const shared = scope === 'module';
  const parts = [module, name, destination.replace(/^\/topic\//, ''), ...(shared || durable ? [] : [containerId])];
  return { name: parts.join('.'), durable, shared, jms: clientId === undefined ? undefined : { clientId, name } };
}

/** One bean's subscriptions. */
export class Intake {
  private subscriptions: Subscription[] | undefined;
  private opening: Promise<void> | undefined;

  constructor(
    private readonly transport: Transport,
    private readonly bean: ListenerModel,
    private readonly module: string,
    private readonly containerId: string,
    private readonly events: IntakeEvents,
  ) {}

  get isOpen(): boolean {
    return this.subscriptions !== undefined;
  }

  /** Closing a subscription to a topic that is not durable would lose what is published meanwhile. */
  get canRest(): boolean {
    return this.bean.subscription.durable || this.bean.destinations.every(isQueue);
  }

  get state(): Subscription['state'] {
    const states = this.subscriptions?.map(({ state }) => state) ?? ['standby'];
    return states.includes('reconnecting') ? 'reconnecting' : states.includes('active') ? 'active' : 'standby';
  }

  /** Throws if the broker cannot honour what the descriptor asks. */
  check(): void {
    try {
      for (const destination of this.bean.destinations) this.transport.checkSubscription(this.request(destination));
    } catch (error) {
      throw this.located(error);
    }
  }

  open(): Promise<void> {
    return (this.opening ??= this.subscribe());
  }

  async flush(): Promise<void> {
    await Promise.all(this.subscriptions?.map((subscription) => subscription.flush()) ?? []);
  }

  async close(): Promise<void> {
    const { subscriptions = [] } = this;
    this.subscriptions = this.opening = undefined;
    await Promise.all(subscriptions.map((subscription) => subscription.close()));
    for (const destination of this.bean.destinations) this.events.onInterrupted(destination);
  }

  private async subscribe(): Promise<void> {
    const subscriptions: Subscription[] = (this.subscriptions = []);
    try {
      for (const destination of this.bean.destinations) {
        const subscription = await this.transport.subscribe(this.request(destination));
        if (this.subscriptions !== subscriptions) {
          // The intake was closed while the broker was answering.
          await subscription.close();
          if (!this.isOpen) this.events.onInterrupted(destination);
          return;
        }
        subscriptions.push(subscription);
      }
    } catch (error) {
      if (this.subscriptions === subscriptions) await this.close();
      throw this.located(error);
    }
  }

  private request(destination: string): SubscriptionRequest {
    const { bean, module, events } = this;
    const { name = bean.id } = bean.subscription;
    return {
      destination,
      prefetch: prefetchOf(bean),
      selector: bean.selector,
      // In a smaller window, finished messages behind slow batches would leave instances with nothing to do.
      cumulative: bean.batch && !bean.ordering && prefetchOf(bean) >= 2 * bean.batch.size * bean.concurrency,
      topic: topicOf(module, { ...bean.subscription, name }, destination, this.containerId),
      groups: !bean.ordering,
      exclusive: this.exclusive(destination),
      onMessage: (message) => events.onMessage(destination, message),
      onInterrupted: () => events.onInterrupted(destination),
    };
  }

  /** In arrival order, no message may be taken while an earlier one is still with a stalled connection. */
  private exclusive(destination: string): SubscriptionRequest['exclusive'] {
    const { ordering, id, subscription } = this.bean;
    const kept = isQueue(destination) || subscription.durable;
    if (!ordering || ordering.sequence || !kept) return undefined;
    return { name: digest([this.module, id, destination]), holderStalledWithin: this.events.holderStalledWithin };
  }

  private located(cause: unknown): MdbError {
    const { name, origin } = this.bean;
    const code = cause instanceof MdbError ? cause.code : 'MDB_BROKER_REFUSED';
    return new MdbError(code, `${locate(origin)}: ${name}: ${messageOf(cause)}`, {
      cause,
    });
  }
}
