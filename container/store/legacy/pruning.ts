import { read, write, type Database, type Statement } from '../database';

const CHUNK = 2000;

const NEXT_GROUP = `select bean, state, source from mdb_inbox where module = ? and (bean, state, source) > (?, ?, ?)
  order by bean, state, source limit 1`;

/** Forgets what finished before `cutoff`, in chunks, so that deliveries never wait long behind it. */
export async function prune(
  database: Database,
  module: string,
  cutoff: number,
  cancelled: () => boolean,
): Promise<void> {
  const remove = async (table: string, where: string, values: Statement['values']): Promise<void> => {
    const { deleteSelected, skipLocked } = database.dialect;
    const old = `select key from ${table} as old where module = ? and ${where} limit ${CHUNK} ${skipLocked}`;
    const sql = deleteSelected(table, 'key', old);
    for (let count = CHUNK; count === CHUNK && !cancelled();) {
      count = (await write(database, 'upkeep', [{ sql, values: [module, ...values!] }]))[0]!.count;
    }
  };

  for (let after = ['', '', '']; !cancelled();) {
    const [group] = await read<{ bean: string; state: string; source: string }>(database, 'upkeep', {
      sql: NEXT_GROUP,
      values: [module, ...after],
    });
    if (!group) break;
    after = [group.bean, group.state, group.source];
    if (group.state !== 'done') continue;
    // The newest row stays, as the record of the last processed message.
    const same = "bean = ? and state = 'done' and source = ?";
    const newest = `(select max(stamp) from mdb_inbox where module = ? and ${same})`;
    const values = [group.bean, group.source];
    await remove('mdb_inbox', `${same} and stamp < ? and stamp < ${newest}`, [
      ...values,
      cutoff * 1000,
      module,
      ...values,
    ]);
  }

  await remove('mdb_history', 'stamp < ?', [cutoff * 1000]);
  const messageFinished = "not exists (select 1 from mdb_inbox where key = old.message_key and state <> 'done')";
  await remove('mdb_once', `recorded_at < ? and ${messageFinished}`, [cutoff]);
  // A numbered sequence needs its cursor for ever. One in arrival order can start again from 1.
  const lineEmpty = 'not exists (select 1 from mdb_inbox where sequence_key = old.key)';
  await remove('mdb_sequences', `by_arrival = 1 and moved_at < ? and ${lineEmpty}`, [cutoff]);
}
