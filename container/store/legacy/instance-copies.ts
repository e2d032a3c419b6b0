import { read, write, type Database } from '../database';
import type { BeanKey } from './keys';

// With `scope: instance` each container has its own copy of a message, and the column `audience` says whose a row is.

/** The keys of waiting copies whose containers have gone. */
export async function leftCopies(database: Database, { module, bean }: BeanKey): Promise<string[]> {
  const rows = await read<{ key: string }>(database, 'upkeep', {
    sql: `select key from mdb_inbox where module = ? and bean = ? and due_at is not null
      and audience not in (select id from mdb_containers) order by due_at, stamp limit 500`,
    values: [module, bean],
  });
  return rows.map(({ key }) => key);
}

/** Gives a departed container's copy to `audience`, under `ownKey`. If that row exists already, the copy is dropped. */
export async function adoptCopy(
  database: Database,
  key: string,
  ownKey: string,
  audience: string | null,
): Promise<boolean> {
  const left = "key = ? and state = 'waiting' and audience not in (select id from mdb_containers)";
  const taken =
    ownKey !== key &&
    (await read(database, 'upkeep', { sql: 'select 1 from mdb_inbox where key = ?', values: [ownKey] })).length > 0;
  await write(database, 'upkeep', [
    taken
      ? { sql: `delete from mdb_inbox where ${left}`, values: [key] }
      : { sql: `update mdb_inbox set key = ?, audience = ? where ${left}`, values: [ownKey, audience, key] },
  ]);
  return !taken;
}
