import type { Dialect } from '../dialect';
import { standardSql } from '../standard-sql';

const SERIAL = 'integer primary key autoincrement';

export const SQLITE: Dialect = {
  ...standardSql({
    eachOf: 'json_each(?)',
    unhex: (text) => `unhex(${text})`,
    // Of null, `hex` would make empty text.
    selectKey: (column) => `nullif(lower(hex(${column})), '')`,
  }),
  types: { name: 'text', word: 'text', text: 'text', bytes: 'blob', key: 'blob', serial: SERIAL, smallSerial: SERIAL },
  now: "cast(unixepoch('subsec') * 1000 as integer)",
  forUpdate: '',
  skipLocked: '',
  latest: '',
  firstRows: (count) => `limit ${count}`,
  planHints: { inIndexOrder: [], byIndex: [] },
  streamsRows: false,
  table: (name) => name,
  useIndex: (name) => `indexed by ${name}`,
  deleteByIndex: (table, index) => `delete from ${table} indexed by ${index}`,
  selectBytes: (column) => column,
  renameTables: (names) => names.map(([from, to]) => `alter table ${from} rename to ${to}`),
  script: (statements) => ['begin', ...statements, 'commit'],
};
