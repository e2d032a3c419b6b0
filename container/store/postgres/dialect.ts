import type { Statement } from '../database';
import type { Dialect } from '../dialect';
import { standardSql } from '../standard-sql';

/** They last to the end of the transaction. */
function plannerSettings(settings: Record<string, string>): Statement[] {
  const calls = Object.entries(settings).map(([name, value]) => `set_config('${name}', '${value}', true)`);
  return [{ sql: `select ${calls.join(', ')}`, prepare: true }];
}

export function quoted(identifier: string): string {
  return `"${identifier.replaceAll('"', '""')}"`;
}

/** Names the schema of each `mdb_` table, so that no `search_path` can hide it. */
export function inSchema(sql: string, schema: string | undefined): string {
  if (schema === undefined) return sql;
  const table = /\b(?:from|into|update|join|on|table(?: if not exists)?)\s+(?=mdb_)/g;
  return sql.replace(table, (keyword) => `${keyword}${quoted(schema)}.`);
}

export const POSTGRES: Dialect = {
  ...standardSql('jsonb_array_elements(?::jsonb)'),
  types: {
    name: 'text collate "C"',
    word: 'text collate "C"',
    text: 'text',
    bytes: 'bytea',
    serial: 'bigint generated always as identity primary key',
  },
  now: 'cast(extract(epoch from clock_timestamp()) * 1000 as bigint)',
  skipLocked: 'for update skip locked',
  planHints: {
    inIndexOrder: plannerSettings({ enable_sort: 'off', jit: 'off' }),
    byIndex: plannerSettings({
      enable_seqscan: 'off',
      enable_bitmapscan: 'off',
      plan_cache_mode: 'force_generic_plan',
      jit: 'off',
    }),
  },
  transactionIds: [
    { sql: 'select txid_current() as own, txid_snapshot_xmin(txid_current_snapshot()) as oldest', prepare: true },
  ],
  streamsRows: true,
  // A plain bytea follows the setting `bytea_output`, and as hex the largest body exceeds Node's longest string.
  selectBytes: (column) => `encode(${column}, 'base64')`,
  script: (statements, { schema }) => [
    'begin',
    ...(schema === undefined ? [] : [`create schema if not exists ${quoted(schema)}`]),
    ...statements.map((sql) => inSchema(sql, schema)),
    'commit',
  ],
};
