import type { Row } from '../database';

type Run = (sql: string) => Promise<Row[]>;

/** Those that belong to a connection and can change a result. The others are kept in the file, or only tune it. */
const PRAGMAS = `query_only foreign_keys recursive_triggers ignore_check_constraints reverse_unordered_selects
  legacy_alter_table trusted_schema read_uncommitted locking_mode synchronous busy_timeout`.split(/\s+/);

const REMOVALS = `select 'drop ' || type || ' if exists temp."' || replace(name, '"', '""') || '"' as sql
    from sqlite_temp_master where name not glob 'sqlite_*'
  union all select 'detach "' || replace(name, '"', '""') || '"' from pragma_database_list where seq > 1`;

async function removals(run: Run): Promise<string[]> {
  return (await run(REMOVALS)).map(({ sql }) => sql as string);
}

/**
 * Notes a connection's pragmas, temporary tables and attached databases, and resolves with what puts them back. A new
 * connection would not do, since a database in memory lives on this one.
 */
export async function noteSession(run: Run): Promise<() => Promise<void>> {
  const settings: string[] = [];
  for (const name of PRAGMAS)
    settings.push(`pragma ${name} = ${Object.values((await run(`pragma ${name}`))[0]!)[0] as string}`);
  const [like] = await run("select 'a' not like 'A' as exact");
  settings.push(`pragma case_sensitive_like = ${like!.exact as number}`);
  const earlier = await removals(run);
  return async () => {
    for (const sql of settings) await run(sql);
    for (const sql of await removals(run)) if (!earlier.includes(sql)) await run(sql);
  };
}
