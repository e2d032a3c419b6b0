import type { Knex } from 'knex';
import type { Log } from '../../../beans/log';
import { MdbError } from '../../../beans/errors';
import type { ModuleModel } from '../../../descriptors/model';
import type { Database } from '../../store/database';
import { openDatabase, scratchMakerOf } from '../../store/open';
import type { Blueprint } from '../../app/blueprint';

/** The kit's own way into the database, which outlives each container. */
export interface TestDatabase {
  database: Database;
  /** What to deploy so as to use the same database. */
  blueprint: Blueprint;
  close(): Promise<void>;
}

/** With `empty` or `scratch`, whatever the datasource already holds is left alone and out of sight. */
export async function openTestDatabase(
  blueprint: Blueprint,
  empty: boolean,
  log: Log,
  scratch = false,
): Promise<TestDatabase> {
  const { model, borrowed } = blueprint;
  empty ||= scratch;
  if (borrowed && empty) {
    const remedy = 'give a URL, or give the options as a function that makes a new database each time';
    throw new MdbError(
      'MDB_BAD_ARGUMENT',
      `Each run needs an empty database, and a knex instance is one for all; ${remedy}`,
    );
  }
  const maker = scratchMakerOf(model.datasource);
  if (borrowed || !(empty || maker.isNeededFor?.(model.datasource.knex))) {
    const database = await openDatabase(model, log, borrowed);
    return { database, blueprint, close: () => database.close() };
  }
  const changed = (settings: Knex.Config): ModuleModel => ({
    ...model,
    migrate: 'auto',
    datasource: { ...model.datasource, knex: { ...model.datasource.knex, ...settings } },
  });
  const open = (settings: Knex.Config): Promise<Database> => openDatabase(changed(settings), log);
  const { database, settings, shared, remove } = await maker.make(open, model.datasource.knex, scratch);
  return { database, blueprint: { ...blueprint, model: changed(settings), borrowed: shared }, close: remove };
}
