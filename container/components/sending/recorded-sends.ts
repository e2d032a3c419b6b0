import { ID_HEADER } from '../../transport/headers';
import type { History } from '../../store/contract';
import type { Datasource } from '../../transactions/scope';
import type { Clock } from '../../util/clock';

/** For `history: full`: the outbox, with a row of history for each send. */
export function recordingSends(outbox: Datasource['outbox'], history: History, clock: Clock): Datasource['outbox'] {
  const sent = { key: undefined, outcome: 'sent', deliveryCount: 0, states: [] };
  return {
    statements: (sends) => [
      ...outbox.statements(sends),
      ...sends.flatMap((content) =>
        history.add({ ...sent, bean: content.sender ?? null, id: content.headers[ID_HEADER], content }, clock.now()),
      ),
    ],
    committed: (sends) => outbox.committed(sends),
    survey: () => outbox.survey(),
  };
}
