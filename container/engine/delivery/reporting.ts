import type { LogFields, Log } from '../../../beans/log';
import { logFieldsOf } from '../../transport/conversation';
import type { Clock } from '../../util/clock';
import type { Outcome } from './machine';
import type { DeliveryView, Observer } from './observer';

const UNREMARKABLE = new Set<Outcome | undefined>(['deferred', 'split', 'duplicate']);

function subjectOf({ bean, method, messages }: DeliveryView): LogFields {
  const { id, headers } = messages[0]!;
  return {
    bean,
    ...(method && { method }),
    ...logFieldsOf({ id, content: { headers } }),
    ...(messages.length > 1 && { batch: messages.length }),
  };
}

/** `--trace`: a line for each state as it is entered. */
export function tracer(log: Log): Observer {
  return { entered: (delivery, state) => log.info(`-> ${state}`, { ...subjectOf(delivery), state }) };
}

/** A line for each delivery that went wrong. One that went well is logged only under `--trace`. */
export function failureReporter(log: Log, clock: Clock): Observer {
  return {
    finished(delivery): void {
      const { ending, beanRan, outcome, reason, error, dueAt } = delivery;
      if (reason === undefined || UNREMARKABLE.has(outcome)) return;
      if (ending === 'aborted' && error === undefined) return;
      const fields = { ...subjectOf(delivery), outcome, error };
      if (ending === 'storeFailed')
        return log.error(`The database refused the container's statement: ${reason}`, fields);
      if (outcome === 'suspended' && !beanRan) return;
      if (ending === 'contention' || ending === 'serverTrouble')
        return log.debug(`It runs again, with no attempt spent: ${reason}`, fields);
      if (outcome === 'dead-lettered') return log.error(`Dead letter: ${reason}`, fields);
      if (ending === 'copyKept') return log.error(`Failed, and acknowledged with a copy kept: ${reason}`, fields);
      if (outcome === 'suspended') return log.warn(`Interrupted, with no attempt spent: ${reason}`, fields);
      if (outcome !== 'rolled-back') return log.warn(`Consumed despite an error: ${reason}`, fields);
      const comeback =
        dueAt === undefined ? '' : `, to come back in ${Math.max(Math.round(dueAt - clock.now()), 0)} ms`;
      log.warn(`Delivery ${delivery.messages[0]!.deliveryCount} rolled back${comeback}: ${reason}`, fields);
    },
  };
}
