import Denque from 'denque';
import type { InboundMessage } from '../delivery/inbound-message';

const STORED = '';

/**
 * The messages that one bean has received and not started, taken from their sources round-robin. Messages with the same
 * `turn` (see `InboundMessage`) are given out one at a time.
 */
export class Backlog {
  /** Deliveries that were split or suspended. They keep their turns and go first; the last of these is next. */
  private readonly resumed: InboundMessage[][] = [];
  /** Entries whose predecessor with the same `turn` has finished. */
  private readonly promoted = new Denque<InboundMessage>();
  private readonly sources: Denque<InboundMessage>[] = [];
  private readonly bySource = new Map<string, Denque<InboundMessage>>();
  /** For each turn that is taken, the entries that wait for it. */
  private readonly turns = new Map<string, Denque<InboundMessage> | undefined>();
  private nextSource = 0;

  /** What could start now, with a resumed delivery counted as one. */
  get size(): number {
    return this.sources.reduce((sum, { length }) => sum + length, this.resumed.length + this.promoted.length);
  }

  /** Every message here, those that wait for their turn included. */
  get buffered(): number {
    const queues = [...this.sources, this.promoted, ...this.turns.values()];
    return queues.reduce((sum, queue) => sum + (queue?.length ?? 0), this.resumed.flat().length);
  }

  get storedCount(): number {
    return this.bySource.get(STORED)?.length ?? 0;
  }

  /** Something here has waited once already, and should not also wait for a batch to fill. */
  get urgent(): boolean {
    return this.resumed.length + this.promoted.length + this.storedCount > 0;
  }

  add(entry: InboundMessage): void {
    const name = entry.stored ? STORED : entry.source;
    let source = this.bySource.get(name);
    if (!source) {
      this.bySource.set(name, (source = new Denque()));
      this.sources.push(source);
    }
    source.push(entry);
  }

  /**
   * Takes up to `limit` entries, no two with the same `turn`, and stops once their stored bodies reach `bytes`. A
   * `suspect` entry is taken alone.
   */
  take(limit: number, bytes: number, freshFirst: boolean): InboundMessage[] {
    const taken = this.resumed.pop() ?? [];
    if (taken.length > 0) return taken;
    while (taken.length < limit && bytes > 0) {
      const source = this.promoted.length > 0 ? this.promoted : this.pickSource(freshFirst);
      const entry = source?.peekFront();
      if (!source || !entry || (entry.suspect && taken.length > 0)) break;
      source.shift();
      if (source !== this.promoted && !this.takeTurn(entry)) continue;
      taken.push(entry);
      bytes -= entry.storedBytes;
      if (entry.suspect) break;
    }
    return taken;
  }

  /** Takes the entry that `take` would give next if it `isPlain`, and if more than `spare` others wait behind it. */
  takeEarly(spare: number): InboundMessage | undefined {
    if (this.urgent || this.size <= spare + 1) return undefined;
    const { nextSource } = this;
    const source = this.pickSource(false)!;
    const entry = source.peekFront()!;
    if (entry.isPlain && !this.turns.has(entry.turn) && this.takeTurn(entry)) return source.shift();
    this.nextSource = nextSource;
    return undefined;
  }

  /** Takes an entry that `suits`, if it is the next of its source and nothing before it has its `turn`. */
  takeIf(suits: (entry: InboundMessage) => boolean): InboundMessage | undefined {
    if (this.promoted.length > 0 && suits(this.promoted.peekFront()!)) return this.promoted.shift();
    for (const source of this.sources) {
      const entry = source.peekFront();
      if (entry && suits(entry) && !this.turns.has(entry.turn) && this.takeTurn(entry)) return source.shift();
    }
    return undefined;
  }

  resume(deliveries: InboundMessage[][]): void {
    this.resumed.push(...deliveries.toReversed());
  }

  passTurn({ turn }: Pick<InboundMessage, 'turn'>): void {
    const next = this.turns.get(turn)?.shift();
    if (next) this.promoted.push(next);
    else this.turns.delete(turn);
  }

  /** Forgets what the broker is going to deliver again. */
  drop(source: string): void {
    const queue = this.bySource.get(source);
    while (queue?.shift());
    for (const waiting of this.turns.values()) {
      for (let left = waiting?.length ?? 0; left > 0; left--) {
        const entry = waiting!.shift()!;
        if (entry.stored || entry.source !== source) waiting!.push(entry);
      }
    }
  }

  /** Forgets the resumed and promoted entries that are `unwanted`, and passes their turns on. */
  dropStarted(unwanted: (entry: InboundMessage) => boolean): void {
    const dropped = [...this.resumed.flat(), ...this.promoted.toArray()].filter(unwanted);
    if (dropped.length === 0) return;
    const kept = (entries: InboundMessage[]): InboundMessage[] => entries.filter((entry) => !unwanted(entry));
    const resumed = this.resumed.splice(0).map(kept);
    this.resumed.push(...resumed.filter(({ length }) => length > 0));
    const promoted = kept(this.promoted.toArray());
    this.promoted.clear();
    for (const entry of promoted) this.promoted.push(entry);
    for (const entry of dropped) this.passTurn(entry);
  }

  private takeTurn(entry: InboundMessage): boolean {
    const free = !this.turns.has(entry.turn);
    const waiting = free ? undefined : (this.turns.get(entry.turn) ?? new Denque<InboundMessage>());
    waiting?.push(entry);
    this.turns.set(entry.turn, waiting);
    return free;
  }

  private pickSource(freshFirst: boolean): Denque<InboundMessage> | undefined {
    const stored = this.bySource.get(STORED);
    for (let tried = 0; tried < this.sources.length; tried++) {
      const source = this.sources[(this.nextSource = (this.nextSource + 1) % this.sources.length)]!;
      if (source.length > 0 && !(freshFirst && source === stored)) return source;
    }
    return stored;
  }
}
