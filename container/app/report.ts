import type { Consumer } from '../engine/consumer/consumer';
import type { ContainerReport } from '../store/records';
import { groupBy } from '../util/group-by';

/** What a container tells the others with each heartbeat. A bean's listener and its timed methods count as one. */
export function reportOf(consumers: Iterable<Consumer>, depths: Record<string, number> = {}): ContainerReport {
  const deployed = [...consumers].filter(({ origin }) => origin.kind !== 'polled');
  const beans = [...groupBy(deployed, ({ bean }) => bean.name)].map(([name, own]) => {
    const state = own.map((consumer) => consumer.health().state).find((each) => each !== 'running') ?? 'running';
    const progress = own.map((consumer) => consumer.progress());
    const lags = progress.map(({ lagMs }) => lagMs);
    const finished = progress.reduce((sum, each) => sum + each.finished, 0);
    return [name, { state, finished, lagMs: lags.includes(null) ? null : Math.max(...(lags as number[])) }] as const;
  });
  const queues = deployed.flatMap(({ bean }) => bean.destinations).filter((name) => Object.hasOwn(depths, name));
  return { beans: Object.fromEntries(beans), queues: Object.fromEntries(queues.map((name) => [name, depths[name]!])) };
}
