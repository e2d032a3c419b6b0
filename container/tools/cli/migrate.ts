import { Option, type Command } from 'commander';
import { createImporter } from '../../app/loading/importer';
import { migrate } from '../../app/migrations';
import { dialectOf } from '../../store/open';
import { migrationSql } from '../../store/legacy/schema';
import { chooseDescriptor } from './descriptor-argument';
import { readDatabaseSettings, withDatabase, withDescriptor, type DescriptorFlag } from './module';
import { print } from './output';

async function runMigrate(
  file: string | undefined,
  { descriptor, sql, upgrade }: DescriptorFlag & { sql?: boolean; upgrade?: boolean },
): Promise<void> {
  const model = readDatabaseSettings(chooseDescriptor(file, descriptor));
  if (sql) {
    if (model.migrations)
      print("-- The container's tables only. The application's migrations are code, which `mdb migrate` runs.");
    const dialect = dialectOf(model.datasource);
    const script = dialect.script(migrationSql(dialect, { base: upgrade === true, additions: [] }), model.datasource);
    return print(script.map((statement) => `${statement};`).join('\n'));
  }
  const applied = await withDatabase(model, (database) => migrate(database, model, createImporter()));
  print(applied.map((name) => `Migrated ${name}.`).join('\n') || 'Already up to date.');
}

export function registerMigrate(program: Command): void {
  withDescriptor(program.command('migrate [descriptor]'))
    .description("bring the container's tables and the application's up to date")
    .option('--sql', "print the SQL that creates the container's tables, without connecting")
    .addOption(new Option('--upgrade', 'with --sql: only what tables in format 1 lack').implies({ sql: true }))
    .action(runMigrate);
}
