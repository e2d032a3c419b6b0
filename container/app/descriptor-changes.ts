import { isQueue } from '../../descriptors/predicates';
import { isBean } from '../engine/consumer/identities';
import type { ListenerRecord } from '../store/legacy/listeners';

/** Warnings about changes since the descriptor that ran last, for changes that strand nothing in the database. */
export function changeWarnings(module: string, deployed: ListenerRecord[], stored: ListenerRecord[]): Set<string> {
  const warnings = new Set<string>();
  const last = stored.filter(
    (record) => record.module === module && record.retiredAt === null && record.source && !deployed.includes(record),
  );
  for (const { source, settings: was, ...owner } of last) {
    const { bean } = owner;
    const now = deployed.find((record) => isBean(record, owner) && record.source === source)?.settings;
    if (
      isQueue(source) &&
      deployed.some((record) => record.source) &&
      !deployed.some((record) => record.source === source)
    )
      warnings.add(
        `No bean listens to ${source} any more, as ${bean} did. What the broker has in that queue stays there`,
      );
    if (!now || was.inferred) continue;
    if (was.idempotencyKey && was.idempotencyKey !== now.idempotencyKey)
      warnings.add(
        `The idempotencyKey of ${bean} was ${was.idempotencyKey}. What the broker redelivers is still recognised by it, ` +
          'but a message that a producer sends again may take effect twice',
      );
    if (!isQueue(source) && was.subscription?.durable && now.subscription?.durable && was.selector !== now.selector)
      warnings.add(
        `The selector of ${bean} has changed. A JMS broker then drops what its subscription to ${source} holds`,
      );
  }
  for (const record of deployed.filter(({ source }) => isQueue(source))) {
    const { bean, source, settings } = record;
    const rival = deployed.find(
      (other) => other.source === source && other.bean > bean && other.settings.selector === settings.selector,
    );
    if (rival && rival.settings.idempotencyKey !== settings.idempotencyKey)
      warnings.add(
        `The beans on ${source} differ in their idempotencyKey, so a repeated message may take effect in each; give them one`,
      );
    if (rival && (settings.ordering || rival.settings.ordering))
      warnings.add(
        `Several beans divide the messages of ${source}, so none can keep them in order; use one, with a higher concurrency`,
      );
  }
  return warnings;
}
