import { MdbError, NoSuchBeanError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import type { BeanModel, ListenerModel, ModuleModel } from '../../../descriptors/model';
import { Catalog } from '../../engine/catalog/catalog';
import { planOfBean, type Plan } from '../../engine/catalog/plans';
import type { Store } from '../../store/contract';
import type { Database } from '../../store/database';
import { lineOf } from '../../store/keys';
import type {
  ConsumerRecord,
  Gap,
  LastProcessed,
  NumberRange,
  OutboxBacklog,
  WaitingMessage,
} from '../../store/records';
import { openStore } from '../../store/tables';
import type { Clock } from '../../util/clock';
import { NamedDeadLetters } from './dead-letters';
import { readHistory, type HistoryEntry } from './history';
import { ScheduledWork } from './scheduled';
import { findStranded, type Stranded } from './stranded';

export interface StoredState {
  /** The listeners, and the session beans that have timers or asynchronous calls. The counts include those. */
  beans: { name: string; paused: boolean; waiting: number; dead: number }[];
  outbox: OutboxBacklog[];
}

/** What an operator can see and do through the database alone, with or without a running container. */
export class Operations {
  readonly store: Store;
  readonly listeners: ListenerModel[];
  /** What the descriptor asks for. Only the code tells which methods have timers. */
  readonly plans: Plan[];
  readonly dead: NamedDeadLetters;
  readonly scheduled: ScheduledWork;

  constructor(
    readonly model: ModuleModel,
    readonly database: Database,
    readonly clock: Clock,
  ) {
    this.store = openStore(database, model.name, { keepsLineage: model.history !== 'off' });
    this.listeners = model.beans.filter((bean) => bean.kind === 'message-driven');
    this.plans = model.beans.map((bean) => planOfBean(model.name, bean));
    this.dead = new NamedDeadLetters(this.store.deadLetters, model, clock);
    this.scheduled = new ScheduledWork(model, this.store, clock);
  }

  listener(name: string): ListenerModel {
    const bean = this.listeners.find((listener) => listener.name === name);
    if (bean) return bean;
    const known = this.listeners.map((listener) => listener.name).join(', ') || 'none';
    if (!name) throw new MdbError('MDB_BAD_ARGUMENT', `Name a message-driven bean; ${this.model.name} has: ${known}`);
    throw new NoSuchBeanError(`${this.model.name} has no message-driven bean named ${name}; it has: ${known}`);
  }

  /** A bean of any kind, since session beans too have deliveries: their timers and asynchronous calls. */
  bean(name: string): BeanModel {
    return this.model.beans.find((bean) => bean.name === name) ?? this.listener(name);
  }

  /** The destination that an alias stands for, or else the name itself. */
  destination(name: string): string {
    return Object.hasOwn(this.model.destinations, name) ? this.model.destinations[name]! : name;
  }

  catalog(): Promise<Catalog> {
    return Catalog.read(this.store, this.plans);
  }

  async stranded(): Promise<Stranded[]> {
    return findStranded(this.store, this.model, await this.catalog(), this.clock.now());
  }

  history(id: string, log: Log): Promise<HistoryEntry[]> {
    return readHistory(this.store.history, this.model, id, log);
  }

  async gaps(name?: string): Promise<Gap[]> {
    const beans = name === undefined ? this.listeners.filter(({ ordering }) => ordering) : [this.listener(name)];
    const gaps: Gap[][] = [];
    for (const bean of beans) {
      const consumer = await this.consumerOf(bean);
      if (consumer)
        gaps.push((await this.store.sequences(consumer.id, false).gaps()).map((gap) => ({ bean: bean.name, ...gap })));
    }
    return gaps.flat();
  }

  async skipGap(name: string, key: unknown[]): Promise<NumberRange | undefined> {
    const bean = this.listener(name);
    const fields = bean.ordering?.key ?? [];
    if (!Array.isArray(key) || key.length !== fields.length || fields.length === 0) {
      const cause = bean.ordering
        ? `is ordered by ${fields.join(', ')}; give a list with one value for each`
        : 'has no `ordering`, and so no gaps';
      throw new MdbError('MDB_BAD_ARGUMENT', `${name} ${cause}`);
    }
    const consumer = await this.consumerOf(bean);
    return consumer && this.skip(consumer, key);
  }

  /** Lets each key that waits for its next number go on from the lowest that it has. A dead letter still holds up its key. */
  async skipFirstGaps(name: string): Promise<number> {
    const consumer = await this.consumerOf(this.listener(name));
    let count = 0;
    for (const { key, dead, missing } of await this.gaps(name)) {
      if (dead.some((number) => number <= missing[0]!.to)) continue;
      count += Number((await this.skip(consumer!, key)) !== undefined);
    }
    return count;
  }

  /** Every container of the module follows it, also after a restart. */
  async setPaused(name: string, paused: boolean): Promise<void> {
    const bean = this.bean(name);
    if (!(await this.consumerOf(bean))) await this.store.consumers.add([{ bean: bean.id, method: '' }]);
    await this.store.consumers.update((await this.consumerOf(bean))!.id, { paused });
  }

  async lastProcessed(name: string, destination?: string): Promise<LastProcessed | undefined> {
    const bean = this.listener(name);
    const destinations = destination === undefined ? bean.destinations : [this.destination(destination)];
    const consumer = await this.consumerOf(bean);
    const sources = await this.store.sources.list();
    const own = sources.filter(
      (source) => source.consumer === consumer?.id && destinations.includes(source.destination),
    );
    return (await this.store.sources.finished(own, 1))[0];
  }

  /** For each bean and each of its timed methods, the messages that have waited longest. */
  async waiting(limit: number): Promise<(WaitingMessage & { bean: string })[]> {
    const found: (WaitingMessage & { bean: string })[] = [];
    const consumers = await this.consumers();
    for (const { id, name } of this.model.beans) {
      for (const consumer of consumers.filter(({ bean }) => bean === id))
        found.push(
          ...(await this.store.messages.waiting(consumer.id, limit)).map((message) => ({ ...message, bean: name })),
        );
    }
    return found;
  }

  async storedState(): Promise<StoredState> {
    const consumers = await this.consumers();
    const beans: StoredState['beans'] = [];
    for (const bean of this.model.beans) {
      const own = consumers.filter((consumer) => consumer.bean === bean.id);
      const state = {
        name: bean.name,
        paused: own.find(({ method }) => !method)?.paused ?? bean.startPaused,
        waiting: 0,
        dead: 0,
      };
      for (const { id } of own) {
        const { waiting, dead } = await this.store.messages.count(id);
        state.waiting += waiting;
        state.dead += dead;
      }
      const timed = Object.keys(bean.schedules).length > 0 || own.some(({ method }) => method);
      if (bean.kind === 'message-driven' || timed || bean.asynchronous.length > 0) beans.push(state);
    }
    return { beans, outbox: await this.store.outbox.backlog(Math.floor(this.clock.now())) };
  }

  private async consumers(): Promise<ConsumerRecord[]> {
    return (await this.store.consumers.list()).filter(({ module }) => module === this.model.name);
  }

  /** Undefined for a bean that has never been deployed. */
  private async consumerOf({ id }: BeanModel): Promise<ConsumerRecord | undefined> {
    return (await this.consumers()).find(({ bean, method }) => bean === id && !method);
  }

  private skip(consumer: ConsumerRecord, fields: unknown[]): Promise<NumberRange | undefined> {
    return this.store.sequences(consumer.id, false).skipGap(lineOf(consumer, fields), Math.floor(this.clock.now()));
  }
}
