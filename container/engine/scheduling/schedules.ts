import type { Runtime } from '../../components/runtime';
import { digest } from '../../store/keys';
import type { ScheduleVersion } from '../../store/records';
import type { Binding } from '../catalog/catalog';
import type { TimedMethod } from './methods';
import { nextTime } from './recurrence';

/** For this long after new schedules appear, a container that starts with earlier ones is taken to be restarting. */
const ROLLOUT_MS = 10 * 60_000;

/** Stands for the descriptors from before the module's first schedule, whose containers have recorded no version. */
const UNSCHEDULED = 'none';

interface Scheduled {
  method: TimedMethod;
  binding: Binding;
}

/**
 * Keeps the stored schedules as the newest running descriptor has them. Every container fires what is stored, so
 * during a rolling deploy the old ones follow a change too, and after a rollback they take it back.
 */
export class Schedules {
  /** The module has, or has had, schedules. Even with none of its own, this container may then have some to remove. */
  registered = false;
  private readonly scheduled: Scheduled[];
  private readonly digest: string;

  constructor(
    private readonly runtime: Runtime,
    methods: Scheduled[],
  ) {
    this.scheduled = methods.filter(({ method }) => method.kinds.includes('schedule'));
    const lines = this.scheduled.map(({ method }) => `${method.bean.id}\t${method.name} ${rulesOf(method)}`);
    this.digest = digest([...lines, ...runtime.model.disabledIds].sort());
  }

  async start(container: string): Promise<void> {
    const { model, clock, store } = this.runtime;
    const versions = await store.scheduleVersions.list();
    if (this.scheduled.length === 0 && versions.length === 0) return;
    const now = Math.floor(clock.now());
    if (versions.length === 0) await this.recordUnscheduled(container, now - 1);
    const newest = versions[0]?.since ?? -Infinity;
    const rollingOut = now - newest < ROLLOUT_MS;
    const known = versions.find((each) => this.isOwn(each) && (each.live || rollingOut || each === versions[0]));
    const forgotten = versions.filter((each) => !each.live && (each.digest === this.digest || !rollingOut));
    const since = known?.since ?? Math.max(now, newest + 1);
    await store.scheduleVersions.add(
      { container, digest: this.digest, disabled: model.disabledIds, since },
      forgotten.map((each) => each.container),
    );
    this.registered = true;
    await this.reconcile();
  }

  async reconcile(): Promise<void> {
    const { clock, store, log, model } = this.runtime;
    const stored = new Map((await store.timers.schedules()).map((timer) => [timer.consumer, timer]));
    const changed = this.scheduled.filter(
      ({ method, binding }) => stored.get(binding.consumer.id)?.rules !== rulesOf(method),
    );
    const others = [...stored.values()].filter(
      ({ consumer }) => !this.scheduled.some(({ binding }) => binding.consumer.id === consumer),
    );
    if (changed.length + others.length === 0) return;
    // Read after the schedules: a newer container registers before it writes, so if we saw its changes we also see it.
    const live = (await store.scheduleVersions.list()).filter((version) => version.live);
    // A container that has a bean disabled has no say in its schedules.
    const decides = (bean: string): boolean => this.isOwn(live.find(({ disabled }) => !disabled.includes(bean)));

    const now = Math.floor(clock.now());
    for (const { method, binding } of changed.filter(({ method }) => decides(method.bean.id))) {
      const { bean, name } = method;
      const consumer = binding.consumer.id;
      // If the deploy came with downtime, the new schedule has missed the runs since the old one was due.
      const dueAt = nextTime(bean.schedules[name]!, Math.min(now, (stored.get(consumer)?.dueAt ?? Infinity) - 1));
      await store.timers.set(undefined, {
        consumer,
        kind: 'schedule',
        name,
        dueAt,
        rules: rulesOf(method),
        info: null,
        headers: null,
      });
      log.info(`Scheduled ${name}, next at ${new Date(dueAt).toISOString()}`, { bean: bean.name });
    }
    const consumers = others.length > 0 ? await store.consumers.list() : [];
    for (const { consumer, name } of others) {
      const { bean } = consumers.find(({ id }) => id === consumer)!;
      if (model.disabledIds.includes(bean) || !decides(bean)) continue;
      await store.timers.cancel(undefined, { consumer, name, schedule: true }, { started: true });
      log.info(`Removed the schedule of ${name}, which the descriptor does not have`, { bean });
    }
  }

  private isOwn(version: ScheduleVersion | undefined): boolean {
    return version?.digest === this.digest || (version?.digest === UNSCHEDULED && this.scheduled.length === 0);
  }

  /** So that an old container which restarts during this deploy is not taken for a newer one. */
  private async recordUnscheduled(own: string, since: number): Promise<void> {
    const { store } = this.runtime;
    const running = (await store.containers.running()).filter(
      ({ id, module, serves }) => id !== own && module === store.module && serves.consumers.length > 0,
    );
    // One that has a consumer of every scheduled method may be starting with this descriptor.
    const old = running.filter(({ serves }) =>
      this.scheduled.some(({ binding }) => !serves.consumers.includes(binding.consumer.id)),
    );
    for (const { id: container } of old)
      await store.scheduleVersions.add({ container, digest: UNSCHEDULED, disabled: [], since }, []);
  }
}

function rulesOf({ bean, name }: TimedMethod): string {
  return JSON.stringify(bean.schedules[name]);
}
