import { randomUUID } from 'node:crypto';
import type { Log } from '../../../beans/log';
import type { Store } from '../../store/contract';
import type { LostCommits } from '../../store/records';
import type { Clock } from '../../util/clock';
import { Catalog } from '../catalog/catalog';
import type { DeliveryView, Observer } from '../delivery/observer';

/** A pulse that is older may have been deleted, so its absence proves nothing. */
export const PULSES_KEPT_MS = 30 * 86_400_000;
/** Every failover takes longer, so the last commit before one is always a witness. */
const WITNESS_EVERY_MS = 50;
const MAX_WITNESSES = 100;

export interface ContinuityParts {
  store: Store;
  /** What this container was deployed with. */
  catalog: Catalog;
  retentionMs: number;
  clock: Clock;
  log: Log;
}

export function describeLoss({ from, to }: LostCommits): string {
  return (
    `The database has gone back in time, and has lost commits made between ${from.toISOString()} and ` +
    `${to.toISOString()}. Their messages will not come again, and their sends may have left`
  );
}

/**
 * Notices when the database has lost commits that it had confirmed, as after a restore or a failover to a standby that
 * lagged. A count that this container raises every second shows a long loss. For one within the last second, it looks
 * for some of the messages that it has finished since, its witnesses.
 */
export class Continuity implements Observer {
  /** What any container of the module has found, until an operator has acknowledged it. */
  lost: LostCommits | undefined;
  private confirmed: { count: number; at: number } | undefined;
  private witnesses: { key: string; at: number }[] = [];
  private latestWitnessFrom = 0;
  private readonly id = randomUUID();
  private unstored: LostCommits | undefined;
  private doubtsIds = false;
  private readonly startedAt: number;

  constructor(private readonly parts: ContinuityParts) {
    this.startedAt = parts.clock.now();
  }

  finished({ key, outcome, ending }: DeliveryView): void {
    // A dead letter is no witness, since it can be purged.
    if (outcome !== 'committed' && (outcome !== 'acknowledged' || ending === 'copyKept')) return;
    const { witnesses } = this;
    const at = this.parts.clock.now();
    if (at - this.latestWitnessFrom < WITNESS_EVERY_MS) witnesses.pop();
    else this.latestWitnessFrom = at;
    if (witnesses.length < MAX_WITNESSES) witnesses.push({ key, at });
  }

  /** Rejects for as long as this container must not use the database. */
  async check(): Promise<void> {
    const { store, clock, log } = this.parts;
    const since = this.confirmed && (await this.findLoss(this.confirmed));
    if (since !== undefined) {
      this.lost = this.unstored = { from: new Date(since), to: new Date(clock.now()) };
      log.error(`${describeLoss(this.lost)}. When you have dealt with that, run \`mdb lost-commits --acknowledge\``);
      this.confirmed = undefined;
      this.doubtsIds = true;
      store.outbox.distrustIds();
    }
    if (this.unstored) await store.pulses.noteLost(this.unstored);
    this.unstored = undefined;
    if (!this.confirmed) await this.start();
    if (this.doubtsIds) await this.checkIds();
    this.doubtsIds = false;
  }

  private async start(): Promise<void> {
    const { store, clock } = this.parts;
    const at = clock.now();
    await store.pulses.start(this.id);
    this.confirmed = { count: 0, at };
    this.witnesses = [];
    this.lost = await store.pulses.lost();
  }

  /** Resolves with the last time that the database is known to remember, if it has forgotten something since. */
  private async findLoss(confirmed: { count: number; at: number }): Promise<number | undefined> {
    const { store, clock, retentionMs } = this.parts;
    const now = clock.now();
    // An older one may have been pruned.
    const keys = new Set(this.witnesses.filter(({ at }) => now - at < retentionMs / 2).map(({ key }) => key));
    const asked = this.witnesses.length;
    this.latestWitnessFrom = 0;
    const { count, lastAt, keysMissing, lost } = await store.pulses.next(this.id, confirmed.count, [...keys]);
    this.witnesses.splice(0, asked);
    this.lost = lost;
    if (count !== undefined) {
      this.confirmed = { count, at: now };
      return keysMissing ? confirmed.at : undefined;
    }
    if (lastAt === undefined && now - confirmed.at > PULSES_KEPT_MS) return void (await this.start());
    return lastAt ?? (await store.pulses.lastBefore(Math.floor(this.startedAt))) ?? 0;
  }

  /** The database may have given this container's ids to other consumers since, whose messages it would then take. */
  private async checkIds(): Promise<void> {
    const { store, catalog } = this.parts;
    const idsIn = (each: Catalog): string =>
      JSON.stringify(
        each.plans.map((plan) => [
          each.find(plan.bean, plan.method)?.seed,
          each.sourcesFor(plan).map((source) => [source?.id, source?.keySpace]),
        ]),
      );
    if (idsIn(await Catalog.read(store, catalog.plans)) === idsIn(catalog)) return;
    throw new Error('it has gone back to before this descriptor was deployed; restart this container');
  }
}

export async function acknowledgeLoss({ pulses }: Store): Promise<LostCommits | undefined> {
  const lost = await pulses.lost();
  if (lost) await pulses.acknowledge(lost);
  return lost;
}
