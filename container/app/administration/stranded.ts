import { isQueue } from '../../../descriptors/predicates';
import type { ModuleModel } from '../../../descriptors/model';
import { isBean } from '../../engine/consumer/identities';
import type { Database } from '../../store/database';
import * as census from '../../store/legacy/census';
import { countUnfinished } from '../../store/legacy/inbox';
import { beanIdOf } from '../../store/legacy/keys';
import { Listeners, type ListenerRecord } from '../../store/legacy/listeners';
import { Orderings, type StoredOrdering } from '../../store/legacy/orderings';
import { runningContainers } from '../../store/legacy/presence';
import { counted } from '../../util/words';
import { formerMethods } from './former-methods';
import { deployedRecords, inferRecords, isAbandoned } from './former-listeners';

/** Something that is stored for an earlier descriptor, and that nothing will handle until an operator acts. */
export interface Stranded {
  kind: 'bean' | 'module' | 'subscription' | 'sequence';
  /** The name that it is stored under: a bean's id, `BEAN.METHOD`, or a module's name. */
  name: string;
  /** How many messages are known to be held. What a broker holds is not counted. */
  messages: number;
  problem: string;
  /** Has the command to run. */
  remedy: string;
}

/** The stored state of a module, as one reading. */
export interface Survey {
  records: ListenerRecord[];
  /** Those of the records that this descriptor has. */
  deployed: Set<ListenerRecord>;
  beans: census.StoredBean[];
  /** The ids of the methods that have timers. */
  timed: string[];
  orderings: Map<string, StoredOrdering>;
  now: number;
}

/** The default name of `forEachMessage`, whose rows wait for its next call. */
const POLLING = 'forEachMessage';
/** A younger gap is not reported, because the missing message may be on its way. */
const GAP_GRACE_MS = 2000;

export async function survey(database: Database, model: ModuleModel, now: number, infer: boolean): Promise<Survey> {
  const stored = await new Listeners(database).all();
  const deployed = deployedRecords(model, stored);
  const records = [...new Set([...stored, ...deployed])];
  if (infer) records.push(...(await inferRecords(database, model, records, now)));
  const beans = await census.storedBeans(database, model.name);
  const timed = await census.storedTimers(database, model.name);
  return { records, deployed, beans, timed, orderings: await new Orderings(database, model.name).all(), now };
}

/** Whether a listener with this id has waiting messages or dead letters. */
export function hasMessages({ beans }: Survey, id: string): boolean {
  return beans.some(({ bean, waiting, dead }) => bean === id && (waiting || dead));
}

/** Quotes a name for the shell, if it needs that. */
function word(name: string): string {
  return /^\w[\w.:/@-]*$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
}

/** Compares what is stored with a descriptor, and with what the running containers have. */
export class StrandedSearch {
  private readonly inUse: ListenerRecord[];

  constructor(
    private readonly database: Database,
    private readonly model: ModuleModel,
    private readonly survey: Survey,
  ) {
    this.inUse = survey.records.filter((record) => record.running || survey.deployed.has(record));
  }

  async all(): Promise<Stranded[]> {
    return [
      ...(await this.beans()),
      ...(await this.formerListeners()),
      ...(await this.methods()),
      ...this.subscriptions(),
      ...(await this.sequences()),
      ...(await this.modules()),
    ];
  }

  private async beans(): Promise<Stranded[]> {
    const { name: module } = this.model;
    const { records, beans, timed } = this.survey;
    const own = records.filter((record) => record.module === module);
    const served = own.filter((record) => this.inUse.includes(record) || record.settings.polling);
    const ids = new Set([
      ...beans.map(({ bean }) => beanIdOf(bean)),
      ...timed.map(beanIdOf),
      ...own.map(({ bean }) => bean),
    ]);
    for (const id of [POLLING, ...served.map(({ bean }) => bean)]) ids.delete(id);
    const found: Stranded[] = [];
    for (const id of ids) {
      const { messages, held } = await this.holdings(module, beans, (bean) => bean === id);
      const disabled = this.model.disabledIds.includes(id);
      const problem = `${held} stored for the bean ${id}, which ${disabled ? 'is disabled' : 'the descriptor does not have'}`;
      const remedy = (disabled ? 'They run once a container has it enabled. If none will: ' : '') + this.remedyFor(id);
      if (held) found.push({ kind: 'bean', name: id, messages, problem, remedy });
    }
    return found;
  }

  /** Messages of a listener whose name now belongs to a session bean. */
  private async formerListeners(): Promise<Stranded[]> {
    const found: Stranded[] = [];
    for (const { id } of this.model.beans) {
      const owner = { module: this.model.name, bean: id };
      if (!hasMessages(this.survey, id) || this.inUse.some((record) => isBean(record, owner) && record.source))
        continue;
      if (this.survey.records.some((record) => isBean(record, owner) && record.settings.polling)) continue;
      const { waiting, dead } = await countUnfinished(this.database, owner);
      const problem = `${id} has ${counted(waiting + dead, 'stored message')}, but is no longer a listener`;
      found.push({ kind: 'bean', name: id, messages: waiting + dead, problem, remedy: this.remedyFor(id) });
    }
    return found;
  }

  private async methods(): Promise<Stranded[]> {
    const { database, model } = this;
    const found: Stranded[] = [];
    for (const { id, name, timeout } of await formerMethods(database, model, this.survey)) {
      const owner = { module: model.name, bean: id };
      const { waiting: messages } = await countUnfinished(database, owner);
      const total = messages + (await census.countTimers(database, owner));
      const problem = timeout
        ? `${name} has ${counted(total, 'timer')}, but the bean no longer has that method`
        : `${name} has ${counted(total, 'stored call')}, but is neither asynchronous nor scheduled`;
      const target = timeout ? 'NEW_BEAN.onTimeout' : 'BEAN.METHOD';
      const remedy = `Put it back until they have run, or run \`mdb move ${word(name)} ${target}\`, or \`mdb move ${word(name)} --discard\` to delete them`;
      if (total > 0) found.push({ kind: 'bean', name, messages, problem, remedy });
    }
    return found;
  }

  private remedyFor(id: string): string {
    return `Run \`mdb move ${word(id)} ${this.successorOf(id)}\`, or \`mdb move ${word(id)} --discard\` to delete them`;
  }

  private subscriptions(): Stranded[] {
    const abandoned = this.survey.records.filter(
      (record) => record.module === this.model.name && isAbandoned(record, this.inUse),
    );
    const found = abandoned.map(({ bean, source, settings }): Stranded => {
      const to = this.model.beans.some(({ id }) => id === bean) ? '' : ` ${this.successorOf(bean)}`;
      return {
        kind: 'subscription',
        name: bean,
        messages: 0,
        problem: `The broker still collects messages of ${source} for the durable subscription ${settings.subscription!.name} of ${bean}, which no container uses`,
        remedy: `Run \`mdb move ${word(bean)}${to}\` to take them, or \`mdb move ${word(bean)} --abandon\` to leave them`,
      };
    });
    return [...new Map(found.map((each) => [each.problem, each])).values()];
  }

  private async sequences(): Promise<Stranded[]> {
    const { database, model } = this;
    const { orderings, now } = this.survey;
    const found: Stranded[] = [];
    for (const bean of model.beans) {
      const changedAt = orderings.get(bean.id)?.changedAt ?? -Infinity;
      if (changedAt < now - model.retentionMs) continue;
      const messages = await census.countBehindGaps(
        database,
        { module: model.name, bean: bean.id },
        now - GAP_GRACE_MS,
      );
      const problem = `Since its \`ordering\` changed, ${bean.name} has ${counted(messages, 'message')} waiting for numbers that it may have handled before`;
      const remedy = `See \`mdb gaps ${word(bean.name)}\`. Run \`mdb move ${word(bean.name)} --skip-gaps\` to go on from the lowest number that waits in each key`;
      if (messages > 0) found.push({ kind: 'sequence', name: bean.id, messages, problem, remedy });
    }
    return found;
  }

  private async modules(): Promise<Stranded[]> {
    const { database } = this;
    const found: Stranded[] = [];
    for (const module of await this.formerNames()) {
      const beans = await census.storedBeans(database, module);
      const { messages, held } = await this.holdings(
        module,
        beans,
        () => true,
        await census.countSends(database, module),
      );
      const problem = `${held} stored for the module ${module}, which no container runs and which may be this one under its old name`;
      const remedy = `If it is, run \`mdb move --module ${word(module)}\`. If not, start it`;
      if (held) found.push({ kind: 'module', name: module, messages, problem, remedy });
    }
    return found;
  }

  /**
   * Modules with no running container that may be this one under an old name: they listened to the same destinations
   * or, if this one listens to none, they had the same beans or only sent.
   */
  private async formerNames(): Promise<string[]> {
    const { database, model } = this;
    const { records, deployed } = this.survey;
    const listening = [...deployed].filter(({ source }) => source);
    const alike = (record: ListenerRecord): boolean =>
      listening.some(({ source, bean }) => source === record.source && (isQueue(source) || bean === record.bean));
    const others = records.filter(({ module, source }) => module !== model.name && source);
    let names = others.filter(alike).map(({ module }) => module);
    if (listening.length === 0) {
      const senders = (await census.storedModules(database, 'mdb_outbox')).filter((module) => module !== model.name);
      const receivers = senders.length > 0 ? await census.storedModules(database, 'mdb_inbox') : [];
      names = senders.filter(
        (module) => !receivers.includes(module) && !others.some((other) => other.module === module),
      );
      const namesakes = records.filter(
        ({ module, bean }) => module !== model.name && model.beans.some(({ id }) => id === bean),
      );
      names.push(...namesakes.map(({ module }) => module));
    }
    const running = names.length > 0 ? await runningContainers(database) : [];
    return [...new Set(names)].filter((name) => !running.some(({ module }) => module === name));
  }

  /** Describes what some beans of a module have left in the tables. `held` is empty if there is nothing. */
  private async holdings(
    module: string,
    beans: census.StoredBean[],
    chosen: (id: string) => boolean,
    sends = 0,
  ): Promise<{ messages: number; held: string }> {
    const { database } = this;
    const totals = {
      'waiting message': 0,
      'dead letter': 0,
      'unsent message': sends,
      timer: 0,
      'sequence cursor': 0,
      'durable subscription': 0,
    };
    for (const { bean } of beans.filter(({ bean, waiting, dead }) => chosen(beanIdOf(bean)) && (waiting || dead))) {
      const { waiting, dead } = await countUnfinished(database, { module, bean });
      totals['waiting message'] += waiting;
      totals['dead letter'] += dead;
    }
    const timed = module === this.model.name ? this.survey.timed : await census.storedTimers(database, module);
    for (const bean of timed.filter((id) => chosen(beanIdOf(id))))
      totals.timer += await census.countTimers(database, { module, bean });
    const records = this.survey.records.filter((record) => record.module === module && chosen(record.bean));
    const numbered = records.filter((record) => !record.successor && this.isNumberedNow(record.source));
    for (const bean of new Set(numbered.map((record) => record.bean)))
      totals['sequence cursor'] += await census.countCursors(database, { module, bean });
    if (module !== this.model.name)
      totals['durable subscription'] = records.filter((record) => isAbandoned(record, this.inUse)).length;
    const held = Object.entries(totals).filter(([, total]) => total > 0);
    const one = held.length === 1 && held[0]![1] === 1;
    return {
      messages: totals['waiting message'] + totals['dead letter'] + sends,
      held:
        held.length > 0
          ? `${held.map(([noun, total]) => counted(total, noun)).join(' and ')} ${one ? 'is' : 'are'}`
          : '',
    };
  }

  private isNumberedNow(source: string): boolean {
    return this.model.beans.some(
      (bean) => bean.kind === 'message-driven' && bean.ordering?.sequence && bean.destinations.includes(source),
    );
  }

  /** The bean that now listens where this one did, or a placeholder for it. */
  private successorOf(id: string): string {
    const { records, deployed } = this.survey;
    const sources = records
      .filter((record) => isBean(record, { module: this.model.name, bean: id }))
      .map(({ source }) => source);
    const replacement = [...deployed].find(({ source }) => source && sources.includes(source));
    return word(this.model.beans.find((bean) => bean.id === replacement?.bean)?.name ?? 'NEW_BEAN');
  }
}
