import { read, write, type Database } from '../database';

/** For this long after new schedules appear, a container that starts with earlier ones is taken to be restarting. */
const ROLLOUT_MS = 10 * 60_000;

const LIVE = 'container in (select id from mdb_containers)';

interface VersionRow {
  container: string;
  digest: string;
  since: number;
  live: number;
}

/** Which schedules each container of a module was deployed with. The newest that a live container has are in force. */
export class ScheduleVersions {
  constructor(
    private readonly database: Database,
    private readonly module: string,
  ) {}

  /** Whether the module has ever had a schedule. */
  async used(): Promise<boolean> {
    const sql = 'select since from mdb_schedule_versions where module = ? limit 1';
    return (await read(this.database, 'upkeep', { sql, values: [this.module] })).length > 0;
  }

  async register(container: string, digest: string, disabled: string[], now: number): Promise<void> {
    const rows = await read<VersionRow>(this.database, 'upkeep', {
      sql: `select container, digest, since, case when ${LIVE} then 1 else 0 end as live
        from mdb_schedule_versions where module = ? order by since desc`,
      values: [this.module],
    });
    const newest = rows[0]?.since ?? -Infinity;
    const rollingOut = now - newest < ROLLOUT_MS;
    const known = rows.find((row) => row.digest === digest && (row.live || rollingOut || row === rows[0]));
    const forgotten = rows.filter((row) => !row.live && (row.digest === digest || !rollingOut));
    await write(this.database, 'upkeep', [
      {
        sql: 'insert into mdb_schedule_versions (container, module, digest, disabled, since) values (?, ?, ?, ?, ?)',
        values: [container, this.module, digest, JSON.stringify(disabled), known?.since ?? Math.max(now, newest + 1)],
      },
      ...forgotten.map((row) => ({
        sql: 'delete from mdb_schedule_versions where container = ?',
        values: [row.container],
      })),
    ]);
  }

  /** Gives the digest that is in force for a bean's id. A container that has the bean disabled has no say in that. */
  async inForce(): Promise<(bean: string) => string | undefined> {
    const live = await read<{ digest: string; disabled: string }>(this.database, 'upkeep', {
      sql: `select digest, disabled from mdb_schedule_versions where module = ? and ${LIVE} order by since desc, digest`,
      values: [this.module],
    });
    return (bean) => live.find(({ disabled }) => !(JSON.parse(disabled) as string[]).includes(bean))?.digest;
  }
}
