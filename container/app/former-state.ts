import type { Catalog } from '../engine/catalog/catalog';
import type { Consumer } from '../engine/consumer/consumer';

/**
 * A renamed bean with `state` would start each running process again from `{}`, so it waits for `mdb move`. Resolves
 * with why, if it has to. A bean that has handled a message is not new, and so waits for no other.
 */
export async function awaitedState(
  { bean, binding, services }: Consumer,
  catalog: Catalog,
): Promise<string | undefined> {
  const { store } = services.runtime;
  if (!bean.state || (await store.sources.finished([...binding.sources.values()], 1)).length > 0) return undefined;
  for (const source of catalog.sources) {
    const own = binding.sources.get(source.destination);
    const { id, module, bean: name, polled } = catalog.consumerOf(source);
    const sameModule = module === catalog.module;
    const renamed = sameModule ? !catalog.plans.some((plan) => plan.bean === name) : name === bean.id;
    if (!own || !renamed || polled || id > binding.consumer.id) continue;
    if (catalog.isRunning(source)) {
      if (sameModule || catalog.shareMessages(own, source)) return `${name} of ${module} is still running`;
      continue;
    }
    const consumers = catalog.consumers.filter((each) => each.module === module && each.bean === name);
    const held = await store.consumers.holdings(
      consumers.map((each) => each.id),
      1,
    );
    if (held.some(({ processes, timers, waiting }) => processes + timers + waiting > 0))
      return `${name} of ${module} has unfinished work from ${source.destination}; see \`mdb status\` for how to move it`;
  }
  return undefined;
}
