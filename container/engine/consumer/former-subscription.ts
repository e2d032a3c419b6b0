import type { SourceRecord } from '../../store/records';
import type { Inbound, Subscription, Transport } from '../../transport/contract';
import { subscriptionOf } from '../catalog/subscription-name';

/** STOMP cannot ask how much a subscription holds. It has no backlog if none has shown for this long. */
const CALM_MS = 2000;
/** What a selector skips never fills the window, but a backlog of it comes half a window in this time. */
const BURST_MS = 50;

/** A durable subscription that a bean had under an earlier descriptor, while it is read for what it still holds. */
export class FormerSubscription {
  /** A running container has it as its own, so it must stay. */
  inUse = true;
  /** The sources that it stands for. None are left once another container has emptied it. */
  sources: SourceRecord[] = [];
  /** It has been seen without a backlog, so nothing in it is older than what the bean's new subscription has. */
  caughtUp = false;
  private opening: Promise<Subscription> | undefined;
  private subscription: Subscription | undefined;
  /** When each message came that is not yet acknowledged. */
  private readonly unsettled = new Set<{ at: number }>();
  private backlogSeenAt = 0;

  constructor(
    readonly source: SourceRecord,
    private readonly transport: Transport,
    private readonly onInterrupted: () => void,
  ) {}

  get isOpen(): boolean {
    return this.opening !== undefined;
  }

  get isActive(): boolean {
    return this.subscription?.state === 'active';
  }

  /** Whether it has shown no backlog for a while, and whatever came until then is acknowledged. */
  get calm(): boolean {
    if (!this.isActive) this.backlogSeenAt = performance.now();
    const calmAt = this.backlogSeenAt + CALM_MS;
    return performance.now() > calmAt && [...this.unsettled].every(({ at }) => at > calmAt);
  }

  /** What is sent after `since` is in the new subscription too, so a busy topic does not keep this one alive. */
  async open(prefetch: number, since: number, onMessage: (message: Inbound) => void): Promise<void> {
    let burst = { at: 0, size: 0 };
    const opening = this.transport.subscribe({
      ...subscriptionOf(this.source),
      prefetch,
      onMessage: (message) => {
        const held = { at: performance.now() };
        // A backlog fills the window, which also shows it where messages have no timestamp, or a wrong one.
        const full = this.unsettled.add(held).size * 2 > prefetch;
        if (full || Number(message.headers.timestamp) <= since) this.backlogSeenAt = held.at;
        const { receipt } = message;
        const acknowledge = (): void => {
          this.unsettled.delete(held);
          receipt.acknowledge();
        };
        onMessage({ ...message, receipt: { ...receipt, acknowledge } });
      },
      onSkipped: ({ timestamp }) => {
        const now = performance.now();
        if (now - burst.at > BURST_MS) burst = { at: now, size: 0 };
        if (timestamp ? Number(timestamp) <= since : ++burst.size * 2 > prefetch) this.backlogSeenAt = now;
      },
      onInterrupted: () => this.forgetMessages(),
    });
    this.opening = opening;
    try {
      const subscription = await opening;
      if (this.opening === opening) this.subscription = subscription;
    } catch (error) {
      this.opening = undefined;
      throw error;
    }
    this.backlogSeenAt = performance.now();
  }

  async close(): Promise<void> {
    const { opening } = this;
    if (!opening) return;
    this.opening = this.subscription = undefined;
    await (await opening.catch(() => undefined))?.close();
    this.forgetMessages();
  }

  private forgetMessages(): void {
    this.unsettled.clear();
    this.backlogSeenAt = performance.now();
    this.onInterrupted();
  }
}
