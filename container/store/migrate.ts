import { MdbError } from '../../beans/errors';
import type { DatasourceModel } from '../../descriptors/model';
import { read, type Database } from './database';
import type { Dialect } from './dialect';
import { createTables, FORMAT } from './tables/schema';

/** `earlier`: they are in a format of an earlier release, or halfway out of it. */
export type TablesState = 'absent' | 'earlier' | 'current';

export async function stateOfTables(database: Database): Promise<TablesState> {
  if (!(await database.hasOwnTable('mdb_migrations'))) return 'absent';
  const [found] = await read<{ version: number | null }>(database, 0, {
    sql: `select max(version) as version from ${database.dialect.table('mdb_migrations', database.schema)}`,
  });
  const { version } = found!;
  if (version === null) return 'absent';
  if (version > FORMAT) {
    throw new MdbError(
      'MDB_SCHEMA_TOO_NEW',
      `The mdb_ tables are in format ${version}, which this release does not know; upgrade mdb-container`,
    );
  }
  return version < FORMAT || (await database.hasOwnTable('mdb_upgrade')) ? 'earlier' : 'current';
}

/** The format is recorded last, since on MySQL each statement commits at once. */
function creation(dialect: Dialect, schema: string | undefined): string[] {
  const record = `insert into ${dialect.table('mdb_migrations', schema)} (version) values (${FORMAT})`;
  return [...createTables(dialect, schema), record];
}

/** The SQL that creates the tables in an empty database, for a person to run. */
export function creationScript(dialect: Dialect, datasource: DatasourceModel): string[] {
  return dialect.script(creation(dialect, datasource.schema), datasource);
}

/** Creates or upgrades the tables, and resolves with whether this call changed anything. */
export async function migrateTables(
  database: Database,
  onProgress: (line: string) => void = () => {},
): Promise<boolean> {
  const state = await stateOfTables(database);
  if (state === 'current') return false;
  try {
    if (state === 'absent') await database.alterOwnTables(creation(database.dialect, database.schema));
    else await (require('./upgrade') as typeof import('./upgrade')).upgrade(database, onProgress);
    return true;
  } catch (error) {
    // Of two containers that start at once, the second fails on what the first has done.
    if ((await stateOfTables(database)) !== 'current') throw error;
    return false;
  }
}
