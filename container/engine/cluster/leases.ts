import type { Containers } from '../../store/contract';
import type { FailureDetector, Peer } from './failure-detector';

/** The jobs that only one container of a module may do at a time, as this container knows them. */
export class Leases {
  private readonly held = new Set<string>();
  /** By lease, the living peer that had it at the last beat. */
  private taken = new Map<string, string>();
  /** The leases whose last holder fell silent, and may only be stalled: who that was, and when it was last heard. */
  private readonly lapsed = new Map<string, { holder: string; heardAt: number }>();

  constructor(
    private readonly containers: Containers,
    private readonly id: string,
  ) {}

  holds(lease: string): boolean {
    return this.held.has(lease);
  }

  /** As of the last beat, so that waiting for a lease costs no query. */
  peerHolds(lease: string): boolean {
    return this.taken.has(lease);
  }

  /** Whether the lease's last holder fell silent less than `ms` ago, and has not been back to let go of its work. */
  lapsedWithin(lease: string, ms: number): boolean {
    return performance.now() - (this.lapsed.get(lease)?.heardAt ?? -Infinity) < ms;
  }

  async acquire(lease: string): Promise<boolean> {
    if (this.held.has(lease)) return true;
    const taken = await this.containers.acquire(lease, this.id);
    if (taken) this.held.add(lease);
    return taken;
  }

  async release(lease: string): Promise<void> {
    await this.containers.release(lease, this.id);
    this.held.delete(lease);
  }

  /** Does the work under a lease, unless another container holds it. Resolves with whether it did. */
  async tryWith(lease: string, work: () => Promise<void>): Promise<boolean> {
    if (!(await this.acquire(lease))) return false;
    try {
      await work();
      return true;
    } finally {
      await this.release(lease);
    }
  }

  /** Takes in what a heartbeat has read. */
  follow(holders: Map<string, string>, living: Map<string, Peer>, detector: FailureDetector): void {
    for (const lease of this.held) if (holders.get(lease) !== this.id) this.held.delete(lease);
    for (const [lease, holder] of this.taken) {
      const heardAt = living.has(holder) ? undefined : detector.silentSince(holder);
      if (heardAt !== undefined) this.lapsed.set(lease, { holder, heardAt });
    }
    // A stalled holder learns of the lost lease at its first beat, and has returned its messages by the second.
    for (const [lease, { holder }] of this.lapsed) if ((living.get(holder)?.beats ?? 0) >= 2) this.lapsed.delete(lease);
    this.taken = new Map([...holders].filter(([, holder]) => living.has(holder)));
  }
}
