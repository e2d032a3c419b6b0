import type { ListenerModel } from '../../descriptors/model';
import { isQueue } from '../../descriptors/predicates';
import { Catalog } from '../engine/catalog/catalog';
import { orderingOf, type Plan } from '../engine/catalog/plans';
import { subscriptionOf } from '../engine/catalog/subscription-name';
import type { Consumer, DeliveryServices } from '../engine/consumer/consumer';
import type { ConsumerRecord, SourceRecord } from '../store/records';
import { Placement } from './administration/placement';
import { findStranded, type Stranded } from './administration/stranded';
import { awaitedState } from './former-state';

/** In rounds of upkeep. */
const REVIEW_EVERY = { settled: 30, unsettled: 2 };
/** Matches no descriptor, so no container consumes while a bean's messages are being given their new places. */
const CHANGING = 'changing';

/** Keeps stored state in step with a descriptor that has changed, and knows what it cannot put right by itself. */
export class DescriptorReview {
  stranded: Stranded[] = [];
  private membership: string | undefined;
  private roundsLeft = 0;
  private reviewing: Promise<void> | undefined;

  constructor(
    private readonly services: DeliveryServices,
    private readonly consumers: Set<Consumer>,
    private readonly plans: Plan[],
  ) {}

  /** Called in each round of upkeep. It reads the tables only now and then, and when containers come or go. */
  tend(): Promise<void> {
    return (this.reviewing ??= this.review().finally(() => (this.reviewing = undefined)));
  }

  private async review(): Promise<void> {
    const { membership } = this.services.presence;
    if (membership === this.membership && --this.roundsLeft > 0) return;
    const { store, model, clock, log } = this.services.runtime;
    const catalog = await Catalog.read(store, this.plans);
    if (this.membership === undefined) for (const warning of changeWarnings(catalog)) log.warn(warning);
    for (const consumer of this.consumers) {
      if (consumer.origin.kind !== 'broker') continue;
      const record = catalog.find(consumer.bean.id)!;
      consumer.follow(catalog);
      const wasAwaiting = consumer.awaiting !== undefined;
      consumer.standBy(
        (await this.awaitedOrdering(consumer.bean, record, catalog)) ??
          (await this.awaitedPredecessor(consumer, catalog)) ??
          (wasAwaiting || this.membership === undefined ? await awaitedState(consumer, catalog) : undefined),
      );
      // A peer with another `ordering` may have parked messages until it left.
      if (wasAwaiting || membership !== this.membership) await consumer.scheduleUntimed();
    }

    const stranded = this.withSubscriptions(await findStranded(store, model, catalog, clock.now()));
    for (const { kind, name, problem, remedy } of stranded)
      if (!this.stranded.some((known) => known.kind === kind && known.name === name)) log.warn(`${problem}. ${remedy}`);
    await this.retireSources(catalog, stranded);
    const reordered = catalog.own.some(
      ({ orderingChangedAt = -Infinity }) => orderingChangedAt > clock.now() - model.retentionMs,
    );
    const unsettled =
      reordered ||
      stranded.length > 0 ||
      [...this.consumers].some(({ awaiting, formers }) => awaiting || formers.pending);
    this.roundsLeft = unsettled ? REVIEW_EVERY.unsettled : REVIEW_EVERY.settled;
    [this.stranded, this.membership] = [stranded, membership];
  }

  /** The tables do not show which former subscriptions the beans here are emptying, or have failed to delete. */
  private withSubscriptions(found: Stranded[]): Stranded[] {
    const consumers = [...this.consumers];
    const isEmptying = ({ kind, name }: Stranded): boolean =>
      kind === 'subscription' && consumers.some(({ bean, formers }) => bean.id === name && formers.pending);
    const undeletable = consumers.flatMap(({ bean, formers }) =>
      formers.undeletable.map((source): Stranded => {
        const { name } = subscriptionOf(source).topic;
        const problem = `STOMP cannot delete the former subscription ${name}, which goes on collecting messages`;
        const remedy = `Run \`mdb move ${bean.id} --abandon\`, and then delete it with the broker's own tools`;
        return { kind: 'subscription', name: bean.id, messages: 0, problem, remedy };
      }),
    );
    return [...found.filter((each) => !isEmptying(each)), ...undeletable];
  }

  /** A source stays for `retention` after its last container, and for as long as anything is on record for it. */
  private async retireSources(catalog: Catalog, stranded: Stranded[]): Promise<void> {
    const { store, model, clock } = this.services.runtime;
    const now = Math.floor(clock.now());
    const own = catalog.sources.filter((source) => catalog.consumerOf(source).module === model.name);
    const idsOf = (test: (source: SourceRecord) => boolean): number[] => own.filter(test).map(({ id }) => id);
    const inUse = (source: SourceRecord): boolean => catalog.deployed.has(source) || catalog.isRunning(source);
    await store.sources.update(
      idsOf((source) => inUse(source) && source.retiredAt !== undefined),
      { retiredAt: null },
    );
    await store.sources.update(
      idsOf((source) => !inUse(source) && source.retiredAt === undefined),
      { retiredAt: now },
    );
    // A process that only sends may still be storing calls under a method's sources.
    const spent = (source: SourceRecord): boolean =>
      !catalog.isReplaced(source) &&
      (source.retiredAt ?? now) < now - model.retentionMs &&
      !catalog.consumerOf(source).method;
    if (stranded.length === 0) await store.sources.removeUnused(idsOf(spent), now - model.retentionMs);
  }

  /** Makes the bean's `ordering` the one in force. If it cannot be yet, resolves with why. */
  private async awaitedOrdering(
    bean: ListenerModel,
    record: ConsumerRecord,
    catalog: Catalog,
  ): Promise<string | undefined> {
    const { store, clock } = this.services.runtime;
    const ordering = orderingOf(bean);
    if (record.ordering === ordering) return undefined;
    const sources = catalog.sourcesOf(record);
    if (
      record.ordering !== undefined &&
      sources.some((each) => catalog.isRunning(each) && each.settings?.ordering === record.ordering)
    )
      // Where each container has its own copies, one that stood by would miss them.
      return bean.subscription.scope === 'instance'
        ? undefined
        : 'a container that has another `ordering` for it is still running';

    // Its sequences may be further on than their cursors say.
    const handled = bean.ordering?.sequence !== undefined && (await store.sources.finished(sources, 1)).length > 0;
    if (record.ordering === undefined) {
      const uncounted = handled && (await store.consumers.holdings([record.id], 1))[0]!.cursors === 0;
      const change = { ordering, orderingChangedAt: uncounted ? Math.floor(clock.now()) : undefined };
      await store.consumers.update(record.id, change);
      Object.assign(record, change);
      return undefined;
    }
    const applied = await this.services.presence.leases.tryWith(`rearrange ${record.id}`, async () => {
      // The last holder of the lease may just have done it.
      if ((await store.consumers.list()).find(({ id }) => id === record.id)!.ordering === ordering) return;
      record.orderingChangedAt = handled ? Math.floor(clock.now()) : undefined;
      await store.consumers.update(record.id, { ordering: CHANGING, orderingChangedAt: record.orderingChangedAt });
      await new Placement(store, clock, record, bean).rearrange();
      await store.consumers.update(record.id, { ordering });
    });
    return applied ? undefined : 'another container is applying its new `ordering`';
  }

  /** A renamed bean in arrival order must not overtake what it had under its old name. */
  private async awaitedPredecessor(
    { bean, binding, awaiting }: Consumer,
    catalog: Catalog,
  ): Promise<string | undefined> {
    // Of two containers with different descriptors, the one that started later waits.
    if (!bean.ordering || bean.ordering.sequence || (this.membership !== undefined && !awaiting)) return undefined;
    for (const source of catalog.sources) {
      const earlier = catalog.consumerOf(source);
      const own = binding.sources.get(source.destination);
      if (!own || earlier.module !== catalog.module || this.plans.some((plan) => plan.bean === earlier.bean)) continue;
      if (!catalog.shareMessages(own, source) || (source.settings && source.settings.selector !== bean.selector))
        continue;
      const waits =
        catalog.isRunning(source) ||
        (await this.services.runtime.store.consumers.holdings([earlier.id], 1))[0]!.waiting > 0;
      if (waits) return `${earlier.bean} has earlier messages of ${source.destination}`;
    }
    return undefined;
  }
}

/** Warnings about changes since the descriptor that ran last, for changes that strand nothing in the database. */
function changeWarnings(catalog: Catalog): Set<string> {
  const warnings = new Set<string>();
  const deployed = [...catalog.deployed].filter((source) => !catalog.consumerOf(source).method);
  for (const source of catalog.sources) {
    const { module, bean, method, polled } = catalog.consumerOf(source);
    const { destination, settings: was, retiredAt } = source;
    if (module !== catalog.module || method || polled || retiredAt !== undefined || catalog.deployed.has(source))
      continue;
    const now = deployed.find(
      (each) => each.consumer === source.consumer && each.destination === destination,
    )?.settings;
    if (isQueue(destination) && deployed.length > 0 && !deployed.some((each) => each.destination === destination))
      warnings.add(
        `No bean listens to ${destination} any more, as ${bean} did. What the broker has in that queue stays there. If it was renamed, list it under \`formerly\``,
      );
    if (!now || !was) continue;
    if (was.idempotencyKey && String(was.idempotencyKey) !== String(now.idempotencyKey))
      warnings.add(
        `The idempotencyKey of ${bean} was ${String(was.idempotencyKey)}. What the broker redelivers is still recognised by it, ` +
          'but a message that a producer sends again may take effect twice',
      );
  }
  return warnings;
}
