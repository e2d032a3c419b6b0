import { read, write, type Database } from '../database';
import type { BeanKey } from './keys';

/** Stores an operator's pause or resume, which every container of the module follows, also after a restart. */
export async function setPaused(database: Database, { module, bean }: BeanKey, paused: boolean): Promise<void> {
  const sql = `insert into mdb_pauses (module, bean, paused) values (?, ?, ?)
    on conflict (module, bean) do update set paused = excluded.paused`;
  await write(database, 'upkeep', [{ sql, values: [module, bean, Number(paused)] }]);
}

/** By bean id. A bean that no operator has touched is absent. */
export async function readPauses(database: Database, module: string): Promise<Map<string, boolean>> {
  const rows = await read<{ bean: string; paused: number }>(database, 'upkeep', {
    sql: 'select bean, paused from mdb_pauses where module = ?',
    values: [module],
  });
  return new Map(rows.map(({ bean, paused }) => [bean, paused === 1]));
}
