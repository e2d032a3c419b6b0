import type { Store } from '../../store/contract';
import type { Presence } from '../cluster/presence';

/**
 * A listener with no transaction cannot claim a message, so it marks it first, to keep a copy in another container from
 * running too. The only container of a module can spare that write. It does so under a lease, which a newcomer waits for.
 */
export class Solo {
  private state: 'joining' | 'alone' | 'together' = 'joining';
  private readonly lease: string;

  constructor(
    consumer: number,
    private readonly store: Store,
    private readonly presence: Presence,
  ) {
    this.lease = `solo ${consumer}`;
  }

  /** Another container may still be running messages that it has not marked. */
  get mustWait(): boolean {
    return this.state === 'joining';
  }

  get alone(): boolean {
    return this.state === 'alone' && this.presence.peers === 0 && this.presence.leases.holds(this.lease);
  }

  /** Called about once a second. `runsUnmarked` is whether a delivery that began alone is still under way. */
  async tend(runsUnmarked: () => boolean): Promise<void> {
    const { leases, peers, id } = this.presence;
    if (this.alone || (this.state === 'together' && peers > 0 && !leases.holds(this.lease))) return;
    if (this.state === 'alone') this.state = 'together';
    if (runsUnmarked() || !(await leases.acquire(this.lease))) return;
    // Read under the lease, so that a container which is not seen here finds the lease taken.
    const running = await this.store.containers.running();
    const alone = peers === 0 && !running.some((each) => each.module === this.store.module && each.id !== id);
    this.state = alone ? 'alone' : 'together';
    if (!alone) await leases.release(this.lease);
  }
}
