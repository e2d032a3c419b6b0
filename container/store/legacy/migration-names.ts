import { read, write, type Database } from '../database';

/** Ties one file of a module to an entry of knex's history. */
export interface MigrationName {
  module: string;
  file: string;
  digest: string;
  recordedAs: string;
}

export async function readMigrationNames(database: Database): Promise<MigrationName[]> {
  const sql = 'select module, file, digest, recorded_as from mdb_migration_names';
  const rows = await read<Omit<MigrationName, 'recordedAs'> & { recorded_as: string }>(database, 0, { sql });
  return rows.map(({ recorded_as: recordedAs, ...row }) => ({ ...row, recordedAs }));
}

export async function addMigrationName(database: Database, name: MigrationName): Promise<void> {
  const sql = `insert into mdb_migration_names (module, file, digest, recorded_as) values (?, ?, ?, ?)
    on conflict do nothing`;
  const values = [name.module, name.file, name.digest, name.recordedAs];
  await write(database, 0, [{ sql, values }]);
}

/** The names in knex's own history table. */
export async function readAppliedMigrations(database: Database, table: string, schema?: string): Promise<string[]> {
  if (!(await database.hasTable(table, schema))) return [];
  const query = database.knex.select('name').from(table);
  const sql = (schema ? query.withSchema(schema) : query).toQuery();
  return (await read<{ name: string }>(database, 0, { sql })).map(({ name }) => name);
}
