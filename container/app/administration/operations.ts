import { MdbError, NoSuchBeanError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import type { BeanModel, ListenerModel, ModuleModel } from '../../../descriptors/model';
import type { Clock } from '../../util/clock';
import { read, type Database } from '../../store/database';
import { orderingKeyHash } from '../../engine/delivery/inbound-message';
import { DeadLetterStore, type DeadLetterQuery } from '../../store/legacy/dead-letters';
import { listGaps, skipGap, type Gap } from '../../store/legacy/gaps';
import { countUnfinished, lastProcessed, type LastProcessed } from '../../store/legacy/inbox';
import { beanIdOf, type BeanKey } from '../../store/legacy/keys';
import { Outbox, type OutboxBacklog } from '../../store/legacy/outbox';
import { readPauses, setPaused } from '../../store/legacy/pauses';
import { WaitingSends } from '../../store/legacy/waiting-sends';
import { History } from '../../store/legacy/history';
import { inOwnTransaction } from '../../transactions/transaction';
import { readHistory, type HistoryEntry } from './history';
import { ScheduledWork } from './scheduled';

export interface StoredState {
  /** The listeners, and the session beans that have timers or asynchronous calls. The counts include those. */
  beans: { name: string; paused: boolean; waiting: number; dead: number }[];
  outbox: OutboxBacklog[];
}

/** What an operator can see and do through the database alone, with or without a running container. */
export class Operations {
  readonly listeners: ListenerModel[];
  /** For reading. A replay or a purge goes through the methods here. */
  readonly dead: DeadLetterStore;
  readonly sends: WaitingSends;
  readonly scheduled: ScheduledWork;

  constructor(
    readonly model: ModuleModel,
    readonly database: Database,
    readonly clock: Clock,
  ) {
    this.listeners = model.beans.filter((bean) => bean.kind === 'message-driven');
    this.sends = new WaitingSends(database, model.name, model.destinations);
    this.dead = new DeadLetterStore(database, model.name, model.beans);
    this.scheduled = new ScheduledWork(model, database, clock);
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

  replayDead(filter: DeadLetterQuery): Promise<number> {
    return this.dead.replay(filter, this.clock.now());
  }

  async purgeDead(filter: DeadLetterQuery): Promise<number> {
    const { count, unblocked } = await this.dead.purge(filter);
    // In arrival order no later message can fill a purged message's number, so skip it.
    for (const key of unblocked) await this.skip(key);
    return count;
  }

  history(id: string, log: Log): Promise<HistoryEntry[]> {
    return readHistory(new History(this.database, this.model.name), this.model, id, log);
  }

  async gaps(name?: string): Promise<Gap[]> {
    const beans = name === undefined ? this.listeners.filter(({ ordering }) => ordering) : [this.listener(name)];
    return (await Promise.all(beans.map((bean) => listGaps(this.database, this.keyOf(bean), bean.name)))).flat();
  }

  async skipGap(name: string, key: unknown[]): Promise<{ from: number; to: number } | undefined> {
    const bean = this.listener(name);
    const fields = bean.ordering?.key ?? [];
    if (!Array.isArray(key) || key.length !== fields.length || fields.length === 0) {
      const cause = bean.ordering
        ? `is ordered by ${fields.join(', ')}; give a list with one value for each`
        : 'has no `ordering`, and so no gaps';
      throw new MdbError('MDB_BAD_ARGUMENT', `${name} ${cause}`);
    }
    return this.skip(orderingKeyHash(this.keyOf(bean), key));
  }

  /** Lets each key that waits for its next number go on from the lowest that it has. A dead letter still holds up its key. */
  async skipFirstGaps(name: string): Promise<number> {
    const owner = this.keyOf(this.listener(name));
    let count = 0;
    for (const { key, dead, missing } of await this.gaps(name)) {
      if (dead.some((number) => number <= missing[0]!.to)) continue;
      count += Number((await this.skip(orderingKeyHash(owner, key))) !== undefined);
    }
    return count;
  }

  async setPaused(name: string, paused: boolean): Promise<void> {
    await setPaused(this.database, this.keyOf(this.bean(name)), paused);
  }

  async lastProcessed(name: string, destination?: string): Promise<LastProcessed | undefined> {
    const bean = this.listener(name);
    const aliases = new Map(Object.entries(this.model.destinations));
    const sources = destination === undefined ? bean.destinations : [aliases.get(destination) ?? destination];
    return lastProcessed(this.database, this.keyOf(bean), sources);
  }

  async storedState(): Promise<StoredState> {
    const { database, model } = this;
    const pauses = await readPauses(database, model.name);
    const stored = await read<{ bean: string }>(
      database,
      'upkeep',
      database.dialect.distinct('mdb_inbox', 'bean', model.name),
    );
    const idsOf = ({ id }: BeanModel): string[] =>
      stored.map(({ bean }) => bean).filter((bean) => beanIdOf(bean) === id);
    const hasDeliveries = (bean: BeanModel): boolean =>
      bean.kind === 'message-driven' ||
      bean.asynchronous.length + Object.keys(bean.schedules).length + idsOf(bean).length > 0;
    const beans = model.beans.filter(hasDeliveries).map(async (bean) => {
      const counts = await Promise.all(
        idsOf(bean).map((id) => countUnfinished(database, { module: model.name, bean: id })),
      );
      const total = (state: 'waiting' | 'dead'): number => counts.reduce((sum, count) => sum + count[state], 0);
      return {
        name: bean.name,
        paused: pauses.get(bean.id) ?? bean.startPaused,
        waiting: total('waiting'),
        dead: total('dead'),
      };
    });
    return {
      beans: await Promise.all(beans),
      outbox: await new Outbox(database, model.name).backlog(this.clock.now()),
    };
  }

  keyOf(bean: BeanModel): BeanKey {
    return { module: this.model.name, bean: bean.id };
  }

  private skip(key: string): Promise<{ from: number; to: number } | undefined> {
    return inOwnTransaction(this.database, (transaction) => skipGap(transaction, key, this.clock.now()));
  }
}
