import type { Runtime } from '../../components/runtime';
import type { Writes } from '../../store/contract';
import type { Participant } from '../../transactions/participants';
import type { Transaction } from '../../transactions/transaction';
import { detailOf } from '../../util/failures';
import type { InboundMessage } from './inbound-message';
import type { DeliveryView } from './observer';

const WITH_THE_COMMIT: Participant<Writes> = { statements: (lists) => lists.flat(), committed() {} };

/** For `history: full`, adds an attempt to the transaction that records its outcome. */
export function enlistHistory(
  { model, store, clock }: Runtime,
  transaction: Transaction,
  bean: string,
  entries: InboundMessage[],
  { outcome, states, reason, error, beanRan }: DeliveryView,
): void {
  if (model.history !== 'full') return;
  const shared = { bean, outcome: outcome!, states, reason, error: error === undefined ? undefined : detailOf(error) };
  const writes = entries.flatMap(({ key, id, content, counts }) =>
    store.history.add({ ...shared, key, id, content, deliveryCount: counts.attempts + Number(beanRan) }, clock.now()),
  );
  transaction.enlist(WITH_THE_COMMIT, writes);
}
