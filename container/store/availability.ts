import type { Log } from '../../beans/log';
import type { Cancel, Clock } from '../util/clock';
import { messageOf } from '../util/failures';
import { backoff } from '../util/backoff';
import { failureKind, type FailureKind } from './errors';

const PROBE_WAITS = { firstMs: 50, slowestMs: 2000 };
const STEADY_MS = 5000;
const REPEAT_WARNING_MS = 10_000;
const MAX_REASONS = 20;
const TROUBLE_MARGIN_MS = 2000;

/** Knows whether the database is answering, and probes it until it does again. */
export class Availability {
  /** Why the database counts as down, while it does. */
  error: string | undefined;
  /** The reasons that have been logged in this outage. */
  private readonly reasons = new Set<string>();
  private lastTrouble: { reason: string; until: number } | undefined;
  private waiters: (() => void)[] = [];
  private probes = 0;
  private recoveredAt = -Infinity;
  private quietUntil = 0;
  private cancelProbe: Cancel | undefined;
  stopped = false;

  constructor(
    /** `probe` must succeed for the database to be back. `check` does what a delivery would, with no message. */
    private readonly tests: { probe(): Promise<unknown>; check(): Promise<unknown> },
    private readonly onRecovery: () => void,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  get up(): boolean {
    return this.error === undefined;
  }

  /** Why deliveries fail and wait, although the database takes the container's own statements. */
  get trouble(): string | undefined {
    return this.lastTrouble && performance.now() < this.lastTrouble.until ? this.lastTrouble.reason : undefined;
  }

  /** The server has failed a bean's work, which will be tried again after `delayMs`. */
  noteTrouble(reason: string, delayMs: number): void {
    if (this.up && !this.trouble)
      this.log.error(`The database is failing the beans' work, so messages wait: ${reason}`);
    const until = Math.max(this.lastTrouble?.until ?? 0, performance.now() + delayMs + TROUBLE_MARGIN_MS);
    this.lastTrouble = { reason, until };
  }

  /** One of the container's own statements failed. Unless the connection was lost, its caller simply tries again later. */
  report(error: unknown): void {
    const kind = failureKind(error);
    if (kind === 'outage') return this.markDown(error);
    const message = messageOf(error);
    if (kind === 'contention' || this.stopped || performance.now() < this.quietUntil) return;
    this.quietUntil = performance.now() + REPEAT_WARNING_MS;
    this.log.error(`The database refused a statement of the container's, which will be tried again: ${message}`);
  }

  /**
   * Finds out whether a failure is specific to one message or would hit them all. In the second case it starts an
   * outage.
   */
  async diagnose(error: unknown): Promise<FailureKind> {
    const kind = this.up ? failureKind(error) : 'outage';
    const general =
      kind === 'permanent' &&
      (await this.tests.check().then(
        () => false,
        () => true,
      ));
    if (kind !== 'outage' && !general) return kind;
    this.markDown(error);
    return 'outage';
  }

  /** Delivery waits until the probe succeeds. */
  markDown(error: unknown): void {
    if (!this.up || this.stopped) return;
    this.error = messageOf(error);
    this.reasons.clear();
    this.reasons.add(this.error);
    this.log.error(`The database is unavailable, so delivery waits: ${this.error}`);
    // A database that passes the probe and fails the work must not be retried at full speed.
    if (performance.now() - this.recoveredAt > STEADY_MS) this.probes = 0;
    this.probeLater();
  }

  /** Resolves when the database is back, or the container is stopping. */
  whenUp(): Promise<void> {
    return this.up || this.stopped ? Promise.resolve() : new Promise((resolve) => this.waiters.push(resolve));
  }

  stop(): void {
    this.stopped = true;
    this.cancelProbe?.();
    this.wake();
  }

  private probeLater(): void {
    if (this.stopped) return;
    this.cancelProbe = this.clock.upkeep(backoff(PROBE_WAITS, this.probes++), () => {
      this.tests
        .check()
        .then(() => this.tests.probe())
        .then(
          () => this.recover(),
          (error: unknown) => this.stayDown(messageOf(error)),
        );
    });
  }

  private stayDown(reason: string): void {
    if (this.stopped) return;
    this.error = reason;
    if (!this.reasons.has(reason) && this.reasons.size < MAX_REASONS) {
      this.reasons.add(reason);
      this.log.warn(`The database is still unavailable, for another reason: ${reason}`);
    }
    this.probeLater();
  }

  private recover(): void {
    if (this.stopped) return;
    this.error = undefined;
    this.recoveredAt = performance.now();
    this.log.info('The database is back');
    this.wake();
    this.onRecovery();
  }

  private wake(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}
