import type { ListenerModel } from '../../../descriptors/model';
import type { Inbox, RateKeys, Runner } from '../../store/contract';
import type { Starts } from '../../store/records';
import type { Clock } from '../../util/clock';
import type { InboundMessage } from './inbound-message';
import { shortened } from './starts';

export interface Admission {
  result: 'start' | 'wait' | 'duplicate';
  /** When the first message of the key's line is due, if this has changed that. */
  dueAt?: number | undefined;
}

/** A delivery's place among those of its key that are under way in this container. */
export interface Place {
  reached: Promise<void> | undefined;
  giveUp(): void;
}

export interface ThrottleParts {
  limit: ListenerModel['rateLimit'];
  /** The consumer whose starts are counted, and the one whose messages wait. */
  of: { limited: number; consumer: number };
  rateKeys: RateKeys;
  inbox: Inbox;
  clock: Clock;
}

/**
 * `rateLimit.key`. A message that cannot start is stored in its key's line, so that it takes no place from another key.
 * Each message that leaves a line gives the next its time.
 */
export class Throttle {
  private readonly lastInLine = new Map<string, Promise<void>>();

  constructor(private readonly parts: ThrottleParts) {}

  /** Deliveries that run side by side must still ask in the order that they came. */
  lineUp(rateKey: string): Place {
    const reached = this.lastInLine.get(rateKey);
    let giveUp!: () => void;
    const passed = Promise.all([reached, new Promise<void>((resolve) => (giveUp = resolve))]).then(() => {
      if (this.lastInLine.get(rateKey) === passed) this.lastInLine.delete(rateKey);
    });
    this.lastInLine.set(rateKey, passed);
    return { reached, giveUp };
  }

  /** Counts the entry's start, or stores it. The caller commits. */
  async admit(entry: InboundMessage, runner: Runner): Promise<Admission> {
    const { limit, of, rateKeys, inbox, clock } = this.parts;
    const { max, perMs } = limit!;
    const rateKey = entry.rateKey!;
    const line = await rateKeys.lock(runner, of, rateKey);
    const now = clock.now();
    const recent = line.starts.filter(([at]) => at + perMs > now);
    const roomAt = (starts: Starts): number =>
      starts.reduce((sum, [, count]) => sum + count, 0) < max ? now : Math.ceil(starts[0]![0] + perMs);
    const [first, second] = line.waiting;
    const leads = first?.key === entry.key;
    // A retry is older than the line, and goes before it.
    const inTurn = !first || leads || entry.counts.receivedAt < first.receivedAt;

    if (inTurn && roomAt(recent) === now) {
      const starts = shortened([...recent, [now, 1]]);
      const dueAt = roomAt(starts);
      await runner.run([
        ...rateKeys.setStarts(of.limited, rateKey, starts, now + perMs),
        ...(leads ? rateKeys.leave(entry.key, second?.key, dueAt) : []),
      ]);
      return { result: 'start', dueAt: leads && second ? dueAt : undefined };
    }
    const dueAt = inTurn ? roomAt(recent) : undefined;
    const verdict = { state: 'waiting', dueAt: dueAt ?? null, counts: entry.counts, waitsUnder: rateKey } as const;
    const [stored] = await inbox.put(runner, [{ record: entry, verdict }], now);
    return stored ? { result: 'wait', dueAt } : { result: 'duplicate' };
  }

  /** For an entry that leaves its line without starting from it, as when the descriptor has changed. */
  async withdraw({ key, waitsUnder }: InboundMessage, runner: Runner): Promise<void> {
    if (!waitsUnder) return;
    const { of, rateKeys, clock } = this.parts;
    const { waiting } = await rateKeys.lock(runner, of, waitsUnder);
    await runner.run(rateKeys.leave(key, waiting.find((other) => other.key !== key)?.key, clock.now()));
  }
}
