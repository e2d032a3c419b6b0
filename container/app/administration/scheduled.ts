import { worded } from '../../../beans/duration';
import { MdbError } from '../../../beans/errors';
import { isTransacted } from '../../../descriptors/predicates';
import type { BeanModel, ModuleModel } from '../../../descriptors/model';
import { quote } from '../../../descriptors/problems';
import { ID_HEADER } from '../../transport/headers';
import { TIMEOUT_METHOD, timedMethod } from '../../engine/scheduling/methods';
import type { Rule } from '../../engine/scheduling/recurrence';
import { keyOfTimer } from '../../engine/processes/state-key';
import { stateKeyOf } from './processes';
import type { Clock } from '../../util/clock';
import type { Store } from '../../store/contract';
import type { ConsumerRecord, StoredTimer, TimerKind } from '../../store/records';
import { outcomeOf, type HistoryEntry } from './history';

/** Something that is to happen at a time. */
export interface Scheduled {
  kind: 'schedule' | 'timer' | 'send';
  /** For a delayed send, the module's listener on its destination, if there is one. */
  bean: string | null;
  /** A schedule's method, a timer's key, or a message's id. */
  key: string;
  /** For a timer of a process, the texts of its key. */
  stateKey?: string[];
  /** In the past while it is overdue, or is being delivered. */
  nextAt: Date;
  /** Such as `0 2 * * * (Europe/Berlin)` or `every 5m`. */
  repeats: string | null;
  /** Of a delayed send. */
  destination: string | null;
  info?: unknown;
  /** Names a delayed send to `mdb outbox discard`. */
  sendKey?: string;
  /** What became of a schedule's latest run, while that is on record. */
  lastRun?: Pick<HistoryEntry, 'messageId' | 'outcome' | 'at' | 'reason'>;
}

const SET_BY_BEANS: TimerKind[] = ['once', 'repeating', 'fired'];

const soonestFirst = (a: Scheduled, b: Scheduled): number => +a.nextAt - +b.nextAt;

function wordedRule(rule: Rule): string {
  return 'everyMs' in rule ? `every ${worded(rule.everyMs)}` : `${rule.cron} (${rule.zone})`;
}

/** One module's schedules, timers and delayed sends, those of beans that have left its descriptor included. */
export class ScheduledWork {
  constructor(
    private readonly model: ModuleModel,
    private readonly store: Store,
    private readonly clock: Clock,
  ) {}

  /** The soonest `limit`, at a cost that does not grow with the rest. */
  async list(limit: number): Promise<Scheduled[]> {
    return [...(await this.schedules()), ...(await this.timersAndSends(limit))].sort(soonestFirst).slice(0, limit);
  }

  async schedules(): Promise<Scheduled[]> {
    const consumers = await this.methods();
    const found: Scheduled[] = [];
    for (const timer of await this.store.timers.schedules()) {
      const last = await this.store.history.lastFiring({ ...timer, schedule: true });
      const lastRun = last && {
        messageId: last.messageId,
        outcome: outcomeOf(this.model, last).outcome,
        at: new Date(last.stamp / 1000),
        reason: last.reason,
      };
      found.push({ ...this.timer(timer, consumers), ...(lastRun && { lastRun }) });
    }
    return found.sort(soonestFirst);
  }

  /** The soonest `limit`. A `search` is for text in a timer's key, or in a send's destination or headers. */
  async timersAndSends(limit: number, search?: string): Promise<Scheduled[]> {
    const consumers = await this.methods();
    const groups = consumers.flatMap(({ id: consumer }) => SET_BY_BEANS.map((kind) => ({ consumer, kind })));
    const found = (await this.store.timers.list(groups, limit, search)).map((timer) => this.timer(timer, consumers));
    for (const { key: sendKey, destination, dueAt, headers } of await this.store.outbox.delayed(
      this.now,
      limit,
      search,
    )) {
      const bean = this.model.beans.find((each) => 'destinations' in each && each.destinations.includes(destination));
      const key = headers[ID_HEADER] ?? '';
      found.push({
        kind: 'send',
        bean: bean?.name ?? null,
        key,
        nextAt: new Date(dueAt),
        repeats: null,
        destination,
        sendKey,
      });
    }
    return found.sort(soonestFirst).slice(0, limit);
  }

  /** Fires a timer now. For a schedule, or a timer that repeats, this is one run more. */
  async run(bean: BeanModel, key: string, stateKey?: string[]): Promise<void> {
    const process = stateKey && stateKeyOf(bean, stateKey).id;
    for (const { id: consumer, method } of await this.methods(bean)) {
      if (method === key && (await this.store.timers.runNow({ consumer, name: key, schedule: true }, this.now))) return;
      if (method === TIMEOUT_METHOD && (await this.store.timers.runNow({ consumer, name: key, process }, this.now)))
        return;
    }
    throw noSuchTimer(bean, key);
  }

  async cancel(bean: BeanModel, key: string, stateKey?: string[]): Promise<void> {
    const process = stateKey && stateKeyOf(bean, stateKey).id;
    const { listener } = timedMethod(bean, TIMEOUT_METHOD);
    const consumer = (await this.methods(bean)).find(({ method }) => method === TIMEOUT_METHOD)?.id;
    const spared = { started: !isTransacted(listener) };
    if (consumer && (await this.store.timers.cancel(undefined, { consumer, name: key, process }, spared)).prevented)
      return;
    if (!Object.hasOwn(bean.schedules, key)) throw noSuchTimer(bean, key);
    throw new MdbError(
      'MDB_BAD_ARGUMENT',
      `The schedule of ${bean.name}.${key} comes from the descriptor; remove it there, or pause ${bean.name}`,
    );
  }

  private get now(): number {
    return Math.floor(this.clock.now());
  }

  /** The consumers that may have timers: those of one bean, or of all. */
  private async methods(of?: BeanModel): Promise<ConsumerRecord[]> {
    const consumers = await this.store.consumers.list();
    return consumers.filter(
      ({ module, bean, method }) => module === this.model.name && method && (of?.id ?? bean) === bean,
    );
  }

  private timer(timer: StoredTimer, consumers: ConsumerRecord[]): Scheduled {
    const { consumer, kind, name, dueAt, rules, info, process, headers } = timer;
    const id = consumers.find((each) => each.id === consumer)!.bean;
    return {
      kind: kind === 'schedule' ? 'schedule' : 'timer',
      bean: this.model.beans.find((bean) => bean.id === id)?.name ?? id,
      key: name,
      ...(process && { stateKey: keyOfTimer(JSON.parse(headers!) as Record<string, string>)!.fields }),
      nextAt: new Date(dueAt),
      repeats: rules && (JSON.parse(rules) as Rule[]).map(wordedRule).join(', '),
      destination: null,
      ...(info !== null && { info: JSON.parse(info) as unknown }),
    };
  }
}

function noSuchTimer(bean: BeanModel, key: string): MdbError {
  const { name, schedules } = bean;
  const hint = 'state' in bean && bean.state ? '. Name its process with --state-key' : '';
  const remedy = Object.hasOwn(schedules, key)
    ? 'a schedule is stored when a container starts with it'
    : 'it may have fired already, and `mdb timers` lists those that are set';
  return new MdbError('MDB_BAD_ARGUMENT', `${name} has no timer ${quote(key)}; ${remedy}${hint}`);
}
