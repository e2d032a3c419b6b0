const FIRST_MS = 100;
const MAX_MS = 3000;

/** Jittered, so that containers do not all return to a broker in the same instant. */
export function backoffMs(failures: number): number {
  return Math.min(FIRST_MS * 2 ** failures, MAX_MS) * (1 + Math.random() / 3);
}
