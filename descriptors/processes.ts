import type { BeanSource } from './bean';
import { valueAt, type Path } from './layer';
import type { CommonBeanModel, DispatchModel, ListenerModel, StateModel } from './model';
import type { Report } from './report';

// The keys `dispatch` and `state`.

/** The container calls these with other arguments than a message and `ctx`, or at other times. */
const CALLBACKS = new Set(
  'onMessages onTimeout onSuccess onException afterCommit runsAlone aroundInvoke postConstruct preDestroy'.split(' '),
);

export function dispatchModel({ name, bean }: BeanSource, report: Report): DispatchModel | undefined {
  if (!bean.dispatch) return undefined;
  const at = (...keys: Path): Path => ['beans', name, 'dispatch', 'methods', ...keys];
  const methods = new Map(Object.entries(bean.dispatch.methods));
  if (methods.size === 0 && !report.isRefused(at()))
    report.error(at(), 'dispatch has no methods', 'name one for each type, as in methods: { OrderPlaced: placed }');
  const callbacks = Object.values(bean.callbacks ?? {}).flat();
  for (const [type, method] of methods) {
    if (!CALLBACKS.has(method) && !callbacks.includes(method) && !Object.hasOwn(bean.schedule, method)) continue;
    report.error(at(type), `the container calls ${method} for another purpose`, `give ${type} a method of its own`);
  }
  return { ...bean.dispatch, methods };
}

export function dispatchedMethods({ name, bean }: BeanSource, report: Report): CommonBeanModel['namedMethods'] {
  return Object.entries(bean.dispatch?.methods ?? {}).map(([type, method]) => ({
    key: 'dispatch',
    name: method,
    origin: report.origin(['beans', name, 'dispatch', 'methods', type]),
  }));
}

export function stateModel({ bean, stated }: BeanSource): StateModel | undefined {
  const key = bean.state?.key ?? [];
  return bean.state && { key: Array.isArray(valueAt(stated, ['state', 'key'])) ? key : (key[0] ?? []) };
}

/** State commits with one message, in the container's transaction, once for the module. */
export function checkState(
  listener: ListenerModel,
  error: (keys: string[], cause: string, remedy: string) => void,
): void {
  const { state, transactionType, transactionAttribute, methods, callbacks } = listener;
  if (!state) return;
  if (state.key.length === 0) error(['state', 'key'], 'state has no key', 'name a field, such as body.orderId');
  const timeout = ['onTimeout', ...(callbacks?.methods.onTimeout ?? [])].find((name) => Object.hasOwn(methods, name));
  const timerAttribute = timeout ? methods[timeout]! : listener.timerAttribute;
  const needed = "state commits in the container's transaction";
  if (transactionType === 'Bean' || transactionAttribute !== 'Required')
    error(['state'], `${needed}, and this listener has none`, 'use Container and Required, or remove state');
  else if (!timerAttribute.startsWith('Require'))
    error(['state'], `${needed}, and onTimeout is ${timerAttribute}`, 'make it Required');
  if (listener.batch) error(['state'], 'ctx.state is that of one message, so it cannot serve a batch', 'remove batch');
  if (listener.subscription.scope === 'instance') {
    const cause = 'state is kept for the whole module, so with scope instance every container would change it again';
    error(['state'], cause, 'use scope: module, or remove state');
  }
}
