import type { Registry } from 'prom-client';
import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import type { Observer } from '../../engine/delivery/observer';
import type { MetricsRegistry } from '../../app/blueprint';
import type { Container } from '../../app/container';
import { Exposition } from './metrics';
import { WatchedModule } from './watched-module';

type Member = () => [Container, WatchedModule][];

/** A registry takes each name once, so the modules that use one share its metrics. */
const shared = new WeakMap<MetricsRegistry, { exposition: Exposition; members: Set<Member> }>();

/** Puts a module's metrics in the application's registry. They are taken out when its last module leaves. */
export function joinRegistry(
  registry: MetricsRegistry,
  module: string,
  current: () => readonly Container[],
  log: Log,
): { observer: Observer; leave(): void } {
  if (typeof registry.registerMetric !== 'function') {
    throw new MdbError('MDB_BAD_ARGUMENT', "The registry is not prom-client's; give its `register`, or a new Registry");
  }
  if (!shared.has(registry)) {
    const members = new Set<Member>();
    const modules: Member = () => [...members].flatMap((member) => member());
    shared.set(registry, { exposition: new Exposition(modules, log, registry as Registry), members });
  }
  const { exposition, members } = shared.get(registry)!;
  const watched = new WatchedModule();
  const member: Member = () => current().map((container) => [container, watched]);
  members.add(member);
  return {
    observer: exposition.observer(module),
    leave() {
      members.delete(member);
      if (members.size > 0) return;
      exposition.unregister();
      shared.delete(registry);
    },
  };
}
