import { MdbError } from '../../../beans/errors';
import { describe } from './connection';
import type { Link } from './link';

/** How long a queue that was seen to exist is believed to. Each check costs a connection and a line in the broker's log. */
export const QUEUE_TRUST_MS = 30_000;

/** Finds out that a queue is missing, on a broker that would give a receipt for a message to it and drop the message. */
export class QueueCheck {
  /** Oldest first. */
  private readonly seenAt = new Map<string, number>();

  constructor(private readonly link: Link) {
    link.onRecovery(() => this.seenAt.clear());
  }

  async assertExists(destination: string): Promise<void> {
    const { profile, options } = this.link;
    const probe = profile.queueProbe?.(destination);
    if (!probe) return;
    const now = options.clock.now();
    for (const [known, at] of this.seenAt) {
      if (now - at < QUEUE_TRUST_MS) break;
      this.seenAt.delete(known);
    }
    if (this.seenAt.has(destination)) return;

    const connection = await this.link.open();
    try {
      await connection.confirm([{ command: 'SUBSCRIBE', headers: probe.headers }]);
      await connection.roundTrip();
    } catch (error) {
      if (connection.ended?.how !== 'refused') throw error;
      const reason = describe(error);
      if (probe.missing.test(reason)) {
        const message = `The broker would drop a message for ${destination} (${reason}). ${profile.remedyFor?.(reason)}`;
        throw new MdbError('MDB_SEND_REFUSED', message);
      }
    } finally {
      await connection.close();
    }
    this.seenAt.set(destination, now);
  }
}
