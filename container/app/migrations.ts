import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Knex } from 'knex';
import { MdbError } from '../../beans/errors';
import { locate } from '../../descriptors';
import type { ModuleModel } from '../../descriptors/model';
import type { Database } from '../store/database';
import { isConnectionLost } from '../store/errors';
import { messageOf } from '../util/failures';
import { digest } from '../store/keys';
import { clientOf } from '../store/knex-internals';
import type { Exports, Importer } from './loading/importer';
import { AmbiguousMigration, MigrationHistory, type Migration } from './migration-identity';
import { migrateTables, stateOfTables } from '../store/migrate';
import { openStore } from '../store/tables';
import type { MigrationNames } from '../store/contract';

const MIGRATION_FILE = /(?<!\.d)\.[cm]?[jt]s$/;

/** knex would not say which file an error came from. */
async function load(directory: string, file: string, importer: Importer): Promise<Knex.Migration> {
  const blame = (cause: unknown): never => {
    throw new Error(`${file}: ${messageOf(cause)}`, { cause });
  };
  const exports = await importer(join(directory, file)).catch(blame);
  // What a CommonJS file exports arrives under `default` when it is imported natively.
  const inner = exports.default as Exports | undefined;
  const migration = [exports, inner, inner?.default].find((value) => (value as Exports)?.up) as
    Knex.Migration | undefined;
  if (typeof migration?.up !== 'function') return blame('it exports no `up` function');
  // The container never runs `down`, but knex refuses a migration that has none.
  return { down: async () => {}, ...migration, up: (knex) => (async () => migration.up(knex))().catch(blame) };
}

/** The application's own knex migrations, in knex's own history table, so that knex's command agrees. */
class ApplicationMigrations {
  private readonly config: Knex.MigratorConfig;
  private readonly names: MigrationNames;

  constructor(
    private readonly database: Database,
    private readonly module: string,
    private readonly directory: string,
  ) {
    const {
      tableName = 'knex_migrations',
      schemaName,
      disableTransactions,
    } = clientOf(database.knex).config.migrations ?? {};
    this.names = openStore(database, module).migrationNames;
    this.config = { tableName, schemaName, disableTransactions: disableTransactions ?? false };
  }

  async pending(): Promise<Migration[]> {
    return (await this.identify()).filter(({ applied }) => !applied);
  }

  async apply(importer: Importer): Promise<string[]> {
    const found = await this.identify();
    if (found.every(({ applied }) => applied)) {
      await this.register(found);
      return [];
    }
    const run = async (): Promise<string[]> => {
      const migrations = await this.identify();
      await this.register(migrations);
      const migrationSource: Knex.MigrationSource<Migration> = {
        getMigrations: async () => migrations,
        getMigrationName: ({ recordedAs }) => recordedAs,
        getMigration: ({ file }) => load(this.directory, file, importer),
      };
      // Other modules may keep their history in the same table.
      const config = { ...this.config, migrationSource, disableMigrationsListValidation: true };
      const { database } = this;
      await database.lockFor?.('write')?.acquire();
      try {
        return ((await database.knex.migrate.latest(config)) as [number, string[]])[1];
      } finally {
        database.lockFor?.('write')?.release();
      }
    };
    return this.database.migrateExclusively(run, `${this.config.tableName!}_lock`);
  }

  private async identify(): Promise<Migration[]> {
    const { names, directory, config } = this;
    // In this order, so that what another process applies meanwhile is seen with its name.
    const applied = await names.applied(config.tableName!, config.schemaName);
    const history = new MigrationHistory(this.module, await names.list(), applied);
    const files = readdirSync(directory).filter((file) => MIGRATION_FILE.test(file));
    try {
      return history.identify(
        files.sort().map((file) => ({ file, digest: digest([readFileSync(join(directory, file), 'utf8')]) })),
      );
    } catch (error) {
      if (!(error instanceof AmbiguousMigration)) throw error;
      throw new MdbError('MDB_MIGRATION_FAILED', `${directory}: ${error.message}`);
    }
  }

  private async register(migrations: Migration[]): Promise<void> {
    for (const migration of migrations) if (!migration.registered) await this.names.add(migration);
  }
}

function applicationMigrations(
  database: Database,
  { name, migrations }: ModuleModel,
): ApplicationMigrations | undefined {
  return migrations && new ApplicationMigrations(database, name, migrations.directory);
}

/** Brings the container's tables, then the application's, up to date. Resolves with what was applied. */
export async function migrate(
  database: Database,
  model: ModuleModel,
  importer: Importer,
  onProgress: (line: string) => void,
): Promise<string[]> {
  try {
    const own = (await migrateTables(database, onProgress)) ? ["the container's tables"] : [];
    await keepStoredDates(database, model);
    return [...own, ...((await applicationMigrations(database, model)?.apply(importer)) ?? [])];
  } catch (cause) {
    if (cause instanceof MdbError) throw cause;
    const where = locate(model.migrations?.origin ?? model.datasource.origin);
    const remedy = isConnectionLost(cause)
      ? 'check the database'
      : 'correct it, or grant the rights that it needs, and run again';
    throw new MdbError('MDB_MIGRATION_FAILED', `${where}: a migration failed: ${messageOf(cause)}; ${remedy}`, {
      cause,
    });
  }
}

/** Changes nothing, and throws unless the container's tables are current. */
export async function verifyContainerTables(database: Database, model: ModuleModel): Promise<void> {
  if ((await stateOfTables(database)) !== 'current')
    throw notMigrated(model, "the container's tables are missing or out of date");
}

export async function verifyMigrations(database: Database, model: ModuleModel): Promise<void> {
  await verifyContainerTables(database, model);
  await keepStoredDates(database, model);
  const pending = (await applicationMigrations(database, model)?.pending()) ?? [];
  if (pending.length > 0)
    throw notMigrated(model, `these migrations have not run: ${pending.map(({ file }) => file).join(', ')}`);
}

async function keepStoredDates(database: Database, { name }: ModuleModel): Promise<void> {
  if (database.keepZoneOfStoredDates && (await openStore(database, name).wasUpgraded()))
    database.keepZoneOfStoredDates();
}

function notMigrated(model: ModuleModel, cause: string): MdbError {
  return new MdbError('MDB_NOT_MIGRATED', `${model.datasource.origin.file}: ${cause}; run \`mdb migrate\``);
}
