import { write } from '../../store/database';
import type { Runtime } from '../../components/runtime';
import { beanIdOf, digest } from '../../store/legacy/keys';
import { ScheduleVersions } from '../../store/legacy/schedule-versions';
import type { TimerStore } from '../../store/legacy/timers';
import type { TimedMethod } from './methods';
import { nextTime } from './recurrence';

/**
 * Keeps the stored schedules as the newest running descriptor has them. Every container fires what is stored, so
 * during a rolling deploy the old ones follow a change too, and after a rollback they take it back.
 */
export class Schedules {
  /** The module has, or has had, schedules. Even with none of its own, this container may then have some to remove. */
  registered = false;
  private readonly versions: ScheduleVersions;
  private readonly methods: TimedMethod[];
  private readonly digest: string;

  constructor(
    private readonly runtime: Runtime,
    private readonly store: TimerStore,
    methods: TimedMethod[],
  ) {
    this.versions = new ScheduleVersions(runtime.datasource.database, runtime.model.name);
    this.methods = methods.filter(({ kinds }) => kinds.includes('schedule'));
    this.digest = digest(
      [
        ...this.methods.map((method) => `${method.listener.id} ${rulesOf(method)}`),
        ...runtime.model.disabledIds,
      ].sort(),
    );
  }

  async start(container: string): Promise<void> {
    const { model, clock } = this.runtime;
    if (this.methods.length === 0 && !(await this.versions.used())) return;
    await this.versions.register(container, this.digest, model.disabledIds, Math.floor(clock.now()));
    this.registered = true;
    await this.reconcile();
  }

  async reconcile(): Promise<void> {
    const { store, methods } = this;
    const { clock, datasource, log, model } = this.runtime;
    const stored = new Map((await store.schedules()).map((row) => [row.bean, row]));
    const changed = methods.filter((method) => stored.get(method.listener.id)?.rules !== rulesOf(method));
    const removed = [...stored.values()].filter(
      ({ bean }) =>
        !methods.some(({ listener }) => listener.id === bean) && !model.disabledIds.includes(beanIdOf(bean)),
    );
    if (changed.length + removed.length === 0) return;
    // Read after the schedules: a newer container registers before it writes, so if we saw its changes we also see it.
    const inForce = await this.versions.inForce();
    const decides = (id: string): boolean => inForce(beanIdOf(id)) === this.digest;

    const now = Math.floor(clock.now());
    for (const method of changed.filter(({ listener }) => decides(listener.id))) {
      const { bean, name, listener } = method;
      // If the deploy came with downtime, the new schedule has missed the runs since the old one was due.
      const since = Math.min(now, (stored.get(listener.id)?.due_at ?? Infinity) - 1);
      const timer = {
        name,
        due_at: nextTime(bean.schedules[name]!, since),
        rules: rulesOf(method),
        info: null,
        headers: null,
      };
      await write(datasource.database, 'upkeep', [store.set({ ...timer, bean: listener.id, kind: 'schedule' })]);
      log.info(`Scheduled ${name}, next at ${new Date(timer.due_at).toISOString()}`, { bean: bean.name });
    }
    for (const { key, bean, name } of removed.filter(({ bean }) => decides(bean))) {
      // A run that has started may finish.
      await write(datasource.database, 'upkeep', store.cancel(key, false));
      log.info(`Removed the schedule of ${name}, which the descriptor does not have`, { bean: beanIdOf(bean) });
    }
  }
}

function rulesOf({ bean, name }: TimedMethod): string {
  return JSON.stringify(bean.schedules[name]);
}
