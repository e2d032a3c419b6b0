import { read, type Database } from '../database';

/** By bean id, when the first of its stored messages is due. One query serves a module, however many beans it has. */
export async function firstDueTimes(database: Database, module: string): Promise<Map<string, number>> {
  const beans = database.dialect.distinct('mdb_inbox', 'bean', module);
  const rows = await read<{ bean: string; due: number | null }>(database, 'upkeep', {
    sql: `select bean, (select due_at from mdb_inbox where module = ? and bean = found.bean and due_at is not null
      order by due_at limit 1) as due from (${beans.sql}) as found`,
    values: [module, ...beans.values],
  });
  return new Map(rows.flatMap(({ bean, due }) => (due === null ? [] : [[bean, due]])));
}
