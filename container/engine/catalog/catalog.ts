import { isQueue } from '../../../descriptors/predicates';
import type { Store } from '../../store/contract';
import { digest } from '../../store/keys';
import type { ConsumerRecord, ContainerRecord, SourceRecord, SourceSettings } from '../../store/records';
import type { Plan } from './plans';
import { isSameDurable } from './subscription-name';

/** The stored ids behind one running consumer. */
export interface Binding {
  consumer: ConsumerRecord;
  /** That of the bean itself, which holds the pause and the rate limit of its methods too. */
  beanConsumer: number;
  /** By destination. */
  sources: Map<string, SourceRecord>;
}

export function signatureOf(consumer: number, { destination, settings }: Plan['sources'][number]): string {
  return digest([consumer, destination, settings]);
}

/** One reading of the consumers, sources and running containers of a database, beside what one descriptor plans. */
export class Catalog {
  /** The sources that the descriptor has. */
  readonly deployed: Set<SourceRecord>;
  private readonly byId: Map<number, ConsumerRecord>;
  private readonly byName: Map<string, ConsumerRecord>;
  private readonly bySignature: Map<string, SourceRecord>;
  private readonly served: { consumers: Set<number>; sources: Set<number> };

  constructor(
    readonly module: string,
    readonly plans: Plan[],
    /** Those of every module, since this one may have had another name. */
    readonly consumers: ConsumerRecord[],
    readonly sources: SourceRecord[],
    readonly containers: ContainerRecord[] = [],
  ) {
    this.byId = new Map(consumers.map((consumer) => [consumer.id, consumer]));
    this.byName = new Map(this.own.map((consumer) => [JSON.stringify([consumer.bean, consumer.method]), consumer]));
    this.bySignature = new Map(sources.map((source) => [source.signature, source]));
    this.deployed = new Set(plans.flatMap((plan) => this.sourcesFor(plan).filter((source) => source !== undefined)));
    this.served = {
      consumers: new Set(containers.flatMap(({ serves }) => serves.consumers)),
      sources: new Set(containers.flatMap(({ serves }) => serves.sources)),
    };
  }

  static async read(store: Store, plans: Plan[]): Promise<Catalog> {
    // In this order, since each may name what was added just before it.
    const containers = await store.containers.running();
    const sources = await store.sources.list();
    return new Catalog(store.module, plans, await store.consumers.list(), sources, containers);
  }

  /** The consumers of this module. */
  get own(): ConsumerRecord[] {
    return this.consumers.filter(({ module }) => module === this.module);
  }

  find(bean: string, method = ''): ConsumerRecord | undefined {
    return this.byName.get(JSON.stringify([bean, method]));
  }

  consumerOf(source: SourceRecord): ConsumerRecord {
    return this.byId.get(source.consumer)!;
  }

  sourcesOf({ id }: ConsumerRecord): SourceRecord[] {
    return this.sources.filter(({ consumer }) => consumer === id);
  }

  /** In the plan's order. One that is not stored is undefined. */
  sourcesFor(plan: Plan): (SourceRecord | undefined)[] {
    const consumer = this.find(plan.bean, plan.method);
    return plan.sources.map((source) => consumer && this.bySignature.get(signatureOf(consumer.id, source)));
  }

  /** For a consumer that has been registered. */
  bindingOf(bean: string, method = ''): Binding {
    const plan = this.plans.find((each) => each.bean === bean && each.method === method)!;
    return {
      consumer: this.find(bean, method)!,
      beanConsumer: this.find(bean)!.id,
      sources: new Map(this.sourcesFor(plan).map((source) => [source!.destination, source!])),
    };
  }

  isServed({ id }: ConsumerRecord): boolean {
    return this.served.consumers.has(id);
  }

  isRunning({ id }: SourceRecord): boolean {
    return this.served.sources.has(id);
  }

  /** A source that an upgrade knew only from its messages is taken to have had the settings of the first to follow it. */
  settingsOf({ settings, keySpace }: SourceRecord): SourceSettings | undefined {
    return settings ?? this.sources.find((other) => other.settings && isSameSpace(other, { keySpace }))?.settings;
  }

  /** Whether a message that the broker has given to one of these may also come to the other. */
  shareMessages(one: Pick<SourceRecord, 'consumer' | 'destination' | 'settings'>, other: SourceRecord): boolean {
    if (this.presentName(one.consumer, one.destination) !== this.presentName(one.consumer, other.destination))
      return false;
    if (one.consumer === other.consumer) return true;
    if (this.byId.get(one.consumer)!.polled || this.consumerOf(other).polled) return false;
    const [mine, theirs] = [one.settings?.subscription, other.settings?.subscription];
    return isQueue(other.destination) || (mine?.scope === 'module' && isSameSubscription(mine, theirs));
  }

  /** Whether it is a durable subscription that the broker still fills, and that the descriptor does not have. */
  isReplaced(source: SourceRecord): boolean {
    if (!source.settings?.subscription?.durable || isQueue(source.destination) || source.drained) return false;
    return !this.plans.some(({ sources }) => sources.some((planned) => isSameDurable(source, planned)));
  }

  /** Whether it is replaced, and no running container has it either. */
  isAbandoned(source: SourceRecord): boolean {
    return this.isReplaced(source) && !this.sources.some((each) => this.isRunning(each) && isSameDurable(source, each));
  }

  /** The name that a destination has for a consumer, given the `formerly` of the descriptor. */
  private presentName(consumer: number, destination: string): string {
    const plan = this.plans.find(({ bean, method }) => this.find(bean, method)?.id === consumer);
    return plan?.sources.find((source) => source.destination === destination)?.settings.renamedTo ?? destination;
  }
}

export function isSameSpace(one: Pick<SourceRecord, 'keySpace'>, other: Pick<SourceRecord, 'keySpace'>): boolean {
  return one.keySpace.every((part, at) => part === other.keySpace[at]);
}

function isSameSubscription(
  one: NonNullable<SourceSettings['subscription']>,
  other: SourceSettings['subscription'],
): boolean {
  if (one.name !== other?.name || one.clientId !== other.clientId) return false;
  return one.clientId !== undefined || one.module === other.module;
}
