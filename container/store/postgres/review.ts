import { MdbError } from '../../../beans/errors';
import { locate } from '../../../descriptors';
import type { ModuleModel } from '../../../descriptors/model';
import { read, type Database } from '../database';
import { quoted } from './dialect';

async function hasMessages(database: Database, schema: string, module: string): Promise<boolean> {
  for (const table of ['mdb_consumers', 'mdb_outbox', 'mdb_inbox']) {
    const name = `${quoted(schema)}.${table}`;
    const readable = { sql: "select 1 where has_table_privilege(to_regclass(?), 'select')", values: [name] };
    if ((await read(database, 'upkeep', readable)).length === 0) continue;
    const any = { sql: `select 1 from ${name} where module = ? limit 1`, values: [module] };
    if ((await read(database, 'upkeep', any)).length > 0) return true;
  }
  return false;
}

/** A `datasource.schema` that is new to a module would hide its retries, its sends and the ids that it has finished. */
export async function refuseSchemaChange(database: Database, model: ModuleModel, onPath: string): Promise<void> {
  const { schema, origin } = model.datasource;
  if (schema === undefined || schema === onPath) return;
  if (!(await hasMessages(database, onPath, model.name)) || (await hasMessages(database, schema, model.name))) return;
  throw new MdbError(
    'MDB_UNSUPPORTED',
    `${locate(origin)}: datasource.schema is ${quoted(schema)}, but this module's messages are in the mdb_ tables of ` +
      `${quoted(onPath)}; remove the setting, or stop the containers and move the module's rows or the tables there`,
  );
}
