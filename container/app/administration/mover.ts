import { MdbError, NoSuchBeanError } from '../../../beans/errors';
import type { BeanModel, ListenerModel, ModuleModel } from '../../../descriptors/model';
import { Identities, isBean } from '../../engine/consumer/identities';
import { topicOf } from '../../engine/consumer/intake';
import type { InboundMessage } from '../../engine/delivery/inbound-message';
import type { Inbound, Transport } from '../../transport/contract';
import { write, type Database } from '../../store/database';
import { storedBeans, storedModules, storedTimers } from '../../store/legacy/census';
import { Inbox } from '../../store/legacy/inbox';
import { beanIdOf, methodId, type BeanKey } from '../../store/legacy/keys';
import { Listeners, recordOf, type ListenerRecord } from '../../store/legacy/listeners';
import { readPauses, setPaused } from '../../store/legacy/pauses';
import { runningContainers } from '../../store/legacy/presence';
import * as rows from '../../store/legacy/relocation';
import { TIMEOUT_METHOD } from '../../engine/scheduling/methods';
import type { Clock } from '../../util/clock';
import { isAbandoned } from './former-listeners';
import { formerMethods, isTimed, type FormerMethod } from './former-methods';
import { Placement } from './placement';
import { hasMessages, survey, type Survey } from './stranded';

export interface Moved {
  messages: number;
  timers: number;
  /** Messages that the new bean has had a copy of, and that were dropped. */
  duplicates: number;
  /** The durable subscriptions that were emptied or given up. The broker keeps them until they are deleted there. */
  subscriptions: string[];
}

/** A subscription is taken to be empty when nothing has come from it for this long. */
const QUIET_MS = 1500;
const PREFETCH = 200;

/** Gives what is stored for an earlier descriptor to the beans of this one. A move that was cut short can be run again. */
export class Mover {
  readonly moved: Moved = { messages: 0, timers: 0, duplicates: 0, subscriptions: [] };
  private readonly listeners: Listeners;

  private constructor(
    private readonly model: ModuleModel,
    private readonly database: Database,
    private readonly clock: Clock,
    private readonly survey: Survey,
    /** Called only if there is a durable subscription to empty. */
    private readonly broker: () => Promise<Transport>,
  ) {
    this.listeners = new Listeners(database);
  }

  static async open(
    model: ModuleModel,
    database: Database,
    clock: Clock,
    broker: () => Promise<Transport>,
  ): Promise<Mover> {
    const found = await survey(database, model, clock.now(), true);
    await new Listeners(database).add(found.records.filter(({ settings }) => settings.inferred));
    return new Mover(model, database, clock, found, broker);
  }

  /** Without `to`, a bean that is still deployed takes what its own earlier settings have left. */
  async moveBean(name: string, to?: string): Promise<void> {
    const method = await this.formerMethod(name);
    if (method) return this.moveMethod(this.keyOf(method.id), this.targetMethod(method, to));
    const from = this.former(name);
    const target = this.model.beans.find((bean) => (to === undefined ? bean.id === from.bean : bean.name === to));
    if (!target) {
      const known = this.model.beans.map((bean) => bean.name).join(', ') || 'none';
      throw new NoSuchBeanError(
        `Name the bean that is to take the messages of ${name}; ${this.model.name} has: ${known}`,
      );
    }
    if (target.id !== from.bean) this.assertGone(from);
    await this.move(from, target);
  }

  async moveModule(module: string): Promise<void> {
    const { database, model } = this;
    const records = this.survey.records.filter((record) => record.module === module);
    const stored = [...(await storedModules(database, 'mdb_inbox')), ...(await storedModules(database, 'mdb_outbox'))];
    if (module === model.name)
      throw new MdbError('MDB_BAD_ARGUMENT', `${module} is this module's own name; give its old one`);
    if (records.length === 0 && !stored.includes(module))
      throw new MdbError('MDB_NOT_FOUND', `Nothing is stored for a module named ${module}; see \`mdb status\``);
    if ((await runningContainers(database)).some((container) => container.module === module))
      throw new MdbError('MDB_BAD_ARGUMENT', `A container of ${module} is still running; stop it first`);
    const ids = new Set([...records, ...(await storedBeans(database, module))].map(({ bean }) => beanIdOf(bean)));
    for (const target of model.beans.filter(({ id }) => ids.has(id)))
      await this.move({ module, bean: target.id }, target);
    // A bean that was renamed too keeps its old id here, and is reported under it.
    const others = records.filter(({ bean }) => !model.beans.some(({ id }) => id === bean));
    await this.listeners.add(
      others.map(({ bean, source }) => recordOf({ module: model.name, bean }, source, { inferred: true })),
    );
    for (const bean of await storedTimers(database, module))
      this.moved.timers += await rows.moveTimers(database, { module, bean }, { module: model.name, bean });
    await rows.renameModule(database, module, model.name);
  }

  /** Deletes the waiting messages, dead letters, timers and cursors of a bean that has gone, or of `BEAN.METHOD`. */
  async discard(name: string): Promise<void> {
    const method = await this.formerMethod(name);
    if (method) return this.drop(this.keyOf(method.id));
    const from = this.former(name);
    this.assertGone(from);
    await write(this.database, 'upkeep', [rows.dropCursors(from, 'all')]);
    for (const bean of await this.idsOf(from)) await this.drop({ ...from, bean });
    await this.abandon(name);
  }

  /** Gives up a bean's unused durable subscriptions, without taking their messages. */
  async abandon(name: string): Promise<void> {
    const from = this.former(name);
    const abandoned = this.abandonedOf(from);
    this.moved.subscriptions.push(...new Set(abandoned.map((record) => this.subscriptionOf(record).name)));
    await this.listeners.retire(abandoned, this.clock.now(), { ...from, bean: '' });
  }

  private async drop(owner: BeanKey): Promise<void> {
    const [messages, timers] = await write(this.database, 'upkeep', [
      rows.dropUnfinished(owner),
      rows.dropTimers(owner),
    ]);
    this.moved.messages += messages!.count;
    this.moved.timers += timers!.count;
  }

  private keyOf(bean: string): BeanKey {
    return { module: this.model.name, bean };
  }

  private async formerMethod(name: string): Promise<FormerMethod | undefined> {
    return (await formerMethods(this.database, this.model, this.survey)).find((method) => method.name === name);
  }

  private targetMethod({ name, timeout }: FormerMethod, to = ''): BeanKey {
    const method = to.slice(to.lastIndexOf('.') + 1);
    const bean = this.model.beans.find((each) => `${each.name}.${method}` === to);
    if (bean && to !== name && timeout === (method === TIMEOUT_METHOD) && isTimed(bean, method) !== false)
      return this.keyOf(methodId(bean.id, method));
    const wanted = timeout
      ? 'the onTimeout of another bean, as BEAN.onTimeout'
      : 'an asynchronous or scheduled method, as BEAN.METHOD';
    throw new MdbError('MDB_BAD_ARGUMENT', `What is stored for ${name} can only go to ${wanted}`);
  }

  private async moveMethod(from: BeanKey, to: BeanKey): Promise<void> {
    this.moved.messages += (await write(this.database, 'upkeep', [rows.reassign(from, to)]))[0]!.count;
    this.moved.timers += await rows.moveTimers(this.database, from, to);
  }

  private former(name: string): BeanKey {
    const { model, survey } = this;
    const from = { module: model.name, bean: name };
    const stored =
      survey.records.some((record) => isBean(record, from)) ||
      [...survey.beans.map(({ bean }) => bean), ...survey.timed].some((id) => beanIdOf(id) === name);
    const bean = stored ? name : model.beans.find((each) => each.name === name)?.id;
    if (bean !== undefined) return { ...from, bean };
    throw new MdbError('MDB_NOT_FOUND', `Nothing is stranded under the name ${name}; see \`mdb status\``);
  }

  private assertGone(from: BeanKey): void {
    // A session bean may have taken the name of a listener that has left messages.
    const listened = hasMessages(this.survey, from.bean);
    const record = this.inUse.find((each) => isBean(each, from) && (each.source || !listened));
    if (!record) return;
    const cause = this.survey.deployed.has(record)
      ? 'is still in the descriptor'
      : 'is still deployed in a running container';
    throw new MdbError('MDB_BAD_ARGUMENT', `${from.bean} ${cause}, so its messages are not stranded`);
  }

  private get inUse(): ListenerRecord[] {
    return this.survey.records.filter((record) => record.running || this.survey.deployed.has(record));
  }

  private abandonedOf(from: BeanKey): ListenerRecord[] {
    return this.survey.records.filter((record) => isBean(record, from) && isAbandoned(record, this.inUse));
  }

  /** The bean's own id, and those of its timed methods unless a session bean of that name still runs them. */
  private async idsOf(from: BeanKey): Promise<string[]> {
    if (this.inUse.some((record) => isBean(record, from))) return [from.bean];
    const stored = (await storedBeans(this.database, from.module)).map(({ bean }) => bean);
    const ids = new Set([...stored, ...(await storedTimers(this.database, from.module))]);
    return [...ids].filter((id) => beanIdOf(id) === from.bean);
  }

  private async move(from: BeanKey, target: BeanModel): Promise<void> {
    const { database } = this;
    const to = { module: this.model.name, bean: target.id };
    const retiring = this.survey.records.filter((record) => isBean(record, from) && !this.inUse.includes(record));
    if (target.kind === 'message-driven') await this.moveMessages(from, to, target);
    else if (retiring.some(({ source }) => source))
      throw new MdbError(
        'MDB_BAD_ARGUMENT',
        `${target.name} is a session bean, and cannot take the messages of ${from.bean}`,
      );
    if (!isBean(from, to)) {
      for (const id of (await this.idsOf(from)).filter((id) => id !== from.bean))
        await this.moveMethod({ ...from, bean: id }, { ...to, bean: to.bean + id.slice(from.bean.length) });
      const unmoved = retiring.some(({ successor }) => !successor);
      if (unmoved && (await readPauses(database, from.module)).get(from.bean)) await setPaused(database, to, true);
    }
    await this.listeners.retire(retiring, this.clock.now(), to);
  }

  private async moveMessages(from: BeanKey, to: BeanKey, target: ListenerModel): Promise<void> {
    const { database, clock, moved, survey } = this;
    const abandoned = this.abandonedOf(from);
    const identities = new Identities(target, to, '');
    const records = survey.records.map((record) =>
      abandoned.includes(record) ? { ...record, successor: to } : record,
    );
    identities.follow(records, survey.deployed);
    const inbox = new Inbox(database, to, '', this.model.history !== 'off');

    if (!isBean(from, to)) {
      const placement = new Placement(database, clock, to, target);
      await placement.inheritCursors(from);
      for await (const page of rows.unfinishedPages(database, from)) {
        const keys = page.map(({ source, content }) => identities.identify(source, content, 0).key);
        const known = await inbox.find(keys);
        const twins = page.filter(({ key }, at) => keys[at] !== key && known.has(keys[at]!));
        if (twins.length > 0)
          await write(
            database,
            'upkeep',
            twins.map(({ key }) => rows.dropMessage(key)),
          );
        await placement.append(page.filter((row) => !twins.includes(row)));
        moved.messages += page.length - twins.length;
        moved.duplicates += twins.length;
      }
      await write(database, 'upkeep', [rows.dropCursors(from, 'all')]);
    }
    for (const record of abandoned) await this.drain(record, identities, inbox);
  }

  private subscriptionOf({ module, source, settings }: ListenerRecord): ReturnType<typeof topicOf> {
    return topicOf(module, settings.subscription!, source, '');
  }

  /** Stores the messages of a durable subscription as due messages of the new bean. */
  private async drain(record: ListenerRecord, identities: Identities, inbox: Inbox): Promise<void> {
    const { clock, moved } = this;
    const topic = this.subscriptionOf(record);
    if (moved.subscriptions.includes(topic.name)) return;
    const arrived: Inbound[] = [];
    const subscription = await (
      await this.broker()
    ).subscribe({
      destination: record.source,
      prefetch: PREFETCH,
      selector: record.settings.selector,
      topic,
      onMessage: (message) => void arrived.push(message),
      onInterrupted: () => {},
    });
    try {
      const startedAt = clock.now();
      // The backlog is done once messages sent after the start arrive, even if the topic never goes quiet.
      for (let heardAt = startedAt, caughtUp = false; !caughtUp && clock.now() - heardAt < QUIET_MS;) {
        const messages = arrived.splice(0);
        await this.store(
          messages.map((message) => identities.identify(record.source, message, clock.now())),
          inbox,
        );
        if (messages.length > 0) heardAt = clock.now();
        else await new Promise<void>((resolve) => clock.upkeep(20, resolve));
        caughtUp =
          messages.length > 0 && messages.every(({ headers }) => Number(headers.timestamp) > startedAt + QUIET_MS);
      }
      if (subscription.state !== 'active')
        throw new MdbError(
          'MDB_BROKER_UNAVAILABLE',
          `The subscription ${topic.name} is in use or out of reach; try again`,
        );
    } finally {
      await subscription.close();
    }
    moved.subscriptions.push(topic.name);
  }

  private async store(entries: InboundMessage[], inbox: Inbox): Promise<void> {
    if (entries.length === 0) return;
    const now = this.clock.now();
    await inbox.recognise(entries);
    const inserts = entries.map((entry) =>
      inbox.store({ ...entry, position: undefined }, { state: 'waiting', dueAt: now, counts: entry.counts }, now),
    );
    const stored = (await write(this.database, 'upkeep', inserts)).filter(({ count }) => count === 1).length;
    this.moved.messages += stored;
    this.moved.duplicates += entries.length - stored;
    for (const { receipt } of entries) receipt!.acknowledge();
  }
}
