import type { Dialect } from '../dialect';
import { standardSql } from '../standard-sql';

export const SQLITE: Dialect = {
  ...standardSql('json_each(?)'),
  types: { name: 'text', word: 'text', text: 'text', bytes: 'blob', serial: 'integer primary key autoincrement' },
  now: "cast(unixepoch('subsec') * 1000 as integer)",
  skipLocked: '',
  planHints: { inIndexOrder: [], byIndex: [] },
  streamsRows: false,
  selectBytes: (column) => column,
  script: (statements) => ['begin', ...statements, 'commit'],
};
