/** The first wait and the longest. */
export interface Backoff {
  firstMs: number;
  slowestMs: number;
}

/** A wait that doubles with each failure. */
export function backoff({ firstMs, slowestMs }: Backoff, failures: number): number {
  return Math.min(firstMs * 2 ** failures, slowestMs);
}
