const KEPT_SECONDS = 60;

/** One bean's messages: how many met each outcome, and how many finished in each second of the last minute. */
export class Rates {
  readonly outcomes: Record<string, number> = {};
  /** Those that were acknowledged although the bean failed. */
  failures = 0;
  private readonly seconds = new Map<number, number>();

  add(outcome: string, count: number, now: number): void {
    const second = Math.floor(now / 1000);
    this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + count;
    this.seconds.set(second, (this.seconds.get(second) ?? 0) + count);
    if (this.seconds.size > KEPT_SECONDS) this.seconds.delete(this.seconds.keys().next().value!);
  }

  /** Oldest first. The last is the second still running. */
  perSecond(now: number): number[] {
    const first = Math.floor(now / 1000) - KEPT_SECONDS + 1;
    return Array.from({ length: KEPT_SECONDS }, (_, index) => this.seconds.get(first + index) ?? 0);
  }
}
