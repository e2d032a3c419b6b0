import type { ModuleModel } from '../../../descriptors/model';
import { ID_HEADER } from '../../transport/headers';
import type { History, Writes } from '../../store/contract';
import type { Outgoing } from '../../store/records';
import type { Datasource } from '../../transactions/scope';
import type { Clock } from '../../util/clock';

/** What history stores for a delayed send, which reads as `scheduled` until its time and as `sent` after it. */
export const DELAYED = 'delayed';

/** The outbox, with a row of history for each delayed send and, under `history: full`, for every other too. */
export function recordingSends(
  outbox: Datasource['outbox'],
  history: History,
  kept: ModuleModel['history'],
  clock: Clock,
): Datasource['outbox'] {
  if (kept === 'off') return outbox;
  const withoutContent = kept !== 'full';
  const record = (content: Outgoing): Writes => {
    const { dueAt, sender: bean = null, headers } = content;
    if (withoutContent && dueAt === 0) return [];
    const send = { bean, key: undefined, id: headers[ID_HEADER], content, withoutContent, dueAt };
    return history.add({ ...send, outcome: dueAt > 0 ? DELAYED : 'sent', deliveryCount: 0, states: [] }, clock.now());
  };
  return {
    statements: (sends) => [...outbox.statements(sends), ...sends.flatMap(record)],
    committed: (sends) => outbox.committed(sends),
    survey: () => outbox.survey(),
  };
}
