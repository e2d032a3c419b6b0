import type { Log } from '../../../beans/log';
import type { ListenerModel } from '../../../descriptors/model';
import type { SourceRecord } from '../../store/records';
import type { Inbound } from '../../transport/contract';
import type { Binding, Catalog } from '../catalog/catalog';
import { isSameDurable, subscriptionOf } from '../catalog/subscription-name';
import { FormerSubscription } from './former-subscription';
import { prefetchOf } from './intake';
import type { DeliveryServices } from './services';

/**
 * Carries a bean over a change of subscription. The new one is made first, so every message is in one or in both, and
 * the inbox handles it once. The old one is read until it has no backlog, and deleted when no container has it.
 */
export class FormerSubscriptions {
  /** Those that are empty, but that the broker does not let a STOMP client delete. */
  undeletable: SourceRecord[] = [];
  /** Oldest first. */
  private formers: FormerSubscription[] | undefined;

  constructor(
    private readonly services: DeliveryServices,
    private readonly bean: ListenerModel,
    private readonly binding: Binding,
    private readonly log: Log,
    private readonly events: {
      onMessage(source: SourceRecord, message: Inbound): void;
      onInterrupted(destination: string): void;
    },
  ) {}

  get pending(): boolean {
    return Boolean(this.formers?.length);
  }

  /** A bean that keeps order must not start on its new subscriptions while the old ones have earlier messages. */
  get goFirst(): boolean {
    return this.bean.ordering !== undefined && (this.formers?.some(({ caughtUp }) => !caughtUp) ?? false);
  }

  reads(destination: string): boolean {
    return this.formers?.some(({ isOpen, source }) => isOpen && source.destination === destination) ?? false;
  }

  /** Only the first reading counts. A later descriptor's subscription may hold what this code cannot handle. */
  follow(catalog: Catalog): void {
    const replaced = catalog.sourcesOf(this.binding.consumer).filter((source) => catalog.isReplaced(source));
    this.undeletable = this.undeletable.filter(({ id }) => replaced.some((source) => source.id === id));
    this.formers ??= replaced
      .filter((source, at) => at === replaced.findIndex((other) => isSameDurable(source, other)))
      .map(
        (source) =>
          new FormerSubscription(source, this.services.runtime.transport, () =>
            this.events.onInterrupted(source.destination),
          ),
      );
    for (const former of this.formers) {
      former.sources = replaced.filter((source) => isSameDurable(source, former.source));
      former.inUse = !former.sources.every((source) => catalog.isAbandoned(source));
    }
  }

  /** Called about once a second, once the bean's own subscriptions exist. */
  async adjust(consuming: boolean): Promise<void> {
    for (const former of this.formers ?? []) {
      const first = this.formers!.find(({ caughtUp }) => !caughtUp);
      const itsTurn = this.goFirst ? former === first : !former.inUse;
      if (former.sources.length === 0) await this.forget(former);
      else if (!consuming || !itsTurn || !(await this.acquire(former))) await this.release(former);
      else if (!former.isOpen) await this.open(former);
      else if (former.calm) await this.finish(former);
    }
  }

  /** The consumer has forgotten the messages of this destination, so these must come again. */
  interrupt(destination: string): void {
    for (const former of this.formers ?? []) if (former.source.destination === destination) void former.close();
  }

  private open(former: FormerSubscription): Promise<void> {
    const source = this.binding.sources.get(former.source.destination) ?? former.source;
    const since = this.services.runtime.clock.now();
    return former.open(prefetchOf(this.bean), since, (message) => this.events.onMessage(source, message));
  }

  private async finish(former: FormerSubscription): Promise<void> {
    const { transport, store } = this.services.runtime;
    former.caughtUp = true;
    if (former.inUse) return this.release(former);
    await former.close();
    const subscription = subscriptionOf(former.source);
    if (await transport.removeSubscription(subscription)) {
      await store.sources.update(
        former.sources.map(({ id }) => id),
        { drained: true },
      );
      this.log.info(`Emptied and deleted the former subscription ${subscription.topic.name}`);
    } else this.undeletable.push(former.source);
    await this.forget(former);
  }

  private async forget(former: FormerSubscription): Promise<void> {
    await this.release(former);
    this.formers = this.formers!.filter((other) => other !== former);
  }

  /** One container reads it at a time. Otherwise it could look empty while another holds its messages. */
  private async acquire({ source }: FormerSubscription): Promise<boolean> {
    const { leases } = this.services.presence;
    return !leases.peerHolds(leaseOf(source)) && leases.acquire(leaseOf(source));
  }

  private async release(former: FormerSubscription): Promise<void> {
    const { presence, availability } = this.services;
    await former.close();
    if (availability.up && presence.leases.holds(leaseOf(former.source)))
      await presence.leases.release(leaseOf(former.source));
  }
}

function leaseOf({ id }: SourceRecord): string {
  return `drain ${id}`;
}
