import type { BeanSource, ModuleScope } from './bean';
import { valueAt, type Path } from './layer';
import { isQueue, isTransacted } from './predicates';
import type { CommonBeanModel, ListenerModel } from './model';
import { checkState, dispatchedMethods, dispatchModel, stateModel } from './processes';

type Complain = (keys: string[], cause: string, remedy: string) => void;

export function listenerModel(
  common: CommonBeanModel,
  source: BeanSource,
  { destinations, finder, report, checkSelector, maxMessageBytes }: ModuleScope,
): ListenerModel {
  const { name, bean } = source;
  const { ordering, batch, pauseAfter } = bean;
  const { javaSelector, ...subscription } = bean.subscription;
  const takenOver = subscription.clientId === undefined ? undefined : javaSelector;
  const at = (...keys: Path): Path => ['beans', name, ...keys];
  const resolve = (key: 'destination' | 'formerly'): string[] => [
    ...new Set(bean[key]?.flatMap((to, i) => destinations.resolve(to, at(key, i)) ?? [])),
  ];
  const [current, formerly] = [resolve('destination'), resolve('formerly')];
  const resolved = [...current, ...formerly];
  const keepsByDefault = subscription.scope === 'module' && !resolved.every(isQueue);
  const listener: ListenerModel = {
    kind: 'message-driven',
    ...common,
    namedMethods: [...common.namedMethods, ...dispatchedMethods(source, report)],
    timerAttribute: common.transactionAttribute,
    transactionAttribute: common.methods.onMessage ?? common.methods.onMessages ?? common.transactionAttribute,
    destinations: [...new Set(resolved)],
    formerly,
    maxMessageBytes,
    prefetch: bean.prefetch,
    selector: bean.selector ? (takenOver ?? bean.selector) : undefined,
    subscription: { ...subscription, durable: subscription.durable ?? keepsByDefault },
    idempotencyKey: bean.idempotencyKey?.length === 1 ? bean.idempotencyKey[0] : bean.idempotencyKey,
    sendTo: bean.sendTo && destinations.resolve(bean.sendTo, at('sendTo')),
    acknowledge: bean.acknowledge,
    exceptionHandler: bean.exceptionHandler ? finder.find(bean.exceptionHandler, at('exceptionHandler')) : undefined,
    pauseAfter: pauseAfter && { failures: pauseAfter.failures, probeEveryMs: pauseAfter.probeEvery },
    batch: batch && { size: batch.size, maxWaitMs: batch.maxWait },
    dispatch: dispatchModel(source, report),
    state: stateModel(source),
    ordering: ordering && {
      key: ordering.key ?? [],
      sequence: ordering.sequence,
      first: ordering.first,
      gapTimeoutMs: ordering.gapPolicy === 'wait' ? undefined : ordering.gapTimeout,
      gapPolicy: ordering.gapPolicy,
    },
  };

  const error: Complain = (keys, cause, remedy) => report.error(at(...keys), cause, remedy);
  const warn: Complain = (keys, cause, remedy) => report.warn(at(...keys), cause, remedy);
  if (!report.isRefused(at('kind'))) checkDestinations(listener, source, error, warn);
  if (!report.isRefused(at('transactionType'))) checkTransactions(listener, source, error);
  if (formerly.length > 0) checkFormerly(current, formerly, error);
  if (bean.idempotencyKey?.length === 0)
    error(['idempotencyKey'], 'idempotencyKey is an empty list', 'name a field, such as body.orderId, or remove it');
  if (takenOver !== undefined && takenOver.trim() !== (bean.selector ?? '')) {
    const cause =
      "the selector is not the Java client's, so the broker would empty the subscription that is taken over";
    const remedy =
      'make it equal subscription.javaSelector until the backlog is handled, then remove subscription.clientId';
    error(['selector'], cause, remedy);
  }
  checkLimits(listener, error, warn);
  checkOrdering(listener, source, error);
  if (!report.isRefused(at('state', 'key'))) checkState(listener, error);
  try {
    if (listener.selector) checkSelector?.(listener.selector);
  } catch (failure) {
    error(['selector'], `the selector is not valid (${(failure as Error).message})`, 'correct it, or remove it');
  }
  return listener;
}

function checkDestinations(listener: ListenerModel, { bean }: BeanSource, error: Complain, warn: Complain): void {
  const { destinations, subscription, deadLetterTo } = listener;
  if (!bean.destination?.length) {
    error(
      ['destination'],
      'the bean has no destination',
      'give it one in mdb.yaml, such as destination: /queue/orders',
    );
  }
  checkClientId(listener, error);
  if (deadLetterTo && destinations.includes(deadLetterTo)) {
    error(['deadLetterTo'], 'dead letters would come straight back to this bean', 'send them to another destination');
  }
  if (destinations.length > 0 && destinations.every(isQueue)) {
    if (subscription.scope === 'instance') {
      error(['subscription', 'scope'], 'a queue cannot give each container a copy', 'use a topic, or remove scope');
    } else if (subscription.durable || subscription.name) {
      warn(['subscription'], 'subscription has no effect on a queue, which keeps its messages anyway', 'remove it');
    }
  } else if (subscription.durable && subscription.scope === 'instance') {
    const cause = 'a subscription with scope instance ends with its container, so it cannot be durable';
    error(['subscription', 'durable'], cause, 'use scope: module, or remove durable');
  }
}

function checkClientId({ destinations, subscription }: ListenerModel, error: Complain): void {
  if (subscription.clientId === undefined) return;
  const path = ['subscription', 'clientId'];
  if (!subscription.durable || !subscription.name) {
    const remedy = "set durable: true, and give the Java client's subscription.name";
    error(path, 'a client id is for taking over a durable subscription', remedy);
  } else if (destinations.length > 1 || destinations.some(isQueue)) {
    error(path, 'a client id and a name stand for the subscription to one topic', 'give the bean just that topic');
  }
}

function checkFormerly(current: string[], formerly: string[], error: Complain): void {
  const both = formerly.find((destination) => current.includes(destination));
  const wildcard = [...current, ...formerly].find((destination) => /[./][*>#](\.|$)/.test(destination));
  if (both) {
    error(['formerly'], `${both} is under both destination and formerly`, 'keep it under one of them');
  } else if (current.length > 1) {
    const cause = 'the bean has several destinations, and formerly cannot say which of them was renamed';
    error(['formerly'], cause, 'give the renamed one a bean of its own');
  } else if (wildcard) {
    const cause = `${wildcard} is a wildcard, under which ids are kept apart for each destination`;
    error(['formerly'], cause, 'list both names under destination, and remove formerly');
  }
}

function checkTransactions(listener: ListenerModel, { bean, stated }: BeanSource, error: Complain): void {
  const { transactionType, transactionAttribute: attribute } = listener;
  if (transactionType === 'Container' && attribute !== 'Required' && attribute !== 'NotSupported') {
    const method = ['onMessage', 'onMessages', '*'].find((key) => key in bean.methods);
    const cause = `a listener has no caller, so it cannot have the attribute ${attribute}`;
    return error(method ? ['methods', method] : ['transactionAttribute'], cause, 'use Required or NotSupported');
  }
  const timed = ['onTimeout', bean.callbacks?.onTimeout, ...Object.keys(bean.schedule)];
  for (const method of Object.keys(listener.methods).filter((key) => key !== 'onMessage' && key !== 'onMessages')) {
    if ([...(listener.dispatch?.methods.values() ?? [])].includes(method)) {
      if (listener.methods[method] === attribute) continue;
      const cause = `all of a listener's messages have one attribute, ${attribute}, so ${method} cannot have another`;
      error(['methods', method], cause, 'remove it, or give that type to a bean of its own');
    } else if (!timed.includes(method))
      error(['methods', method], `a listener's ${method} has no attribute of its own`, 'name onMessage, or remove it');
    else if (listener.methods[method] === 'Mandatory')
      error(['methods', method], `${method} has no caller, so it cannot be Mandatory`, 'make it Required');
  }
  const transactional = isTransacted(listener);
  if (transactional && 'acknowledge' in stated) {
    const cause = 'acknowledge is for BMT and NotSupported listeners; this one acknowledges when it commits';
    error(['acknowledge'], cause, 'remove it, or set transactionType: Bean');
  }
  if (!transactional && listener.batch) {
    error(['batch'], "a batch needs the container's transaction", 'use Container and Required, or remove batch');
  }
}

function checkLimits(listener: ListenerModel, error: Complain, warn: Complain): void {
  const { prefetch, batch, rateLimit } = listener;
  if (rateLimit?.key && batch) {
    const cause = 'a batch starts as a whole, so one key that had to wait would hold up the others in it';
    error(['rateLimit', 'key'], cause, 'remove batch, or rateLimit.key');
  } else if (rateLimit?.key && listener.subscription.scope === 'instance') {
    const cause =
      "a key's messages wait in one line for the whole module, which a subscription's scope instance cannot do";
    error(['rateLimit', 'key'], cause, 'use scope: module, or remove rateLimit.key');
  } else if (batch && rateLimit && batch.size > rateLimit.max) {
    const cause = `a batch of ${batch.size} could never start within a rateLimit of ${rateLimit.max} messages`;
    error(['batch', 'size'], cause, 'lower batch.size, or raise rateLimit.max');
  }
  const capacity = listener.concurrency * (batch?.size ?? 1);
  if (prefetch !== undefined && prefetch < capacity) {
    const cause = `prefetch is ${prefetch}, but the bean could handle ${capacity} messages at once`;
    warn(['prefetch'], cause, 'raise it, or remove it');
  }
}

function checkOrdering(listener: ListenerModel, { stated }: BeanSource, error: Complain): void {
  const { ordering } = listener;
  if (!ordering) return;
  const has = (key: string): boolean => valueAt(stated, ['ordering', key]) !== undefined;
  if (ordering.key.length === 0)
    error(['ordering', 'key'], 'ordering has no key', 'name a field, such as body.account');
  if (listener.subscription.scope === 'instance') {
    const cause = "order is kept for the whole module, so it cannot be combined with a subscription's scope instance";
    error(['ordering'], cause, 'use scope: module, or remove ordering');
  }
  const numbered = ['first', 'gapTimeout', 'gapPolicy'].find(has);
  if (!ordering.sequence && numbered) {
    error(['ordering', 'sequence'], `ordering.${numbered} needs a sequence`, 'set ordering.sequence, or remove it');
  } else if (ordering.gapPolicy !== 'wait' && ordering.gapTimeoutMs === undefined) {
    error(['ordering', 'gapTimeout'], `gapPolicy ${ordering.gapPolicy} needs a gapTimeout`, 'set one, such as 5m');
  } else if (ordering.gapPolicy === 'wait' && has('gapTimeout')) {
    const cause = 'gapPolicy is wait, so a message would wait for ever despite gapTimeout';
    error(['ordering', 'gapPolicy'], cause, 'use skip or deadLetter, or remove gapTimeout');
  }
}
