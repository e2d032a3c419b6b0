import type { BeanSource, ModuleScope } from './bean';
import { cronFlaw } from './cron';
import type { Path } from './layer';
import type { BeanModel, DeliveryModel, ScheduleModel, SessionBeanModel } from './model';
import { quote } from './problems';
import type { Report } from './report';

// The keys for work that no message starts: schedules and asynchronous methods, and the locks of a singleton.

const FIVE_MINUTES_MS = 300_000;

/** Without the entries that are in error. */
export function schedulesOf({ name, bean }: BeanSource, report: Report): BeanModel['schedules'] {
  const schedules = Object.entries(bean.schedule).map(([method, entries]): [string, ScheduleModel[]] => {
    const error = (keys: Path, cause: string, remedy: string): [] => {
      report.error(['beans', name, 'schedule', method, ...keys], cause, remedy);
      return [];
    };
    if (method === 'onMessage' || method === 'onMessages')
      error([], `${method} takes messages, so it cannot have a schedule`, 'give the schedule another method');
    if (entries.length === 0) error([], `the schedule of ${method} is an empty list`, 'remove it');
    const valid = entries.flatMap(({ cron, every, ...rest }, index): ScheduleModel | [] => {
      if (every !== undefined) {
        const { zone, ...options } = rest;
        if (cron === undefined && zone === 'UTC') return { everyMs: every, ...options };
        const other = cron === undefined ? 'zone' : 'cron';
        return error([index, other], `the schedule of ${method} has both every and ${other}`, 'keep one');
      }
      if (cron === undefined) {
        const remedy = "add one, such as '0 2 * * *', or a period under every";
        return error([index, 'cron'], `the schedule of ${method} has no cron`, remedy);
      }
      const entry = { cron, ...rest };
      const flaw = cronFlaw(cron, entry.zone);
      if (!flaw) return entry;
      return error(
        [index, flaw.key],
        `in the schedule of ${method}, ${quote(entry[flaw.key])} ${flaw.cause}`,
        flaw.remedy,
      );
    });
    return [method, valid];
  });
  return Object.fromEntries(schedules);
}

/** How a listener's messages are delivered, and any bean's timers and asynchronous calls. */
export function deliveryModel({ name, bean }: BeanSource, { destinations, report }: ModuleScope): DeliveryModel {
  const { redelivery, rateLimit } = bean;
  const at = (...keys: Path): Path => ['beans', name, ...keys];
  const maxDelayMs = redelivery.maxDelay ?? Math.max(FIVE_MINUTES_MS, redelivery.delay);
  const maxTimeoutMs = bean.maxTimeout ?? Math.max(FIVE_MINUTES_MS, bean.timeout);
  if (maxTimeoutMs < bean.timeout)
    report.error(at('maxTimeout'), 'maxTimeout is shorter than timeout', 'raise it, or lower timeout');
  if (maxDelayMs < redelivery.delay)
    report.warn(
      at('redelivery', 'maxDelay'),
      'maxDelay is shorter than delay, so every wait is maxDelay',
      'lower delay',
    );
  if (rateLimit && rateLimit.max === undefined)
    report.error(at('rateLimit', 'max'), 'rateLimit has no max', 'write it as { max: 10, per: 1s }');
  if (rateLimit?.key?.length === 0)
    report.error(at('rateLimit', 'key'), 'rateLimit.key is an empty list', 'name a field, such as headers.tenant');
  return {
    concurrency: bean.concurrency,
    redelivery: {
      maxDeliveries: redelivery.maxDeliveries,
      delayMs: redelivery.delay,
      multiplier: redelivery.multiplier,
      maxDelayMs,
      jitter: redelivery.jitter,
      maxAgeMs: redelivery.maxAge,
      maxHops: redelivery.maxHops,
    },
    maxTimeoutMs,
    deadLetterTo: bean.deadLetterTo && destinations.resolve(bean.deadLetterTo, at('deadLetterTo')),
    startPaused: bean.paused,
    rateLimit:
      rateLimit?.max === undefined ? undefined : { max: rateLimit.max, perMs: rateLimit.per, key: rateLimit.key },
  };
}

export function sessionSettings(
  { name, bean, stated }: BeanSource,
  {
    transactionType,
    transactionAttribute,
    methods,
  }: Pick<BeanModel, 'transactionType' | 'transactionAttribute' | 'methods'>,
  report: Report,
): Pick<SessionBeanModel, 'asynchronous' | 'lock' | 'locks' | 'accessTimeoutMs'> {
  const at = (...keys: Path): Path => ['beans', name, ...keys];
  const { '*': wildcard, ...locks } = bean.locks;
  for (const key of ['lock', 'locks', 'accessTimeout'].filter((key) => key in stated && bean.kind !== 'singleton')) {
    const cause = `${key} is for singletons; a stateless instance serves one call at a time anyway`;
    report.error(at(key), cause, 'remove it, or set kind: singleton');
  }
  if (bean.rateLimit && bean.asynchronous.length === 0) {
    const cause = "a session bean's rateLimit holds for its asynchronous methods, and it has none";
    report.error(at('rateLimit'), cause, 'list them under asynchronous, or remove rateLimit');
  }
  for (const key of ['schedule', 'asynchronous'] as const) {
    for (const method of key === 'schedule' ? Object.keys(bean.schedule) : bean.asynchronous) {
      const attribute = Object.hasOwn(methods, method) ? methods[method] : transactionAttribute;
      if (transactionType === 'Bean' || attribute !== 'Mandatory' || method === '*') continue;
      const cause = `${method} is Mandatory, but under ${key} it never has a caller's transaction`;
      report.error(at(key), cause, 'make it Required');
    }
  }
  return {
    asynchronous: bean.asynchronous,
    lock: bean.kind === 'singleton' ? (wildcard ?? bean.lock) : 'none',
    locks,
    accessTimeoutMs: bean.accessTimeout ?? bean.timeout,
  };
}
