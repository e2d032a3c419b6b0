import type { ListenerModel } from '../../../descriptors/model';
import type { InboundMessage } from '../delivery/inbound-message';
import type { Availability } from '../../store/availability';
import { Alarm } from '../../util/alarm';
import type { Clock } from '../../util/clock';
import { CoalescingTask } from '../../util/coalescing-task';
import type { Consumers } from '../../store/contract';
import type { Starts } from '../../store/records';
import { shortened } from '../delivery/starts';

export interface RateLimiterParts {
  limit: NonNullable<ListenerModel['rateLimit']>;
  consumers: Consumers;
  /** Whose starts are counted. */
  consumer: number;
  clock: Clock;
  availability: Availability;
  /** Whether the bean would start a delivery now. It asks again with `request` when it would. */
  wanted(): boolean;
  /** `refund` is for a delivery that ends without running the bean. */
  start(entries: InboundMessage[], refund: () => void): void;
}

/** A start is in the first record from its time on, since records are only ever moved later. */
function without(starts: Starts, refunds: Starts): Starts {
  const left = starts.map(([at, count]): Starts[number] => [at, count]);
  for (const [grantedAt, count] of refunds) {
    const record = left.find(([at, recorded]) => at >= grantedAt && recorded >= count);
    if (record) record[1] -= count;
  }
  return left.filter(([, count]) => count > 0);
}

/** `rateLimit`: keeps deliveries waiting, before they have a transaction, so that no period has more than `max` starts. */
export class RateLimiter {
  /** Deliveries that would have started by now. */
  readonly waiting: InboundMessage[][] = [];
  private readonly task = new CoalescingTask(() => this.admit());
  private readonly alarm: Alarm;
  /** As last seen. A container that takes starts back uses them itself, so if this leaves no room, there is none. */
  private known: { version: number; starts: Starts } | undefined;
  /** Starts that the next write takes back. Every container tries the same stored messages, and only one runs each. */
  private refunds: Starts = [];

  constructor(private readonly parts: RateLimiterParts) {
    this.alarm = new Alarm(parts.clock, () => this.request());
  }

  get busy(): boolean {
    return this.task.busy;
  }

  /** How long it is known that nothing can start. */
  get blockedForMs(): number {
    return this.alarm.at === Infinity ? 0 : this.alarm.at - this.parts.clock.now();
  }

  request(): void {
    if (this.waiting.length > 0) this.task.request();
  }

  stop(): Promise<void> {
    this.alarm.stop();
    return this.task.finished();
  }

  private async admit(): Promise<void> {
    const { limit, consumers, consumer, clock, availability, wanted, start } = this.parts;
    const { waiting } = this;
    try {
      while (waiting.length > 0 && wanted()) {
        const { version, starts } = (this.known ??= await consumers.readStarts(consumer));
        const now = clock.now();
        const isRecent = ([at]: Starts[number]): boolean => at + limit.perMs > now;
        this.refunds = this.refunds.filter(isRecent);
        const recent = without(starts.filter(isRecent), this.refunds);
        const room = recent.reduce((left, [, count]) => left - count, limit.max);
        let [deliveries, messages] = [0, 0];
        while (messages + (waiting[deliveries]?.length ?? Infinity) <= room) messages += waiting[deliveries++]!.length;
        if (deliveries === 0) return this.alarm.setBy(Math.min(...recent.map(([at]) => at)) + limit.perMs);

        this.known = undefined;
        // Taken out first, so that a write whose outcome is unknown cannot lead to a second refund.
        const refunds = this.refunds.splice(0);
        const next = await consumers.replaceStarts(consumer, version, shortened([...recent, [now, messages]]));
        if (next === undefined) {
          this.refunds.push(...refunds);
          continue;
        }
        // They start now, which is later than the record says by however long it took to write.
        this.known = { version: next, starts: shortened([...recent, [clock.now(), messages]]) };
        // The list may have changed meanwhile, if the broker has taken messages back.
        while (wanted() && (messages -= waiting[0]?.length ?? Infinity) >= 0) {
          const entries = waiting.shift()!;
          start(entries, () => this.refunds.push([now, entries.length]));
        }
      }
    } catch (error) {
      availability.report(error);
    }
  }
}
