import type { Log } from '../../../beans/log';
import { isQueue } from '../../../descriptors/predicates';
import { Alarm } from '../../util/alarm';
import type { Clock } from '../../util/clock';
import { CoalescingTask } from '../../util/coalescing-task';
import { messageOf } from '../../util/failures';
import type { InboundMessage } from '../delivery/inbound-message';
import type { Backlog } from './backlog';
import type { ConsumerState, Dispatcher } from './dispatcher';
import type { FormerSubscriptions } from './former-subscriptions';
import type { Intake } from './intake';

/** A broker may take back a message that stays unacknowledged for long, as it does while the database is down. */
const UPKEEPS_BEFORE_RESTING = 300;
/** Without the database a lease is not renewed, and the container that takes it over needs the messages held here. */
const UPKEEPS_BEFORE_YIELDING = 5;
/** A bean stops reading while its rate limit allows no start for this long, and reads again shortly before the next. */
const THROTTLED = { restsFromMs: 60_000, readsFromMs: 3000 };

export interface SupplyParts {
  destinations: string[];
  intake: Intake;
  formers: FormerSubscriptions;
  backlog: Backlog;
  dispatcher: Dispatcher;
  clock: Clock;
  log: Log;
  /** It consumes under a lease. */
  leased: boolean;
  state(): ConsumerState;
  /** It is this container's turn to consume. */
  entitled(): boolean;
}

/**
 * Decides which subscriptions a bean reads. One that will not run a message does not take it: another consumer could
 * run it, and brokers count how often a message is given back.
 */
export class Supply {
  private readonly adjusting = new CoalescingTask(() =>
    this.adjust().catch((error: unknown) => void this.parts.log.error(messageOf(error))),
  );
  private readonly throttleEnds: Alarm;
  private throttled = false;
  private ticksWithoutDatabase = 0;
  private started = false;

  constructor(private readonly parts: SupplyParts) {
    this.throttleEnds = new Alarm(parts.clock, () => void this.review());
  }

  get busy(): boolean {
    return this.adjusting.busy;
  }

  /** Rejects if the broker refuses a subscription. */
  async start(): Promise<void> {
    await this.adjustIntake();
    this.started = true;
    await this.review();
  }

  /** Called about once a second. */
  tick(): Promise<void> {
    this.ticksWithoutDatabase = this.parts.state() === 'waiting-for-database' ? this.ticksWithoutDatabase + 1 : 0;
    return this.review();
  }

  review(): Promise<void> {
    if (this.started) this.adjusting.request();
    return this.adjusting.finished();
  }

  stop(): void {
    this.throttleEnds.stop();
  }

  /** Whether the broker may drop this message, which the bean has taken and not started. */
  isAtRisk({ nearLimit, source }: InboundMessage): boolean {
    return nearLimit || (this.resting && !this.parts.intake.isKept(source));
  }

  private get resting(): boolean {
    const { state, leased } = this.parts;
    if (this.throttled || state() === 'paused') return true;
    const patience = leased ? UPKEEPS_BEFORE_YIELDING : UPKEEPS_BEFORE_RESTING;
    return state() === 'waiting-for-database' && this.ticksWithoutDatabase > patience;
  }

  private async adjust(): Promise<void> {
    const { intake, formers, state, backlog } = this.parts;
    const heldBack = formers.goFirst;
    await this.adjustIntake();
    if (state() !== 'stopped' && intake.established) await formers.adjust(this.parts.entitled() && !this.resting);
    if (heldBack && !formers.goFirst) await this.adjustIntake();
    // The broker has given these to others. Run after their records have been pruned, they would take effect twice.
    const isGivenBack = (source: string): boolean => !intake.reads(source) && !formers.reads(source);
    if (this.parts.destinations.some(isGivenBack))
      backlog.dropStarted(
        ({ stored, marked, deadLetter, source }) => !stored && !marked && !deadLetter && isGivenBack(source),
      );
  }

  private async adjustIntake(): Promise<void> {
    const { destinations, intake, formers, state, dispatcher, clock } = this.parts;
    if (state() === 'stopped') return;
    const { blockedForMs } = dispatcher;
    this.throttled = blockedForMs > (this.throttled ? THROTTLED.readsFromMs : THROTTLED.restsFromMs);
    if (this.throttled) this.throttleEnds.setBy(clock.now() + blockedForMs - THROTTLED.readsFromMs);
    const wanted = destinations.filter((destination) => {
      if (!this.parts.entitled()) return false;
      if (!intake.isKept(destination)) return true;
      if (formers.goFirst && !isQueue(destination)) return false;
      // What is running must be acknowledged first, or the broker would deliver it again.
      const finishing = dispatcher.inFlight > 0 && state() !== 'waiting-for-database';
      return !this.resting || (finishing && intake.reads(destination));
    });
    await intake.open(wanted);
  }
}
