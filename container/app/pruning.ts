import { PULSES_KEPT_MS } from '../engine/cluster/continuity';
import type { DeliveryServices } from '../engine/consumer/consumer';

/**
 * Forgets what finished more than `retention` ago, in one container at a time. A process that consumes nothing may have
 * a descriptor of its own, so it keeps each consumer's records for as long as that consumer's containers would.
 */
export async function prune(
  { runtime, presence }: DeliveryServices,
  consumes: boolean,
  cancelled: () => boolean,
): Promise<void> {
  const { store, model, clock } = runtime;
  await presence.leases.tryWith('prune', async () => {
    const now = Math.floor(clock.now());
    const cutoffs = new Map<number, number>();
    let history = now - model.retentionMs;
    for (const { id, module, retentionMs } of await store.consumers.list()) {
      if (module !== model.name || (!consumes && retentionMs === undefined)) continue;
      const cutoff = now - Math.max(model.retentionMs, consumes ? 0 : retentionMs!);
      cutoffs.set(id, cutoff);
      history = Math.min(history, cutoff);
    }
    await store.prune({ consumers: cutoffs, history, now }, cancelled);
    await store.pulses.forget(PULSES_KEPT_MS);
  });
}
