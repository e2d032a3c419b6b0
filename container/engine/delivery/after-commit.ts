import type { Instance } from '../../components/instance';
import { attributeOf } from './attempt';
import type { InboundMessage } from './inbound-message';
import type { DeliveryView } from './observer';
import type { DeliveryParts } from './parts';

/** Runs the bean's `afterCommit` as a call of its own, with no transaction and a fresh timeout. */
export function callAfterCommit(
  { bean, calls, observer }: DeliveryParts,
  delivery: DeliveryView & { entries: InboundMessage[] },
  { target }: Instance,
): Promise<void> {
  const { callLog, transacted, entries } = delivery;
  const logged = callLog?.enter(bean.name, 'afterCommit', transacted ? 'NotSupported' : attributeOf(bean));
  const role = { bean, mayDoom: false, depth: 0, logged };
  const run = async (): Promise<void> => {
    await calls.run(`afterCommit of ${bean.name}`, role, bean.timeoutMs, ({ call }, ctx) => {
      if (entries.length === 1) call.follows = entries[0];
      return target.afterCommit!(
        delivery.messages.filter((_, at) => !entries[at]!.ignored),
        ctx,
      );
    });
  };
  return observer.around?.(delivery, run) ?? run();
}
