import { isQueue } from '../../../descriptors/predicates';
import type { ModuleModel } from '../../../descriptors/model';
import { isBean, shareMessages } from '../../engine/consumer/identities';
import type { Database } from '../../store/database';
import { storedBeans, storedModules, storedSources } from '../../store/legacy/census';
import { beanIdOf } from '../../store/legacy/keys';
import { recordOf, recordsOf, type ListenerRecord } from '../../store/legacy/listeners';

/** The records of this descriptor: those that are stored, and otherwise new ones. */
export function deployedRecords(model: ModuleModel, stored: ListenerRecord[]): Set<ListenerRecord> {
  const byKey = new Map(stored.map((record) => [record.key, record]));
  const records = model.beans.flatMap((bean) => recordsOf(model.name, bean));
  return new Set(records.map((record) => byKey.get(record.key) ?? { ...record, salted: needsSalt(record, stored) }));
}

/** The values of a new `idempotencyKey` may be the same as those of the old one, in other messages. */
function needsSalt(record: ListenerRecord, stored: ListenerRecord[]): boolean {
  const earlier = stored.filter(
    (other) => other.module === record.module && !other.settings.inferred && shareMessages(other, record),
  );
  const alike = earlier.find(({ settings }) => settings.idempotencyKey === record.settings.idempotencyKey);
  return alike ? alike.salted : earlier.length > 0;
}

/** Records for beans that have rows and no record, because an earlier release stored those rows. */
export async function inferRecords(
  database: Database,
  model: ModuleModel,
  known: ListenerRecord[],
  now: number,
): Promise<ListenerRecord[]> {
  const inferred: ListenerRecord[] = [];
  for (const module of await storedModules(database, 'mdb_inbox')) {
    for (const { bean } of await storedBeans(database, module)) {
      const owner = { module, bean };
      if (bean !== beanIdOf(bean) || known.some((record) => isBean(record, owner))) continue;
      const sources = await storedSources(database, owner, now - model.retentionMs);
      const ours = (source: string): boolean =>
        module === model.name || known.some((record) => record.module === model.name && record.source === source);
      inferred.push(...sources.filter(ours).map((source) => recordOf(owner, source, { inferred: true })));
    }
  }
  return inferred;
}

/** Whether it is a durable subscription that the broker still fills, and that nobody takes from. */
export function isAbandoned(record: ListenerRecord, inUse: ListenerRecord[]): boolean {
  const { subscription } = record.settings;
  const keeps = ({ module, source, settings: { subscription: other } }: ListenerRecord): boolean =>
    module === record.module &&
    source === record.source &&
    other?.durable === true &&
    other.name === subscription!.name;
  return subscription?.durable === true && !isQueue(record.source) && !record.successor && !inUse.some(keeps);
}
