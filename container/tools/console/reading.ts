import type { Container } from '../../app/container';

const FRESH_MS = 1000;
const PATIENCE_MS = 1000;
/** A slow query is repeated less often, so that watching takes at most a tenth of one connection's time. */
const REST_PER_QUERY_MS = 10;

/** Something read from a module's database. However often it is asked for, one query runs at a time, and none is waited for long. */
export class Reading<T> {
  private last: { value: T; at: number } | undefined;
  private staleAt = 0;
  private changes = 0;
  private tookMs = 0;
  private running: Promise<void> | undefined;

  constructor(private readonly read: (container: Container) => Promise<T>) {}

  /** The latest value that could be had, which during an outage is an old one. Never rejects. */
  async get(container: Container): Promise<{ value: T; ageMs: number } | undefined> {
    const reachable = !container.stopped && container.services.availability.up;
    if (reachable && performance.now() >= this.staleAt) await (this.running ??= this.refresh(container));
    return this.last && { value: this.last.value, ageMs: performance.now() - this.last.at };
  }

  /** An operator has changed something, and expects to see it. */
  expire(): void {
    this.staleAt = 0;
    this.changes++;
  }

  private refresh(container: Container): Promise<void> {
    const [at, changes] = [performance.now(), this.changes];
    return new Promise((resolve) => {
      const patience = setTimeout(resolve, PATIENCE_MS).unref();
      void this.read(container)
        .then(
          (value) => {
            this.last = { value, at };
            // One slow answer may be a stall that has passed. Two are the query's own cost.
            const tookBeforeMs = this.tookMs;
            this.tookMs = performance.now() - at;
            return Math.min(tookBeforeMs, this.tookMs) * REST_PER_QUERY_MS;
          },
          // The container reports an outage itself, and the value's age shows it here.
          () => 0,
        )
        .then((restMs) => {
          if (changes === this.changes) this.staleAt = performance.now() + Math.min(Math.max(restMs, FRESH_MS), 60_000);
          this.running = undefined;
          clearTimeout(patience);
          resolve();
        });
    });
  }
}
