import { isQueue, isTransacted } from '../../../descriptors/predicates';
import type { ListenerModel } from '../../../descriptors/model';
import type { InboundMessage } from '../delivery/inbound-message';
import type { Source } from '../delivery/parts';
import { leave, redeliver } from '../delivery/recovery';
import type { Identities } from './identities';
import type { DeliveryServices } from './services';
import type { Solo } from './solo';

/** Where a consumer's messages come from. */
export type DeliveryOrigin =
  /** A listener's subscriptions. */
  | { kind: 'broker' }
  /** The timers and asynchronous calls of one method, which never meet a broker. */
  | { kind: 'stored'; method: string }
  /** One call of `forEachMessage`. */
  | { kind: 'polled'; leavesOnBroker: Source['leavesOnBroker'] };

/** Everything in which the origins differ is decided here, once for each consumer. */
export function sourceOf(
  origin: DeliveryOrigin,
  bean: ListenerModel,
  { runtime }: DeliveryServices,
  identities: Identities,
  solo: Solo | undefined,
): Source {
  // A claim is a write, so with one writer at a time it would hold up every other bean while this one runs.
  const claimsLast = runtime.datasource.database.singleWriter;
  const usual: Source = {
    claim: claimsLast ? 'atCommit' : 'atStart',
    marksFirst: () => false,
    policy: redeliver,
    leavesOnBroker: () => false,
  };
  /** Another container or bean may have a copy too, and the bean has no transaction to claim this one in. */
  const contested = ({ id, source, sourceId }: InboundMessage): boolean => {
    if (isTransacted(bean) || id === undefined) return false;
    if (identities.isShared(sourceId)) return true;
    return isQueue(source) ? !solo?.alone : bean.subscription.scope === 'module';
  };

  switch (origin.kind) {
    case 'broker':
      return {
        ...usual,
        // A batch or a rate limit decides for itself what starts next, and a process is locked before the claim.
        claim: claimsLast || bean.batch || bean.rateLimit || bean.state ? usual.claim : 'early',
        marksFirst: (entry) => entry.redelivered || contested(entry),
      };
    case 'stored':
      // Its mark already keeps other containers out, and a cancel then neither waits for the bean nor deadlocks with it.
      // With `state`, a cancel waits for the process in any case.
      return { ...usual, method: origin.method, claim: bean.state ? usual.claim : 'atCommit' };
    case 'polled':
      // Nothing is marked, or the redelivery of an aborted message would look like a duplicate.
      return { ...usual, only: bean.destinations, policy: leave, leavesOnBroker: origin.leavesOnBroker };
  }
}
