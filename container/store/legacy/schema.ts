import { MdbError } from '../../../beans/errors';
import { read, type Database } from '../database';
import type { Dialect } from '../dialect';
import { ADDITIONS } from './additions';

/** Released, and never edited. Times are epoch milliseconds. */
function formatOne({ types: { name, word, text, bytes, serial }, createIndex }: Dialect): string[] {
  const index = (table: string, suffix: string, columns: string, where?: string): string =>
    createIndex({ name: `${table}_${suffix}`, table, columns, where });
  return [
    `create table mdb_inbox (
  key ${name} not null primary key,
  module ${name} not null,
  bean ${name} not null,
  state ${word} not null,
  source ${name} not null,
  stamp bigint not null,
  message_id ${text},
  envelope ${text},
  body ${bytes},
  received_at bigint,
  due_at bigint,
  owner ${name},
  attempts integer,
  deferrals integer,
  timeouts integer,
  orphanings integer,
  reason ${text},
  error ${text},
  sequence_key ${name},
  sequence bigint
)`,
    index('mdb_inbox', 'state', 'module, bean, state, source, stamp'),
    index('mdb_inbox', 'due', 'module, bean, due_at, stamp', 'due_at is not null'),
    index('mdb_inbox', 'owner', 'owner', 'owner is not null'),
    index('mdb_inbox', 'sequence', 'sequence_key, state, sequence', 'sequence_key is not null'),
    `create table mdb_outbox (
  id ${serial},
  module ${name} not null,
  destination ${name} not null,
  due_at bigint not null,
  created_at bigint not null,
  size integer not null,
  envelope ${text} not null,
  body ${bytes} not null
)`,
    index('mdb_outbox', 'due', 'module, destination, due_at, id'),
    `create table mdb_once (
  key ${name} not null primary key,
  message_key ${name} not null,
  module ${name} not null,
  recorded_at bigint not null,
  result ${text} not null
)`,
    index('mdb_once', 'age', 'module, recorded_at'),
    `create table mdb_sequences (
  key ${name} not null primary key,
  module ${name} not null,
  bean ${name} not null,
  fields ${text} not null,
  by_arrival integer not null,
  next bigint not null,
  moved_at bigint not null
)`,
    `create table mdb_containers (
  id ${name} not null primary key,
  module ${name} not null,
  host ${text} not null,
  pid integer not null,
  beats bigint not null
)`,
    `create table mdb_leases (
  module ${name} not null,
  name ${name} not null,
  owner ${name} not null,
  primary key (module, name)
)`,
    `create table mdb_migration_names (
  module ${name} not null,
  file ${name} not null,
  digest ${text} not null,
  recorded_as ${text} not null,
  primary key (module, file)
)`,
    `create table mdb_pauses (
  module ${name} not null,
  bean ${name} not null,
  paused integer not null,
  primary key (module, bean)
)`,
  ];
}

/** The highest number in `mdb_migrations` that this release can work with. Additions do not raise it. */
const BASE_FORMAT = 1;

/** What a database has of the container's tables. */
export interface Applied {
  base: boolean;
  additions: string[];
}

const NOTHING_APPLIED: Applied = { base: false, additions: [] };

/** The SQL that brings the container's tables up to date. Each step starts with its own record, so that none runs twice. */
export function migrationSql(dialect: Dialect, { base, additions }: Applied = NOTHING_APPLIED): string[] {
  const missing = Object.entries(ADDITIONS).filter(([name]) => !additions.includes(name));
  const baseSteps = (): string[] => [
    'create table if not exists mdb_migrations (version integer not null primary key)',
    `insert into mdb_migrations (version) values (${BASE_FORMAT})`,
    ...formatOne(dialect),
  ];
  const addedSteps = (): string[] => [
    `create table if not exists mdb_additions (name ${dialect.types.name} not null primary key)`,
    ...missing.flatMap(([name, steps]) => [`insert into mdb_additions (name) values ('${name}')`, ...steps(dialect)]),
  ];
  return [...(base ? [] : baseSteps()), ...(missing.length > 0 ? addedSteps() : [])];
}

async function readApplied(database: Database): Promise<Applied> {
  if (!(await database.hasOwnTable('mdb_migrations'))) return NOTHING_APPLIED;
  const [found] = await read<{ version: number }>(database, 0, {
    sql: 'select coalesce(max(version), 0) as version from mdb_migrations',
  });
  if (found!.version > BASE_FORMAT) {
    throw new MdbError(
      'MDB_SCHEMA_TOO_NEW',
      `The mdb_ tables are in format ${found!.version}, which this release does not know; upgrade mdb-container`,
    );
  }
  const additions = (await database.hasOwnTable('mdb_additions'))
    ? await read<{ name: string }>(database, 0, { sql: 'select name from mdb_additions' })
    : [];
  return { base: found!.version === BASE_FORMAT, additions: additions.map(({ name }) => name) };
}

/** The SQL that this database still needs. */
export async function pendingSql(database: Database): Promise<string[]> {
  return migrationSql(database.dialect, await readApplied(database));
}

/** Resolves with whether this call changed anything. */
export async function migrateContainerTables(database: Database): Promise<boolean> {
  const pending = await pendingSql(database);
  if (pending.length === 0) return false;
  try {
    await database.alterOwnTables(pending);
    return true;
  } catch (error) {
    // Of two containers that start at once, the second fails on the record that the first has written.
    if ((await pendingSql(database)).length === pending.length) throw error;
    return migrateContainerTables(database);
  }
}
