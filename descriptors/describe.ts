import { relative, sep } from 'node:path';
import { worded } from '../beans/duration';
import { valueAt, type Settings } from './layer';
import { isTransacted } from './predicates';
import type { BeanModel, CodeRef, ListenerModel, ScheduleModel, SessionBeanModel } from './model';
import type { Inspection } from './read';

const SECRET_NAME = /pass|pwd|secret|token|credential|key|auth|private/i;

/** The beans in the keys of mdb.yaml, with defaults filled in and no secrets. What is not set is null. */
export function describeBeans({ model, disabled, written }: Inspection): Record<string, Settings> {
  const file = (code: CodeRef): string | null => {
    if (!('path' in code)) return null;
    const path = relative(model.directory, code.path).replaceAll(sep, '/');
    return `${path.startsWith('../') ? '' : './'}${path}${code.exportName ? `#${code.exportName}` : ''}`;
  };
  const describe = (bean: BeanModel): Settings => ({
    kind: bean.kind,
    module: file(bean.module),
    id: bean.id,
    enabled: true,
    transactionType: bean.transactionType,
    transactionAttribute: bean.transactionType === 'Container' ? bean.transactionAttribute : null,
    methods: bean.methods,
    timeout: worded(bean.timeoutMs),
    env: mapValues(bean.env, (value, name) => {
      const source = valueAt(written, ['beans', bean.name, 'env', name]) ?? valueAt(written, ['env', name]);
      return withoutSecrets(name, typeof source === 'string' ? source : value);
    }),
    references: bean.references,
    interceptors: bean.interceptors.map(file),
    methodInterceptors: mapValues(bean.methodInterceptors, (chain) => chain.map(file)),
    ...(bean.callbacks && { callbacks: bean.callbacks.methods }),
    ...(bean.kind === 'message-driven' ? describeListener(bean, file) : describeSessionBean(bean)),
    ...(Object.keys(bean.schedules).length > 0 && {
      schedule: mapValues(bean.schedules, (rules) => rules.map(describeSchedule)),
    }),
    ...(bean.rateLimit && {
      rateLimit: {
        max: bean.rateLimit.max,
        per: worded(bean.rateLimit.perMs),
        ...(bean.rateLimit.key && { key: bean.rateLimit.key }),
      },
    }),
  });
  return Object.fromEntries([
    ...model.beans.map((bean) => [bean.name, describe(bean)] as const),
    ...disabled.map((name) => [name, { enabled: false }] as const),
  ]);
}

export function describeSchedule(rule: ScheduleModel): { cron?: string; zone?: string; every?: string } {
  if ('cron' in rule) return rule;
  const { everyMs, ...options } = rule;
  return { every: worded(everyMs), ...options };
}

function describeSessionBean({ kind, asynchronous, lock, locks, accessTimeoutMs }: SessionBeanModel): Settings {
  return { asynchronous, ...(kind === 'singleton' && { lock, locks, accessTimeout: worded(accessTimeoutMs) }) };
}

function describeListener(bean: ListenerModel, file: (code: CodeRef) => string | null): Settings {
  const { formerly, redelivery, pauseAfter, batch, ordering, dispatch, state } = bean;
  const destinations = bean.destinations.filter((destination) => !formerly.includes(destination));
  return {
    destination: destinations.length > 1 ? destinations : (destinations[0] ?? null),
    ...(formerly.length > 0 && { formerly }),
    selector: bean.selector ?? null,
    subscription: { name: null, ...bean.subscription },
    concurrency: bean.concurrency,
    prefetch: bean.prefetch ?? null,
    redelivery: {
      maxDeliveries: redelivery.maxDeliveries,
      delay: worded(redelivery.delayMs),
      multiplier: redelivery.multiplier,
      maxDelay: worded(redelivery.maxDelayMs),
      jitter: redelivery.jitter,
      maxAge: worded(redelivery.maxAgeMs),
      maxHops: redelivery.maxHops,
    },
    maxTimeout: worded(bean.maxTimeoutMs),
    idempotencyKey: bean.idempotencyKey ?? null,
    sendTo: bean.sendTo ?? null,
    deadLetterTo: bean.deadLetterTo ?? null,
    acknowledge: isTransacted(bean) ? null : bean.acknowledge,
    exceptionHandler: bean.exceptionHandler ? file(bean.exceptionHandler) : null,
    pauseAfter: pauseAfter ? { failures: pauseAfter.failures, probeEvery: worded(pauseAfter.probeEveryMs) } : null,
    paused: bean.startPaused,
    batch: batch ? { size: batch.size, maxWait: worded(batch.maxWaitMs) } : null,
    ...(dispatch && { dispatch: { ...dispatch, methods: Object.fromEntries(dispatch.methods) } }),
    ...(state && { state: { key: state.key } }),
    ordering: ordering
      ? {
          key: ordering.key,
          sequence: ordering.sequence ?? null,
          first: ordering.sequence ? ordering.first : null,
          gapTimeout: ordering.gapTimeoutMs ? worded(ordering.gapTimeoutMs) : null,
          gapPolicy: ordering.sequence ? ordering.gapPolicy : null,
        }
      : null,
  };
}

/** An entry is shown as written, so a variable's value never is. */
function withoutSecrets(name: string, value: unknown): unknown {
  if (typeof value === 'boolean') return value;
  const holdsLogin =
    typeof value === 'string' && /@|(pass(word)?|pwd|secret|token|key)=/i.test(value) && /[:=]/.test(value);
  return SECRET_NAME.test(name) || holdsLogin ? '***' : value;
}

function mapValues<T>(record: Record<string, T>, change: (value: T, key: string) => unknown): Settings {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}
