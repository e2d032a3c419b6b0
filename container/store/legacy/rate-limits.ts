import { read, write, type Database } from '../database';
import { digest, type BeanKey } from './keys';

/** When deliveries started, and how many, oldest first. */
export type Starts = [at: number, count: number][];

const REPLACE = `insert into mdb_rate_limits (key, version, starts) values (?, ?, ?)
  on conflict (key) do update set starts = excluded.starts, version = excluded.version
  where mdb_rate_limits.version = excluded.version - 1`;

/** The recent starts of one bean, in all containers. It changes by compare-and-set, so no lock outlasts a statement. */
export class RateLimitStore {
  private readonly key: string;

  constructor(
    private readonly database: Database,
    { module, bean }: BeanKey,
  ) {
    this.key = digest([module, bean]);
  }

  async read(): Promise<{ version: number; starts: Starts }> {
    const [row] = await read<{ version: number; starts: string }>(this.database, 'upkeep', {
      sql: 'select version, starts from mdb_rate_limits where key = ?',
      values: [this.key],
    });
    return { version: row?.version ?? 0, starts: row ? (JSON.parse(row.starts) as Starts) : [] };
  }

  /** Resolves with false if another container has changed them since `version` was read. */
  async replace(version: number, starts: Starts): Promise<boolean> {
    const values = [this.key, version + 1, JSON.stringify(starts)];
    return (await write(this.database, 'upkeep', [{ sql: REPLACE, values }]))[0]!.count === 1;
  }
}
