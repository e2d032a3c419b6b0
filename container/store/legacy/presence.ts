import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { read, write, type Database } from '../database';
import { hasCode } from '../../util/failures';

/** A peer is dead when this many of our own beats pass without one of its. */
const SILENT_BEATS = 8;
/** For those who have not watched a container's beats, such as a command or another module. */
const SILENT_MS = 15_000;

const beatSql = (now: string): string => `insert into mdb_containers (id, module, host, pid, beats, listeners, beat_at)
  values (?, ?, ?, ?, 0, ?, ${now}) on conflict (id) do update set beats = mdb_containers.beats + 1, beat_at = excluded.beat_at`;

const ACQUIRE = `insert into mdb_leases (module, name, owner) values (?, ?, ?)
  on conflict (module, name) do update set owner = excluded.owner
  where mdb_leases.owner = excluded.owner or mdb_leases.owner not in (select id from mdb_containers)`;

// `owner > ''` leads the planner to the small index of marked rows.
const ORPHANS = "select key from mdb_inbox where owner > '' and owner not in (select id from mdb_containers)";

interface Peer {
  id: string;
  host: string;
  pid: number;
  beats: number;
  /** Null for a release that does not write it. */
  beat_at: number | null;
}

/** Process ids mean the same only to processes with the same value of this. */
function processSpace(): string {
  const [namespace, boot] = ['/proc/self/ns/pid', '/proc/sys/kernel/random/boot_id'];
  if (!existsSync(namespace) || !existsSync(boot)) return hostname();
  // Machines cloned from one image share both their name and their first namespace's number.
  return `${hostname()} ${readFileSync(boot, 'utf8').trim()} ${readlinkSync(namespace)}`;
}

function processIsGone(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return hasCode(error, 'ESRCH');
  }
}

/** The containers of every module, with the keys of their rows in `mdb_listeners` and the ids of their timed methods. */
export async function runningContainers(database: Database): Promise<{ module: string; listeners: string[] }[]> {
  const rows = await read<{ module: string; host: string; pid: number; listeners: string }>(database, 'upkeep', {
    sql: `select module, host, pid, listeners from mdb_containers where beat_at > ${database.dialect.now} - ${SILENT_MS}`,
  });
  const here = processSpace();
  return rows
    .filter(({ host, pid }) => host !== here || !processIsGone(pid))
    .map(({ module, listeners }) => ({ module, listeners: JSON.parse(listeners) as string[] }));
}

/**
 * This container's row in `mdb_containers`. Its marks and leases hold for as long as the row does. Taking a live
 * container for dead is safe: the inbox still admits one commit, and the outbox may repeat a send under its id.
 */
export class Presence {
  readonly id = randomUUID();
  /** How many other containers of the module are running. */
  peers = 0;
  /** Changes when a container comes or goes, and when this one has been taken for dead. */
  membership = '';
  /** One of the peers runs a release that keeps no `mdb_listeners`. */
  hasEarlierRelease = false;
  /** The keys of what this container runs. Set before the first beat. */
  listeners: string[] = [];
  private readonly host = processSpace();
  private readonly leases = new Set<string>();
  /** The leases that living peers had at the last beat. */
  private taken = new Map<string, string>();
  /** The leases whose last holder fell silent, and may only be stalled: who that was, and when it was last heard. */
  private readonly lapsed = new Map<string, { owner: string; heardAt: number }>();
  private registrations = 0;
  private silences = new Map<string, { beats: number; count: number; heardAt: number }>();

  constructor(
    private readonly database: Database,
    private readonly module: string,
  ) {}

  /** Writes this container's heartbeat, and frees what dead containers held. Resolves with the database's time. */
  async beat(): Promise<number> {
    const { id, module, database } = this;
    const [, containers, leases, state] = await write(database, 'upkeep', [
      {
        sql: beatSql(database.dialect.now),
        values: [id, module, this.host, process.pid, JSON.stringify(this.listeners)],
      },
      {
        sql: 'select id, host, pid, beats, beat_at from mdb_containers where module = ? order by id',
        values: [module],
      },
      { sql: 'select name, owner from mdb_leases where module = ?', values: [module] },
      { sql: `select ${database.dialect.now} as time, (${ORPHANS} order by owner limit 1) as orphan` },
    ]);
    const all = containers!.rows as unknown as Peer[];
    const peers = all.filter((peer) => peer.id !== id);
    const before = this.silences;
    const dead = this.findDead(peers);
    const living = new Map(peers.filter((peer) => !dead.includes(peer)).map((peer) => [peer.id, peer]));
    const owners = new Map(leases!.rows.map(({ name, owner }) => [name as string, owner as string]));
    for (const lease of this.leases) if (owners.get(lease) !== id) this.leases.delete(lease);
    this.noteLapses(living, before);
    this.taken = new Map([...owners].filter(([, owner]) => living.has(owner)));
    this.peers = living.size;
    this.registrations += Number(all.some((peer) => peer.id === id && peer.beats === 0));
    this.membership = [this.registrations, ...living.keys()].join();
    this.hasEarlierRelease = [...living.values()].some(({ beat_at }) => beat_at === null);
    for (const peer of dead) await this.deregister(peer.id);
    const { time, orphan } = state!.rows[0]!;
    if (orphan !== null || dead.length > 0) await this.freeOrphans();
    return time as number;
  }

  /** As of the last beat, so that waiting for a lease costs no query. */
  peerHolds(lease: string): boolean {
    return this.taken.has(lease);
  }

  /** Whether the lease's last holder fell silent less than `ms` ago, and has not been back to let go of its work. */
  lapsedWithin(lease: string, ms: number): boolean {
    return performance.now() - (this.lapsed.get(lease)?.heardAt ?? -Infinity) < ms;
  }

  holds(lease: string): boolean {
    return this.leases.has(lease);
  }

  async acquire(lease: string): Promise<boolean> {
    if (this.leases.has(lease)) return true;
    const [taken] = await write(this.database, 'upkeep', [{ sql: ACQUIRE, values: [this.module, lease, this.id] }]);
    if (taken!.count === 1) this.leases.add(lease);
    return taken!.count === 1;
  }

  async release(lease: string): Promise<void> {
    const sql = 'delete from mdb_leases where module = ? and name = ? and owner = ?';
    await write(this.database, 'upkeep', [{ sql, values: [this.module, lease, this.id] }]);
    this.leases.delete(lease);
  }

  /** An orderly exit: the marks go without counting against their messages. */
  async leave(): Promise<void> {
    await write(this.database, 'upkeep', [
      { sql: 'update mdb_inbox set owner = null where owner = ?', values: [this.id] },
    ]);
    await this.deregister(this.id);
  }

  /** Removes a container's row and leases. Each message that it had started then counts one crash. */
  async deregister(id: string): Promise<void> {
    await write(this.database, 'upkeep', [
      { sql: 'delete from mdb_leases where owner = ?', values: [id] },
      { sql: 'delete from mdb_containers where id = ?', values: [id] },
    ]);
  }

  private noteLapses(living: Map<string, Peer>, silences: Presence['silences']): void {
    for (const [lease, owner] of this.taken) {
      const { count = 0, heardAt = 0 } = silences.get(owner) ?? {};
      if (!living.has(owner) && count >= SILENT_BEATS / 2) this.lapsed.set(lease, { owner, heardAt });
    }
    // A stalled holder learns of the lost lease at its first beat, and has returned its messages by the second.
    for (const [lease, { owner }] of this.lapsed) if ((living.get(owner)?.beats ?? 0) >= 2) this.lapsed.delete(lease);
  }

  private findDead(peers: Peer[]): Peer[] {
    const before = this.silences;
    this.silences = new Map(
      peers.map(({ id, beats }) => {
        const last = before.get(id);
        return [
          id,
          last?.beats === beats ? { ...last, count: last.count + 1 } : { beats, count: 0, heardAt: performance.now() },
        ];
      }),
    );
    return peers.filter(
      ({ id, host, pid }) => this.silences.get(id)!.count >= SILENT_BEATS || (host === this.host && processIsGone(pid)),
    );
  }

  private async freeOrphans(): Promise<void> {
    const { updateSelected, skipLocked } = this.database.dialect;
    const sql = updateSelected(
      'mdb_inbox',
      'key',
      `${ORPHANS} ${skipLocked}`,
      'owner = null, orphanings = orphanings + 1',
    );
    await write(this.database, 'upkeep', [{ sql }]);
  }
}
