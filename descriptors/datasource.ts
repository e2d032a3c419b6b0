import { join } from 'node:path';
import type { Knex } from 'knex';
import { isSettings, type Settings } from './layer';
import type { DatasourceModel } from './model';
import { mysqlSettings } from './mysql-url';
import { isPostgresUrl } from './postgres-url';
import { quote } from './problems';
import type { Report } from './report';
import type { ValidModule } from './schema';

const PATH = ['datasource'];
const FORMS =
  'write sqlite:FILE, better-sqlite3:FILE, postgres://user:password@host/database, mysql://user:password@host/database or a knex configuration';
const BAD_URL = 'check its host and port, and percent-encode any / ? # or % in the password (%2F %3F %23 %25)';

/** knex's client for each name of a driver or scheme. */
const CLIENTS = new Map([
  ['sqlite', 'sqlite3'],
  ['sqlite3', 'sqlite3'],
  ['better-sqlite3', 'better-sqlite3'],
  ['pg', 'pg'],
  ['postgres', 'pg'],
  ['postgresql', 'pg'],
  ['mysql', 'mysql2'],
  ['mysql2', 'mysql2'],
  ['mariadb', 'mysql2'],
]);

/** The dialect of each supported knex client. */
export const DIALECTS: ReadonlyMap<unknown, DatasourceModel['dialect']> = new Map([
  ['pg', 'postgres'],
  ['mysql2', 'mysql'],
  ['sqlite3', 'sqlite'],
  ['better-sqlite3', 'sqlite'],
]);

function dialectOf(client: unknown): DatasourceModel['dialect'] {
  return DIALECTS.get(client) ?? 'sqlite';
}

/** A datasource's keys that are the container's and not knex's, with a stand-in connection that they are all valid for. */
export function withOwnKeys(datasource: unknown): object {
  const { schema, preparedStatements, isolationLevel, lockTimeout } = isSettings(datasource)
    ? datasource
    : ({} as Settings);
  return { schema, preparedStatements, isolationLevel, lockTimeout, client: 'pg', connection: {} };
}

export function datasourceModel(
  { preparedStatements, isolationLevel, lockTimeout, schema, ...config }: ValidModule['datasource'],
  module: { name: string; directory: string },
  report: Report,
): DatasourceModel {
  const fallback = sqlite('sqlite3', join(module.directory, `${module.name.replace(/[\\/:*?"<>|]/g, '_')}.db`));
  const given = config.client !== undefined || config.connection !== undefined;
  if (!given && Object.keys(config).some((key) => key !== 'pool')) {
    report.error(PATH, 'the datasource has no client and no connection', FORMS);
  }
  const knex = { ...config, ...((given && connect(config.client, config.connection, report)) || fallback) };
  if (schema !== undefined && knex.client !== 'pg') {
    report.error([...PATH, 'schema'], 'datasource.schema is for PostgreSQL', 'remove it');
  }
  if (preparedStatements === 'all' && knex.client === 'mysql2') {
    report.error([...PATH, 'preparedStatements'], 'datasource.preparedStatements: all is for PostgreSQL', 'remove it');
  }
  return {
    schema,
    dialect: dialectOf(knex.client),
    knex: knex as Knex.Config,
    preparedStatements,
    isolationLevel,
    lockTimeoutMs: lockTimeout,
    origin: report.origin(PATH),
  };
}

function connect(driver: string | undefined, connection: unknown, report: Report): Knex.Config | undefined {
  const refuse = (cause: string, remedy = FORMS): undefined =>
    void report.error([...PATH, 'connection'], cause, remedy);
  const url = typeof connection === 'string' ? connection.trim() : undefined;
  const [prefix = '', scheme] = /^([a-z][a-z\d+-]+):(?:\/\/)?/i.exec(url ?? '') ?? [];
  if (scheme?.toLowerCase() === 'jdbc') return refuse('the datasource is a JDBC URL');
  const dialect = driver ?? scheme;
  if (!dialect) return refuse(url === undefined ? 'the datasource has no client' : 'the datasource is not a URL');
  const client = CLIENTS.get(dialect.toLowerCase());
  if (!client) return refuse(`the database ${quote(dialect)} is not supported`, 'use PostgreSQL, MySQL or SQLite');
  if (scheme && dialectOf(CLIENTS.get(scheme.toLowerCase())) !== dialectOf(client)) {
    return refuse(`the datasource's client is ${client}, but its URL starts with ${scheme}:`, 'make them agree');
  }

  if (dialectOf(client) !== 'sqlite') {
    if (connection === undefined) return refuse('the datasource has no connection');
    if (url === undefined) return { client, connection: connection as Knex.Config['connection'] };
    if (client === 'mysql2') {
      const settings = mysqlSettings(url);
      return 'cause' in settings ? refuse(settings.cause, settings.remedy ?? BAD_URL) : { client, ...settings };
    }
    if (prefix.endsWith('//') && isPostgresUrl(url)) {
      return { client, connection: `${scheme!.toLowerCase()}${url.slice(scheme!.length)}` };
    }
    return refuse('the datasource is not a valid postgres:// URL', BAD_URL);
  }
  const options = isSettings(connection) ? connection : { filename: url?.slice(prefix.length).trim() };
  if (typeof options.filename !== 'string' || !options.filename) return refuse('the datasource names no SQLite file');
  return sqlite(client, options.filename === ':memory:' ? ':memory:' : report.resolve(PATH, options.filename), options);
}

function sqlite(client: string, filename: string, options: object = {}): Knex.Config {
  return { client, connection: { ...options, filename }, useNullAsDefault: true };
}
