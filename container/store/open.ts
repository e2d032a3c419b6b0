import type { Knex } from 'knex';
import { MdbError } from '../../beans/errors';
import type { Log } from '../../beans/log';
import { locate } from '../../descriptors';
import type { BeanModel, DatasourceModel, ModuleModel } from '../../descriptors/model';
import { hasCode, messageOf } from '../util/failures';
import { withoutPasswords } from '../util/logging';
import type { Database } from './database';
import type { Dialect } from './dialect';
import type * as mysql from './mysql/database';
import { PostgresDatabase } from './postgres/database';
import type { ScratchMaker } from './scratch';
import { SqliteDatabase } from './sqlite/database';

interface DatabaseClass {
  readonly dialect: Dialect;
  readonly scratch: ScratchMaker;
  new (model: DatasourceModel, borrowed: Knex | undefined, log: Log, defaultPoolSize: number): Database;
}

const DATABASES: Record<DatasourceModel['dialect'], DatabaseClass> = {
  postgres: PostgresDatabase,
  sqlite: SqliteDatabase,
  get mysql() {
    return (require('./mysql/database') as typeof mysql).MysqlDatabase;
  },
};

const SPARE_CONNECTIONS = 4;
const MAX_DEFAULT_POOL_SIZE = 32;

function consumersOf(bean: BeanModel): number {
  const named = Object.keys(bean.schedules).length + (bean.kind === 'message-driven' ? 1 : bean.asynchronous.length);
  // The descriptor does not say whether a bean has `onTimeout`, but nothing else could use its `concurrency`.
  return named || Number(bean.concurrency > 1);
}

function defaultPoolSize({ beans }: ModuleModel): number {
  const deliveries = beans.reduce((sum, bean) => sum + consumersOf(bean) * bean.concurrency, 0);
  return Math.min(deliveries + SPARE_CONNECTIONS, MAX_DEFAULT_POOL_SIZE);
}

export function dialectOf({ dialect }: DatasourceModel): Dialect {
  return DATABASES[dialect].dialect;
}

export function scratchMakerOf({ dialect }: DatasourceModel): ScratchMaker {
  return DATABASES[dialect].scratch;
}

/** Opens the module's datasource, or works through the application's own knex instance, and proves that it answers. */
export async function openDatabase(model: ModuleModel, log: Log, borrowed?: Knex): Promise<Database> {
  const { datasource } = model;
  let database: Database | undefined;
  try {
    database = new DATABASES[datasource.dialect](datasource, borrowed, log, defaultPoolSize(model));
    await database.open();
    return database;
  } catch (cause) {
    await database?.close();
    if (hasCode(cause, 'MDB_UNSUPPORTED')) throw cause;
    const where = locate(datasource.origin);
    const reason = messageOf(cause).replace(/^Knex: run\n\$ (.*) --save\n.*/s, 'its driver is missing ($1)');
    throw new MdbError(
      'MDB_DATABASE_UNAVAILABLE',
      withoutPasswords(
        `${where}: cannot open the database: ${reason}; ` +
          'check that it is running, and the address, user and password in `datasource`',
      ),
      { cause },
    );
  }
}
