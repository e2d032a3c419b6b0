import type { ListenerModel, RedeliveryModel } from '../../../descriptors/model';
import { backoff } from '../../util/backoff';

const MAX_CRASHES = 3;

/** The wait after the given number of failed attempts. `chance`, from 0 to 1, places it within the `jitter`. */
export function redeliveryDelay(policy: RedeliveryModel, attempts: number, chance: number): number {
  const { delayMs, multiplier, maxDelayMs, jitter } = policy;
  const usual = delayMs === 0 ? 0 : Math.min(delayMs * multiplier ** Math.max(attempts - 1, 0), maxDelayMs);
  const [shortest, longest] = [usual * (1 - jitter), Math.min(usual * (1 + jitter), maxDelayMs)];
  return shortest + chance * (longest - shortest);
}

/** Twice the time after each timeout. */
export function timeoutAfter({ timeoutMs, maxTimeoutMs }: ListenerModel, timeouts: number): number {
  return backoff({ firstMs: timeoutMs, slowestMs: maxTimeoutMs }, timeouts);
}

/** Whether a timeout came after every doubling that was allowed. */
export function outOfTime(bean: ListenerModel, earlierTimeouts: number): boolean {
  return bean.maxTimeoutMs > bean.timeoutMs && timeoutAfter(bean, earlierTimeouts) === bean.maxTimeoutMs;
}

/** How many more tries may end in a crash. The first crash may have been another message's fault, so it is free. */
export function triesLeft({ maxDeliveries }: RedeliveryModel, crashCount: number): number {
  return Math.min(maxDeliveries, MAX_CRASHES) + 1 - crashCount;
}

/** The delay that the bean asked for, with a rising minimum so that repeated `defer(0)` calls cannot spin. */
export function deferralDelay(askedMs: number, deferrals: number): number {
  return Math.max(askedMs, Math.min(deferrals, 1000));
}
