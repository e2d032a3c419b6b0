import type { BeanModel, ListenerModel } from '../../../descriptors/model';
import type { SourceSettings } from '../../store/records';

/** A consumer that a descriptor asks for, and the sources that it is to have. */
export interface Plan {
  bean: string;
  method: string;
  polled?: true;
  sources: { destination: string; settings: SourceSettings }[];
}

// A timer's firing and an asynchronous call never meet a broker. These, with the method's name, are their destinations.
export const TIMER_PREFIX = '/timer/';
export const CALL_PREFIX = '/call/';

/** What gives a stored message its place in line. Empty without `ordering`. */
export function orderingOf({ ordering }: ListenerModel): string {
  return ordering ? JSON.stringify({ key: ordering.key, sequence: ordering.sequence, first: ordering.first }) : '';
}

export function planOfBean(module: string, bean: BeanModel): Plan {
  if (bean.kind !== 'message-driven') return { bean: bean.id, method: '', sources: [] };
  const { idempotencyKey, selector } = bean;
  const { name = bean.id, durable, scope, clientId } = bean.subscription;
  const forSelector = selector && clientId === undefined ? (true as const) : undefined;
  const settings = {
    idempotencyKey,
    selector,
    subscription: { module, name, durable, scope, clientId, forSelector },
    ordering: orderingOf(bean),
  };
  const sources = bean.destinations.map((destination) => ({
    destination,
    settings: bean.formerly.includes(destination) ? { ...settings, renamedTo: bean.destinations[0]! } : settings,
  }));
  return { bean: bean.id, method: '', sources };
}

export function planOfMethod(bean: string, method: string): Plan {
  return {
    bean,
    method,
    sources: [TIMER_PREFIX, CALL_PREFIX].map((prefix) => ({ destination: prefix + method, settings: {} })),
  };
}

/** For `forEachMessage`, whose name keeps one record for each queue whatever its selector. */
export function planOfPolling({ id, destinations }: ListenerModel): Plan {
  return {
    bean: id,
    method: '',
    polled: true,
    sources: destinations.map((destination) => ({ destination, settings: {} })),
  };
}
