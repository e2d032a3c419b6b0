import type { ListenerModel } from '../../descriptors/model';
import { deployedRecords, isAbandoned } from './administration/former-listeners';
import { Placement } from './administration/placement';
import { StrandedSearch, survey, type Stranded, type Survey } from './administration/stranded';
import type { Consumer, DeliveryServices } from '../engine/consumer/consumer';
import { isBean, shareMessages } from '../engine/consumer/identities';
import { countCursors } from '../store/legacy/census';
import { Listeners, orderingOf, recordOf, type ListenerRecord } from '../store/legacy/listeners';
import { CHANGING, Orderings } from '../store/legacy/orderings';
import { changeWarnings } from './descriptor-changes';

/** In rounds of upkeep. */
const REVIEW_EVERY = { settled: 30, unsettled: 2 };

/** Keeps stored state in step with a descriptor that has changed, and knows what it cannot put right by itself. */
export class DescriptorReview {
  stranded: Stranded[] = [];
  private readonly listeners: Listeners;
  private readonly orderings: Orderings;
  private readonly polled = new Set<string>();
  private registered = false;
  private membership: string | undefined;
  private hadEarlierRelease = true;
  private roundsLeft = 0;
  private reviewing: Promise<void> | undefined;

  constructor(
    private readonly services: DeliveryServices,
    private readonly consumers: Set<Consumer>,
  ) {
    const { datasource, model } = services.runtime;
    this.listeners = new Listeners(datasource.database);
    this.orderings = new Orderings(datasource.database, model.name);
  }

  /** Before the first beat, so that a peer which sees this container can read what it runs. */
  async register(): Promise<void> {
    const { model, log } = this.services.runtime;
    const stored = await this.listeners.all();
    const deployed = [...deployedRecords(model, stored)];
    for (const warning of changeWarnings(model.name, deployed, stored)) log.warn(warning);
    await this.listeners.add(deployed.filter((record) => !record.stored));
    // Only the code tells which beans have an `onTimeout`, and a command does not load the code.
    const methods = [...this.consumers].flatMap(({ bean }) => (bean.method ? bean.id : []));
    this.services.presence.listeners = [...deployed.map(({ key }) => key), ...methods];
    this.registered = true;
  }

  /** The rows of a `forEachMessage` wait for its next call, and are not stranded. */
  async registerPolling(bean: string): Promise<void> {
    if (this.polled.has(bean)) return;
    await this.listeners.add([recordOf({ module: this.services.runtime.model.name, bean }, '', { polling: true })]);
    this.polled.add(bean);
  }

  /** Called in each round of upkeep. It reads the tables only now and then, and when containers come or go. */
  tend(): Promise<void> {
    return (this.reviewing ??= this.review().finally(() => (this.reviewing = undefined)));
  }

  private async review(): Promise<void> {
    const { presence, runtime } = this.services;
    const { membership, hasEarlierRelease } = presence;
    if (!this.registered || (membership === this.membership && --this.roundsLeft > 0)) return;
    const { datasource, model, clock, log } = runtime;
    // An earlier release keeps no records, so what it did is read from its rows, at the start and when it has left.
    const unrecorded = this.hadEarlierRelease && (this.membership === undefined || !hasEarlierRelease);
    const found = await survey(datasource.database, model, clock.now(), unrecorded);
    await this.keepRecords(found);
    await this.addOrderings(found);
    for (const consumer of this.consumers) {
      if (consumer.polling || consumer.bean.destinations.length === 0) continue;
      consumer.follow(found.records, found.deployed);
      const wasAwaiting = consumer.awaiting !== undefined;
      consumer.standBy(
        (await this.awaitedOrdering(consumer.bean, found, unrecorded)) ?? this.awaitedPredecessor(consumer, found),
      );
      // A peer with another `ordering` may have parked messages until it left.
      const waiting = found.beans.some(({ bean, waiting }) => waiting && bean === consumer.bean.id);
      if (waiting && (wasAwaiting || membership !== this.membership)) await consumer.release();
    }

    const stranded = await new StrandedSearch(datasource.database, model, found).all();
    for (const { kind, name, problem, remedy } of stranded)
      if (!this.stranded.some((known) => known.kind === kind && known.name === name)) log.warn(`${problem}. ${remedy}`);
    const changed = [...found.orderings.values()].some(
      ({ changedAt }) => (changedAt ?? -Infinity) > found.now - model.retentionMs,
    );
    const unsettled = changed || stranded.length > 0 || [...this.consumers].some(({ awaiting }) => awaiting);
    this.roundsLeft = unsettled ? REVIEW_EVERY.unsettled : REVIEW_EVERY.settled;
    [this.stranded, this.membership, this.hadEarlierRelease] = [stranded, membership, hasEarlierRelease];
  }

  /** A record stays for `retention` after its last container, and for as long as something is stranded under it. */
  private async keepRecords({ records, deployed, beans, now }: Survey): Promise<void> {
    const { listeners } = this;
    const { name: module, retentionMs } = this.services.runtime.model;
    const inUse = records.filter((record) => record.running || deployed.has(record));
    const ours = records.filter((record) => (record.successor ?? record).module === module && !record.settings.polling);
    const unused = ours.filter((record) => !inUse.includes(record));
    const holdsMessages = (record: ListenerRecord): boolean =>
      isAbandoned(record, inUse) ||
      (!record.successor &&
        !inUse.some((other) => isBean(other, record)) &&
        (record.settings.ordering?.includes('"sequence"') ||
          beans.some(({ bean, waiting, dead }) => bean === record.bean && (waiting || dead))));
    await listeners.add(records.filter((record) => !record.stored));
    await listeners.retire(
      [...deployed].filter(({ retiredAt }) => retiredAt !== null),
      null,
    );
    await listeners.retire(
      unused.filter(({ retiredAt }) => retiredAt === null),
      now,
    );
    await listeners.remove(
      unused.filter((record) => (record.retiredAt ?? now) < now - retentionMs && !holdsMessages(record)),
    );
  }

  private async addOrderings(found: Survey): Promise<void> {
    const { datasource, model } = this.services.runtime;
    const missing = [];
    for (const bean of model.beans) {
      if (bean.kind !== 'message-driven' || found.orderings.has(bean.id)) continue;
      const owner = { module: model.name, bean: bean.id };
      const added = mayHaveHandled(bean, found) && (await countCursors(datasource.database, owner)) === 0;
      missing.push({ bean: bean.id, ordering: orderingOf(bean), changedAt: added ? found.now : null });
    }
    if (missing.length === 0) return;
    await this.orderings.add(missing);
    found.orderings = await this.orderings.all();
  }

  /** Makes the bean's `ordering` the one in force. If it cannot be yet, resolves with why. */
  private async awaitedOrdering(bean: ListenerModel, found: Survey, unrecorded: boolean): Promise<string | undefined> {
    const { presence, runtime } = this.services;
    const owner = { module: runtime.model.name, bean: bean.id };
    const placement = new Placement(runtime.datasource.database, runtime.clock, owner, bean);
    const stored = found.orderings.get(bean.id)!;
    const ordering = orderingOf(bean);
    if (stored.ordering === ordering) {
      const unfinished = found.beans.some((each) => each.bean === bean.id && (each.waiting || each.dead));
      if (!ordering || !unrecorded || !unfinished || presence.peers > 0 || (await placement.fits())) return undefined;
    } else if (
      found.records.some((each) => each.running && isBean(each, owner) && each.settings.ordering === stored.ordering)
    )
      // Where each container has its own copies, one that stood by would miss them.
      return bean.subscription.scope === 'instance'
        ? undefined
        : 'a container that has another `ordering` for it is still running';

    const lease = `rearrange ${bean.id}`;
    if (!(await presence.acquire(lease))) return 'another container is applying its new `ordering`';
    try {
      // The last holder of the lease may just have done it.
      if (stored.ordering !== ordering && (await this.orderings.all()).get(bean.id)!.ordering === ordering)
        return undefined;
      const changedAt = mayHaveHandled(bean, found) ? found.now : null;
      await this.orderings.set(bean.id, { ordering: CHANGING, changedAt });
      await placement.rearrange();
      await this.orderings.set(bean.id, { ordering, changedAt });
      found.orderings.set(bean.id, { ordering, changedAt });
      return undefined;
    } finally {
      await presence.release(lease);
    }
  }

  /** A renamed bean in arrival order must not overtake what it had under its old name. */
  private awaitedPredecessor({ bean, awaiting }: Consumer, { records, deployed, beans }: Survey): string | undefined {
    // Of two containers with different descriptors, the one that started later waits.
    if (!bean.ordering || bean.ordering.sequence || (this.membership !== undefined && !awaiting)) return undefined;
    const owns = [...deployed].filter((record) => record.bean === bean.id);
    const predecessor = records.find(
      (record) =>
        owns.some((own) => own.module === record.module && shareMessages(record, own)) &&
        (record.settings.inferred || record.settings.selector === bean.selector) &&
        ![...deployed].some((own) => isBean(own, record)) &&
        (record.running || beans.some((stored) => stored.bean === record.bean && stored.waiting)),
    );
    return predecessor && `${predecessor.bean} has earlier messages of ${predecessor.source}`;
  }
}

/** Whether its sequences may be further on than their cursors say. */
function mayHaveHandled(bean: ListenerModel, { beans }: Survey): boolean {
  return bean.ordering?.sequence !== undefined && beans.some((stored) => stored.bean === bean.id && stored.done);
}
