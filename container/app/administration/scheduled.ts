import { worded } from '../../../beans/duration';
import { MdbError } from '../../../beans/errors';
import { isTransacted } from '../../../descriptors/predicates';
import type { BeanModel, ModuleModel } from '../../../descriptors/model';
import { quote } from '../../../descriptors/problems';
import { ID_HEADER } from '../../transport/headers';
import { write, type Database } from '../../store/database';
import { listDelayed } from '../../store/legacy/delayed-sends';
import { beanIdOf, methodId } from '../../store/legacy/keys';
import { TimerStore, type TimerGroup, type TimerRow } from '../../store/legacy/timers';
import { TIMEOUT_METHOD, timedMethod } from '../../engine/scheduling/methods';
import type { Rule } from '../../engine/scheduling/recurrence';
import type { Clock } from '../../util/clock';

/** Something that is to happen at a time. */
export interface Scheduled {
  kind: 'schedule' | 'timer' | 'send';
  /** For a delayed send, the module's listener on its destination, if there is one. */
  bean: string | null;
  /** A schedule's method, a timer's key, or a message's id. */
  key: string;
  /** In the past while it is overdue, or is being delivered. */
  nextAt: Date;
  /** Such as `0 2 * * * (Europe/Berlin)` or `every 5m`. */
  repeats: string | null;
  /** Of a delayed send. */
  destination: string | null;
  info?: unknown;
}

function wordedRule(rule: Rule): string {
  return 'everyMs' in rule ? `every ${worded(rule.everyMs)}` : `${rule.cron} (${rule.zone})`;
}

/** One module's schedules, timers and delayed sends, those of beans that have left its descriptor included. */
export class ScheduledWork {
  private readonly store: TimerStore;

  constructor(
    private readonly model: ModuleModel,
    private readonly database: Database,
    private readonly clock: Clock,
  ) {
    this.store = new TimerStore(database, model.name);
  }

  /** The soonest `limit`, at a cost that does not grow with the rest. */
  async list(limit: number): Promise<Scheduled[]> {
    const found: Scheduled[] = [];
    for (const group of await this.store.groups()) {
      for (const row of await this.store.list(group, limit)) found.push(this.timer(group, row));
    }
    for (const { destination, dueAt, headers } of await listDelayed(this.database, this.model.name, this.now, limit)) {
      const bean = this.model.beans.find((each) => 'destinations' in each && each.destinations.includes(destination));
      const key = headers[ID_HEADER] ?? '';
      found.push({ kind: 'send', bean: bean?.name ?? null, key, nextAt: new Date(dueAt), repeats: null, destination });
    }
    return found.sort((a, b) => +a.nextAt - +b.nextAt).slice(0, limit);
  }

  /** Fires a timer now. For a schedule, or a timer that repeats, this is one run more. */
  async run(bean: BeanModel, key: string): Promise<void> {
    const { store } = this;
    const schedule = store.keyOf(methodId(bean.id, key), key, true);
    for (const row of [schedule, store.keyOf(methodId(bean.id, TIMEOUT_METHOD), key)]) {
      if ((await write(this.database, 0, [store.runNow(row, this.now)]))[0]!.count > 0) return;
    }
    throw noSuchTimer(bean, key);
  }

  async cancel(bean: BeanModel, key: string): Promise<void> {
    const { listener } = timedMethod(bean, TIMEOUT_METHOD);
    const statements = this.store.cancel(this.store.keyOf(listener.id, key), isTransacted(listener));
    if (TimerStore.cancelled(await write(this.database, 0, statements)).prevented) return;
    if (!Object.hasOwn(bean.schedules, key)) throw noSuchTimer(bean, key);
    throw new MdbError(
      'MDB_BAD_ARGUMENT',
      `The schedule of ${bean.name}.${key} comes from the descriptor; remove it there, or pause ${bean.name}`,
    );
  }

  private get now(): number {
    return Math.floor(this.clock.now());
  }

  private timer(group: TimerGroup, { name, due_at, rules, info }: TimerRow): Scheduled {
    const id = beanIdOf(group.bean);
    return {
      kind: group.kind === 'schedule' ? 'schedule' : 'timer',
      bean: this.model.beans.find((bean) => bean.id === id)?.name ?? id,
      key: name,
      nextAt: new Date(due_at),
      repeats: rules && (JSON.parse(rules) as Rule[]).map(wordedRule).join(', '),
      destination: null,
      ...(info !== null && { info: JSON.parse(info) as unknown }),
    };
  }
}

function noSuchTimer({ name, schedules }: BeanModel, key: string): MdbError {
  const remedy = Object.hasOwn(schedules, key)
    ? 'a schedule is stored when a container starts with it'
    : 'it may have fired already, and `mdb timers` lists those that are set';
  return new MdbError('MDB_BAD_ARGUMENT', `${name} has no timer ${quote(key)}; ${remedy}`);
}
