import type { BeanModel, ListenerModel, TransactionAttribute } from '../../../descriptors/model';
import type { TimerKind } from '../../store/records';

/** A method that the container calls by itself. Each has its own rows in the inbox, and its own consumer. */
export interface TimedMethod {
  bean: BeanModel;
  name: string;
  /** The kinds of timer that call it. */
  kinds: TimerKind[];
  asynchronous: boolean;
  /** The method as a listener with no destination. */
  listener: ListenerModel;
}

export const TIMEOUT_METHOD = 'onTimeout';

const TRANSACTED: TransactionAttribute[] = ['Required', 'RequiresNew', 'Mandatory'];

function attributeOf(bean: BeanModel, method: string): TransactionAttribute {
  const names = [method, ...((method === TIMEOUT_METHOD && bean.callbacks?.methods.onTimeout) || [])];
  const named = names.find((name) => Object.hasOwn(bean.methods, name));
  if (named) return bean.methods[named]!;
  return bean.kind === 'message-driven' ? bean.timerAttribute : bean.transactionAttribute;
}

export function timedMethod(bean: BeanModel, name: string): TimedMethod {
  const asynchronous =
    bean.kind !== 'message-driven' && bean.asynchronous.some((each) => each === name || each === '*');
  const attribute = TRANSACTED.includes(attributeOf(bean, name)) ? 'Required' : 'NotSupported';
  const { module, transactionType, references, env, timeoutMs, origin, interceptorCallbacks } = bean;
  const { concurrency, redelivery, maxTimeoutMs, deadLetterTo, startPaused } = bean;
  return {
    bean,
    name,
    asynchronous,
    kinds: [
      ...(name === TIMEOUT_METHOD ? (['once', 'repeating', 'fired'] as const) : []),
      ...(Object.hasOwn(bean.schedules, name) ? (['schedule'] as const) : []),
    ],
    listener: {
      ...{ module, transactionType, references, env, timeoutMs, origin, interceptorCallbacks },
      ...{ concurrency, redelivery, maxTimeoutMs, deadLetterTo, startPaused },
      kind: 'message-driven',
      name: bean.name,
      id: bean.id,
      transactionAttribute: attribute,
      timerAttribute: attribute,
      state: name === TIMEOUT_METHOD && bean.kind === 'message-driven' ? bean.state : undefined,
      rateLimit: asynchronous ? bean.rateLimit : undefined,
      // With no transaction too, a failed run is retried.
      acknowledge: 'onSuccess',
      destinations: [],
      formerly: [],
      subscription: { durable: false, scope: 'module' },
      // The bean's own instance has the interceptors and the callbacks.
      interceptors: [],
      methodInterceptors: {},
      methods: {},
      namedMethods: [],
      schedules: {},
    },
  };
}
