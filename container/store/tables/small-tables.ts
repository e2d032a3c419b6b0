import type { Facts, MigrationNames, OnceResults, ScheduleVersions } from '../contract';
import type { MigrationName, ScheduleVersion } from '../records';
import { insertInto, rowsOf, type Sql } from './sql';
import { storedKey } from './values';

export function onceResults({ tables }: Sql): OnceResults {
  return {
    async recall(runner, key) {
      const sql = `select result from ${tables.once} where once_key = ?`;
      return (await rowsOf<{ result: string }>(runner, { sql, values: [key] }))[0]?.result;
    },
    async record(runner, { key, messageKey, consumer }, result, now) {
      const row = { once_key: key, message_key: storedKey(messageKey), consumer, result, recorded_at: now };
      await runner.run([{ ...insertInto(tables.once, row), prepare: true }]);
    },
  };
}

export function scheduleVersions(sql: Sql, module: string): ScheduleVersions {
  const { schedule_versions: table, containers } = sql.tables;
  return {
    async list() {
      const rows = await sql.read<Omit<ScheduleVersion, 'disabled'> & { disabled: string; live: number }>('upkeep', {
        sql: `select container, digest, disabled, since, case when container in (select id from ${containers}) then 1 else 0 end
          as live from ${table} where module = ? order by since desc, digest`,
        values: [module],
      });
      return rows.map((row) => ({ ...row, disabled: JSON.parse(row.disabled) as string[], live: row.live === 1 }));
    },
    async add(version, forgotten) {
      const row = { ...version, disabled: JSON.stringify(version.disabled) };
      await sql.write(
        'upkeep',
        sql.upsert(table, 'container', { ...row, module }, row),
        ...forgotten.map((container) => ({ sql: `delete from ${table} where container = ?`, values: [container] })),
      );
    },
  };
}

export function facts(sql: Sql, module: string): Facts {
  return {
    async get<T>(name: string) {
      const statement = {
        sql: `select fact from ${sql.tables.facts} where module = ? and name = ?`,
        values: [module, name],
      };
      const [row] = await sql.read<{ fact: string }>('upkeep', statement);
      return row && (JSON.parse(row.fact) as T);
    },
    async set(name, value) {
      const fact = JSON.stringify(value);
      await sql.write('upkeep', sql.upsert(sql.tables.facts, 'module, name', { module, name, fact }, { fact }));
    },
  };
}

export function migrationNames(sql: Sql): MigrationNames {
  const { database, dialect, tables } = sql;
  return {
    async list() {
      const rows = await sql.read<Omit<MigrationName, 'recordedAs'> & { recorded_as: string }>(0, {
        sql: `select module, file, digest, recorded_as from ${tables.migration_names}`,
      });
      return rows.map(({ recorded_as: recordedAs, ...row }) => ({ ...row, recordedAs }));
    },
    async add({ module, file, digest, recordedAs }) {
      const row = { module, file, digest, recorded_as: recordedAs };
      await sql.write(0, dialect.ifAbsent(insertInto(tables.migration_names, row)));
    },
    async applied(table, schema) {
      if (!(await database.hasTable(table, schema))) return [];
      const query = database.knex.select('name').from(table);
      const text = (schema ? query.withSchema(schema) : query).toQuery();
      return (await sql.read<{ name: string }>(0, { sql: text })).map(({ name }) => name);
    },
  };
}
