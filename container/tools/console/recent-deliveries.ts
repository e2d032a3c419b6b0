import type { Message } from '../../../beans/message';
import { STAND_IN_HEADER } from '../../../beans/stand-in';
import type { DeliveryEvent } from '../../engine/delivery/machine';
import type { DeliveryView, Observer } from '../../engine/delivery/observer';
import { ID_HEADER } from '../../transport/headers';
import { detailOf } from '../../util/failures';
import type { BeanCall, DeliveryRecord, DeliverySummary } from './contract';
import { clip, clipError, clipId, excerptOf } from './excerpt';
import { explain } from './explanation';
import { labelOf, transitionTaken } from './statechart';

/** For each of the two lists: the deliveries that went wrong, and the others. */
export const RECENT_LIMITS = { count: 200, bytes: 2 * 1024 * 1024 };
/** How many deliveries the page is given at once, and how many of a delivery's calls. */
const LISTED = { deliveries: 100, calls: 50 };
/** How many of the messages that were sent from the page are followed. */
const FOLLOWED = 50;

interface Stored {
  outcome: string | undefined;
  json: Buffer;
}

/** Records are kept as bytes, which can be counted, and hold on to no part of a larger string. */
class Shelf {
  readonly records = new Map<number, Stored>();
  private bytes = 0;

  add(record: DeliveryRecord): void {
    const json = Buffer.from(JSON.stringify(record));
    this.records.set(record.number, { outcome: record.outcome, json });
    this.bytes += json.length;
    for (const [number, oldest] of this.records) {
      if (this.records.size <= RECENT_LIMITS.count && this.bytes <= RECENT_LIMITS.bytes) break;
      this.records.delete(number);
      this.bytes -= oldest.json.length;
    }
  }
}

interface Entering {
  at: number;
  cause: DeliveryEvent | undefined;
}

function briefly({ transactions, error, ...call }: BeanCall): BeanCall {
  return {
    ...call,
    method: clip(call.method),
    transactions: transactions.map((step) => ({ ...step, reason: step.reason && clipError(step.reason, 300) })),
    error: error && clipError(error, 300),
  };
}

/** The latest deliveries of the process. Those that went wrong are kept apart, so that a flood of others spares them. */
export class RecentDeliveries {
  private readonly smooth = new Shelf();
  private readonly troubled = new Shelf();
  private readonly following = new Map<number, { id: string; destination: string; latest?: DeliveryRecord }>();
  private tickets = 0;
  /** The number of the latest. */
  count = 0;

  observer(module: string): Observer {
    const underWay = new WeakMap<DeliveryView, Entering[]>();
    return {
      wantsCalls: true,
      entered(delivery, _state, cause) {
        if (!underWay.has(delivery)) underWay.set(delivery, []);
        underWay.get(delivery)!.push({ at: performance.now(), cause });
      },
      finished: (delivery) => {
        const record = this.record(module, delivery, underWay.get(delivery)!);
        (record.reason === undefined && record.caveat === undefined ? this.smooth : this.troubled).add(record);
        for (const sent of this.following.values()) {
          const isSent = ({ headers, destination }: Message): boolean =>
            headers[ID_HEADER] === sent.id && destination === sent.destination;
          if (delivery.messages.some(isSent)) sent.latest = record;
        }
      },
    };
  }

  /** From now on, keeps the latest delivery of a message, whatever else is delivered. Returns a ticket for `followed`. */
  follow(id: string, destination: string): number {
    this.following.set(++this.tickets, { id, destination });
    this.following.delete(this.tickets - FOLLOWED);
    return this.tickets;
  }

  followed(ticket: number): DeliveryRecord | undefined {
    return this.following.get(ticket)?.latest;
  }

  find(number: number): DeliveryRecord | undefined {
    const stored = this.smooth.records.get(number) ?? this.troubled.records.get(number);
    return stored && (JSON.parse(stored.json.toString()) as DeliveryRecord);
  }

  /** As a JSON array, newest first: the latest records that are newer than `after`. */
  latest(after: number, outcome?: string): string {
    const found = [...this.smooth.records, ...this.troubled.records]
      .filter(([number, stored]) => number > after && (outcome === undefined || stored.outcome === outcome))
      .sort(([a], [b]) => b - a)
      .slice(0, LISTED.deliveries);
    return `[${found.map(([, { json }]) => json.toString()).join(',')}]`;
  }

  /** Newest first. */
  list(): DeliverySummary[] {
    return [...this.smooth.records.keys(), ...this.troubled.records.keys()]
      .sort((a, b) => b - a)
      .map((number) => {
        const { module, bean, messageId, deliveryCount, batch, outcome, finishedAt, durationMs } = this.find(number)!;
        return { number, module, bean, messageId, deliveryCount, batch, outcome, finishedAt, durationMs };
      });
  }

  private record(module: string, delivery: DeliveryView, entered: Entering[]): DeliveryRecord {
    const { bean, messages, states, outcome, reason, error, ending, dueAt, startedAt } = delivery;
    const { calls = [], count = 0 } = (delivery.beanRan && delivery.callLog) || {};
    const message = messages[0]!;
    const now = performance.now();
    const taken = entered.map(({ cause }, index) => cause && transitionTaken(states[index - 1]!, cause));
    return {
      number: ++this.count,
      module,
      bean,
      messageId: clipId(message.id),
      deliveryCount: message.deliveryCount,
      batch: messages.length,
      outcome,
      finishedAt: Date.now(),
      durationMs: now - startedAt,
      destination: clip(message.destination),
      method: delivery.method,
      steps: states.map((state, index) => ({
        state,
        via: taken[index] ? labelOf(taken[index]) : '',
        ms: (entered[index + 1]?.at ?? now) - entered[index]!.at,
      })),
      calls: calls.slice(0, LISTED.calls).map(briefly),
      moreCalls: Math.max(count - LISTED.calls, 0),
      ...explain(delivery),
      reason: reason && clipError(reason, 1000),
      error: error === undefined ? undefined : clipError(detailOf(error)),
      // Under `pauseAfter` the probes decide, whatever time was stored.
      dueAt: (ending !== 'excused' && dueAt) || undefined,
      ...excerptOf(message.headers, STAND_IN_HEADER in message.headers ? Buffer.alloc(0) : message.bytes()),
    };
  }
}
