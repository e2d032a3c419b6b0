import type { ModuleModel } from '../../../descriptors/model';
import { ID_HEADER } from '../../transport/headers';
import type { History, Writes } from '../../store/contract';
import type { Outgoing } from '../../store/records';
import type { Datasource } from '../../transactions/scope';
import type { Clock } from '../../util/clock';

/** What history stores for a delayed send, which reads as `scheduled` until its time and as `sent` after it. */
export const DELAYED = 'delayed';

/** A row of history for a delayed send and, under `history: full`, for any other too. */
export function recordOfSend(content: Outgoing, history: History, kept: ModuleModel['history'], clock: Clock): Writes {
  const { dueAt, sender: bean = null, headers } = content;
  const withoutContent = kept !== 'full';
  if (kept === 'off' || (withoutContent && dueAt === 0)) return [];
  const send = { bean, key: undefined, id: headers[ID_HEADER], content, withoutContent, dueAt };
  return history.add({ ...send, outcome: dueAt > 0 ? DELAYED : 'sent', deliveryCount: 0, states: [] }, clock.now());
}

/** The outbox, which also writes each send's history. */
export function recordingSends(
  outbox: Datasource['outbox'],
  history: History,
  kept: ModuleModel['history'],
  clock: Clock,
): Datasource['outbox'] {
  if (kept === 'off') return outbox;
  const record = (content: Outgoing): Writes => recordOfSend(content, history, kept, clock);
  return {
    statements: (sends) => [...outbox.statements(sends), ...sends.flatMap(record)],
    committed: (sends) => outbox.committed(sends),
    survey: () => outbox.survey(),
  };
}
