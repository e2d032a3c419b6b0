import { backoff } from '../../util/backoff';

/** Jittered, so that containers do not all return to a broker in the same instant. */
export function backoffMs(failures: number): number {
  return backoff({ firstMs: 100, slowestMs: 3000 }, failures) * (1 + Math.random() / 3);
}
