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
  adapt(blueprint: Blueprint): Blueprint;
  close(): Promise<void>;
}

function withSettings(model: ModuleModel, settings: Knex.Config): ModuleModel {
  const { datasource } = model;
  return { ...model, migrate: 'auto', datasource: { ...datasource, knex: { ...datasource.knex, ...settings } } };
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
    return { database, adapt: (each) => each, close: () => database.close() };
  }
  const open = (settings: Knex.Config): Promise<Database> => openDatabase(withSettings(model, settings), log);
  const { database, settings, shared, remove } = await maker.make(open, model.datasource.knex, scratch);
  const adapt = (each: Blueprint): Blueprint => ({
    ...each,
    model: withSettings(each.model, settings),
    borrowed: shared,
  });
  return { database, adapt, close: remove };
}
