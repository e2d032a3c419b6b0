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

function table(name: string, schema: string | undefined): string {
  return schema === undefined ? name : `${quoted(schema)}.${name}`;
}

export const POSTGRES: Dialect = {
  ...standardSql({
    eachOf: 'jsonb_array_elements(?::jsonb)',
    unhex: (text) => `decode(${text}, 'hex')`,
    selectKey: (column) => `encode(${column}, 'hex')`,
  }),
  types: {
    name: 'text collate "C"',
    word: 'text collate "C"',
    text: 'text',
    bytes: 'bytea',
    key: 'bytea',
    serial: 'bigint generated always as identity primary key',
    smallSerial: 'integer generated always as identity primary key',
  },
  now: 'cast(extract(epoch from clock_timestamp()) * 1000 as bigint)',
  forUpdate: 'for update',
  skipLocked: 'for update skip locked',
  latest: '',
  // Expecting fewer rows than a limit that it can read, the planner would fetch and sort them all.
  firstRows: (count) => `limit (select ${count})`,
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
  table,
  useIndex: () => '',
  deleteByIndex: (name) => `delete from ${name}`,
  renameTables: (names, schema) => names.map(([from, to]) => `alter table ${table(from, schema)} rename to ${to}`),
  // A plain bytea follows the setting `bytea_output`, and as hex the largest body exceeds Node's longest string.
  selectBytes: (column) => `encode(${column}, 'base64')`,
  script: (statements, { schema }) => [
    'begin',
    ...(schema === undefined ? [] : [`create schema if not exists ${quoted(schema)}`]),
    ...statements,
    'commit',
  ],
};
