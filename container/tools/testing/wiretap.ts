import type { BrokerStats } from '../../transport/embedded';
import type { Receipt, Transport } from '../../transport/contract';

/**
 * Whether nothing is on its way. A message in transit and an acknowledgement in transit each leave the broker's count
 * above the containers', so neither can hide the other.
 */
export function isInStep({ idle, queues }: BrokerStats, wiretaps: Wiretap[]): boolean {
  const total = (holders: { unacknowledged: number }[]): number =>
    holders.reduce((sum, { unacknowledged }) => sum + unacknowledged, 0);
  const subscribed = Object.entries(queues).filter(([name]) => !name.startsWith('/temp-queue/'));
  return idle && total(subscribed.map(([, queue]) => queue)) === total(wiretaps);
}

/** Counts the messages that a container holds unacknowledged, and can lose an acknowledgement on its way. */
export class Wiretap {
  /** While set, it is called in place of acknowledging. */
  intercept: (() => void) | undefined;
  private readonly held = new Set<Set<Receipt>>();

  constructor(transport: Transport) {
    const subscribe = transport.subscribe.bind(transport);
    transport.subscribe = async (request) => {
      const receipts = new Set<Receipt>();
      this.held.add(receipts);
      const subscription = await subscribe({
        ...request,
        onMessage: (message) => request.onMessage({ ...message, receipt: this.tap(message.receipt, receipts) }),
        onInterrupted: () => {
          receipts.clear();
          request.onInterrupted();
        },
      });
      const close = subscription.close.bind(subscription);
      subscription.close = () => {
        this.held.delete(receipts);
        return close();
      };
      return subscription;
    };
  }

  get unacknowledged(): number {
    return [...this.held].reduce((sum, { size }) => sum + size, 0);
  }

  private tap(receipt: Receipt, receipts: Set<Receipt>): Receipt {
    receipts.add(receipt);
    return {
      unload: () => receipt.unload?.(),
      acknowledge: () => {
        if (this.intercept) return this.intercept();
        receipts.delete(receipt);
        receipt.acknowledge();
      },
    };
  }
}
