import type { ModuleModel } from '../../../descriptors/model';
import { isQueue } from '../../../descriptors/predicates';
import type { Catalog } from '../../engine/catalog/catalog';
import { TIMEOUT_METHOD } from '../../engine/scheduling/methods';
import type { Store } from '../../store/contract';
import type { ConsumerRecord } from '../../store/records';
import { counted, shellWord } from '../../util/words';
import { findUnserved, type Unserved } from './unserved';

/** Something that is stored for an earlier descriptor, and that nothing will handle until an operator acts. */
export interface Stranded {
  kind: 'bean' | 'module' | 'subscription' | 'sequence' | 'destination';
  /** The name that it is stored under: a bean's id, `BEAN.METHOD`, a module's name, or a queue. */
  name: string;
  /** How many messages are known to be held, counted up to 10,000 of each sort. What a broker holds is not counted. */
  messages: number;
  problem: string;
  /** Has the command to run. */
  remedy: string;
}

/** Containers look every few seconds while something is stranded, so a count must not cost more than this. */
const MAX_COUNT = 10_000;
/** A younger gap is not reported, because the missing message may be on its way. */
const GAP_GRACE_MS = 2000;

function amount(total: number, noun: string): string {
  return `${total >= MAX_COUNT ? 'at least ' : ''}${counted(total, noun)}`;
}

class StrandedSearch {
  constructor(
    private readonly store: Store,
    private readonly model: ModuleModel,
    private readonly catalog: Catalog,
  ) {}

  async bean({ name, gone, consumers }: Unserved): Promise<Stranded[]> {
    const { messages, total, held } = await this.holdings(consumers);
    if (total === 0) return [];
    if (gone === 'method') {
      const timeout = consumers[0]!.method === TIMEOUT_METHOD;
      const problem = timeout
        ? `${name} has ${amount(total, 'timer')}, but the bean no longer has that method`
        : `${name} has ${amount(total, 'stored call')}, but is neither asynchronous nor scheduled`;
      const move = `mdb move ${shellWord(name)} ${timeout ? 'NEW_BEAN.onTimeout' : 'BEAN.METHOD'}`;
      const remedy = `Put it back until they have run, or run \`${move}\`, or \`mdb move ${shellWord(name)} --discard\` to delete them`;
      return [{ kind: 'bean', name, messages, problem, remedy }];
    }
    const disabled = this.model.disabledIds.includes(name);
    const why =
      gone === 'listener' ? 'is no longer a listener' : disabled ? 'is disabled' : 'the descriptor does not have';
    const move = `Run \`mdb move ${shellWord(name)} ${this.replacementOf(consumers)}\`, or \`mdb move ${shellWord(name)} --discard\` to delete them`;
    const remedy = (disabled ? 'They run once a container has it enabled. If none will: ' : '') + move;
    return [{ kind: 'bean', name, messages, problem: `${held} stored for the bean ${name}, which ${why}`, remedy }];
  }

  subscriptions(): Stranded[] {
    const { catalog, model } = this;
    const found = catalog.sources.flatMap((source): Stranded[] => {
      const consumer = catalog.consumerOf(source);
      if (consumer.module !== model.name || !catalog.isAbandoned(source)) return [];
      // A bean empties the subscriptions that it had before by itself.
      if ([...catalog.deployed].some((own) => own.consumer === source.consumer && own.id > source.id)) return [];
      const { bean } = consumer;
      const to = model.beans.some(({ id }) => id === bean) ? '' : ` ${this.replacementOf([consumer])}`;
      const subscription = `the durable subscription ${source.settings!.subscription!.name} of ${bean}`;
      const problem = `The broker still collects messages of ${source.destination} for ${subscription}, which no container uses`;
      const remedy = `Run \`mdb move ${shellWord(bean)}${to}\` to take them, or \`mdb move ${shellWord(bean)} --abandon\` to leave them`;
      return [{ kind: 'subscription', name: bean, messages: 0, problem, remedy }];
    });
    return [...new Map(found.map((each) => [each.problem, each])).values()];
  }

  async sequences(now: number): Promise<Stranded[]> {
    const found: Stranded[] = [];
    for (const { id, name } of this.model.beans) {
      const consumer = this.catalog.find(id);
      if ((consumer?.orderingChangedAt ?? -Infinity) < now - this.model.retentionMs) continue;
      const messages = await this.store.sequences(consumer!.id, false).countBehindGaps(now - GAP_GRACE_MS, MAX_COUNT);
      const problem = `Since its \`ordering\` changed, ${name} has ${amount(messages, 'message')} waiting for numbers that it may have handled before`;
      const remedy = `See \`mdb gaps ${shellWord(name)}\`. Run \`mdb move ${shellWord(name)} --skip-gaps\` to go on from the lowest number that waits in each key`;
      if (messages > 0) found.push({ kind: 'sequence', name: id, messages, problem, remedy });
    }
    return found;
  }

  /** Delayed sends to a queue that this module listened to, and that no bean of this database takes from any more. */
  async destinations(now: number): Promise<Stranded[]> {
    const { catalog, model, store } = this;
    const listened = catalog.sources.filter(
      (source) => isQueue(source.destination) && !catalog.consumerOf(source).polled,
    );
    const left = new Set(
      listened.filter((each) => catalog.consumerOf(each).module === model.name).map((each) => each.destination),
    );
    for (const { sources } of catalog.plans) for (const { destination } of sources) left.delete(destination);
    for (const source of listened) if (catalog.isRunning(source)) left.delete(source.destination);
    const found: Stranded[] = [];
    for (const { destination: name, due } of left.size > 0 ? await store.outbox.destinations() : []) {
      if (!left.has(name) || due <= now) continue;
      const messages = await store.outbox.count(model.name, name, MAX_COUNT);
      const problem = `The outbox has ${amount(messages, 'delayed send')} to ${name}, which no bean listens to any more`;
      const remedy =
        "List that queue under its bean's `formerly` until they have left, or see `mdb outbox list` to discard them";
      found.push({ kind: 'destination', name, messages, problem, remedy });
    }
    return found;
  }

  async modules(): Promise<Stranded[]> {
    const found: Stranded[] = [];
    for (const name of await this.formerNames()) {
      const consumers = this.catalog.consumers.filter(({ module }) => module === name);
      const sources = consumers.flatMap((consumer) => this.catalog.sourcesOf(consumer));
      const sends = await this.store.outbox.count(name, undefined, MAX_COUNT);
      const subscriptions = sources.filter((source) => this.catalog.isAbandoned(source)).length;
      const { messages, total, held } = await this.holdings(consumers, sends, subscriptions);
      const problem = `${held} stored for the module ${name}, which no container runs and which may be this one under its old name`;
      const remedy = `If it is, run \`mdb move --module ${shellWord(name)}\`. If not, start it`;
      if (total > 0) found.push({ kind: 'module', name, messages, problem, remedy });
    }
    return found;
  }

  /**
   * Modules with no running container that may be this one under an old name: they listened to the same destinations
   * or, if this one listens to none, they had the same beans or only sent.
   */
  private async formerNames(): Promise<string[]> {
    const { catalog, model } = this;
    const listening = catalog.plans
      .filter(({ method }) => !method)
      .flatMap(({ bean, sources }) => sources.map((each) => ({ bean, ...each })));
    const isAlike = (consumer: ConsumerRecord): boolean =>
      listening.length === 0
        ? model.beans.some(({ id }) => id === consumer.bean)
        : catalog
            .sourcesOf(consumer)
            .some(({ destination }) =>
              listening.some(
                (own) => own.destination === destination && (isQueue(destination) || own.bean === consumer.bean),
              ),
            );
    const others = catalog.consumers.filter(({ module, polled }) => module !== model.name && !polled);
    const names = others.filter(isAlike).map(({ module }) => module);
    const listens = (name: string): boolean =>
      others.some((each) => each.module === name && catalog.sourcesOf(each).length > 0);
    if (listening.length === 0) names.push(...(await this.store.outbox.modules()).filter((name) => !listens(name)));
    return [...new Set(names)].filter(
      (name) => name !== model.name && !catalog.containers.some(({ module }) => module === name),
    );
  }

  private async holdings(
    consumers: ConsumerRecord[],
    sends = 0,
    subscriptions = 0,
  ): Promise<{ messages: number; total: number; held: string }> {
    const all = await this.store.consumers.holdings(
      consumers.map(({ id }) => id),
      MAX_COUNT,
    );
    const sum = (sort: 'waiting' | 'dead' | 'timers' | 'processes'): number =>
      all.reduce((total, each) => total + each[sort], 0);
    const totals = Object.entries({
      'waiting message': sum('waiting'),
      'dead letter': sum('dead'),
      'unsent message': sends,
      timer: sum('timers'),
      'process state': sum('processes'),
      'sequence cursor': all.reduce(
        (total, { cursors }, at) => total + (this.isNumberedNow(consumers[at]!) ? cursors : 0),
        0,
      ),
      'durable subscription': subscriptions,
    }).filter(([, count]) => count > 0);
    const total = totals.reduce((sum, [, count]) => sum + count, 0);
    const held = `${totals.map(([noun, count]) => amount(count, noun)).join(' and ')} ${total === 1 ? 'is' : 'are'}`;
    return { messages: sum('waiting') + sum('dead') + sends, total, held };
  }

  /** Cursors matter only if a bean still numbers the messages of one of their destinations. */
  private isNumberedNow(consumer: ConsumerRecord): boolean {
    return this.listenersAfter([consumer]).some((bean) => 'ordering' in bean && bean.ordering?.sequence);
  }

  /** The bean that now listens where these did, or a placeholder for it. */
  private replacementOf(consumers: ConsumerRecord[]): string {
    return shellWord(this.listenersAfter(consumers)[0]?.name ?? 'NEW_BEAN');
  }

  private listenersAfter(consumers: ConsumerRecord[]): ModuleModel['beans'] {
    const sources = consumers.flatMap((consumer) => this.catalog.sourcesOf(consumer));
    return this.model.beans.filter(
      (bean) =>
        bean.kind === 'message-driven' && sources.some(({ destination }) => bean.destinations.includes(destination)),
    );
  }
}

/** Compares what is stored with a descriptor, and with what the running containers have. */
export async function findStranded(
  store: Store,
  model: ModuleModel,
  catalog: Catalog,
  now: number,
): Promise<Stranded[]> {
  const search = new StrandedSearch(store, model, catalog);
  const found: Stranded[] = [];
  for (const unserved of findUnserved(model, catalog)) found.push(...(await search.bean(unserved)));
  return [
    ...found,
    ...search.subscriptions(),
    ...(await search.sequences(now)),
    ...(await search.destinations(now)),
    ...(await search.modules()),
  ];
}
