import { randomUUID } from 'node:crypto';
import type { Store } from '../../store/contract';
import type { KeySpace, NewSource, SourceRecord } from '../../store/records';
import { Catalog, isSameSpace, signatureOf } from './catalog';
import type { Plan } from './plans';

/**
 * A new source goes on with the keys of the one that it replaces, if that told messages apart in the same way. So a
 * renamed bean, or one with another selector, knows the ids that were finished before, and no lookup is needed.
 */
function keySpaceFor(source: Omit<NewSource, 'keySpace'>, catalog: Catalog, taken: NewSource[]): KeySpace {
  const { idempotencyKey, selector } = source.settings!;
  const fits = (earlier: SourceRecord): boolean => {
    if (catalog.consumerOf(earlier).module !== catalog.module || !catalog.shareMessages(source, earlier)) return false;
    // Two beans whose selectors pick different messages must not take each other's ids for duplicates.
    if (taken.some((other) => other.consumer !== source.consumer && isSameSpace(other, earlier))) return false;
    const settings = catalog.settingsOf(earlier);
    const own = earlier.consumer === source.consumer;
    if (!settings) return own;
    const stillPlanned = catalog.plans.some(({ bean }) => bean === catalog.consumerOf(earlier).bean);
    return (
      JSON.stringify(settings.idempotencyKey) === JSON.stringify(idempotencyKey) &&
      (own || (!stillPlanned && settings.selector === selector))
    );
  };
  const candidates = catalog.sources.filter(fits).reverse();
  const rank = ({ consumer, retiredAt }: SourceRecord): number =>
    2 * Number(consumer !== source.consumer) + Number(retiredAt !== undefined);
  return candidates.sort((a, b) => rank(a) - rank(b))[0]?.keySpace ?? [randomUUID(), '', '', ''];
}

/** Gives each plan its stored ids. `retentionMs` is for a container that is going to consume for them. */
export async function register(store: Store, plans: Plan[], retentionMs?: number): Promise<Catalog> {
  let catalog = await Catalog.read(store, plans);
  const missing = plans.filter(({ bean, method }) => !catalog.find(bean, method));
  if (missing.length > 0) {
    await store.consumers.add(missing);
    catalog = await Catalog.read(store, plans);
  }

  const added: NewSource[] = [];
  let changed = false;
  for (const plan of plans) {
    const consumer = catalog.find(plan.bean, plan.method)!;
    const polled = plan.polled ?? false;
    if (retentionMs !== undefined && (consumer.retentionMs !== retentionMs || consumer.polled !== polled)) {
      await store.consumers.update(consumer.id, { retentionMs, polled });
      Object.assign(consumer, { retentionMs, polled });
    }
    for (const [at, stored] of catalog.sourcesFor(plan).entries()) {
      const planned = plan.sources[at]!;
      if (!stored) {
        const source = { ...planned, consumer: consumer.id, signature: signatureOf(consumer.id, planned) };
        added.push({ ...source, keySpace: keySpaceFor(source, catalog, [...catalog.deployed, ...added]) });
      } else if (stored.consumer !== consumer.id || stored.retiredAt !== undefined || stored.drained) {
        // An earlier descriptor is back.
        await store.sources.update([stored.id], { consumer: consumer.id, retiredAt: null, drained: false });
        changed = true;
      }
    }
  }
  await store.sources.add(added);
  return changed || added.length > 0 ? Catalog.read(store, plans) : catalog;
}
