import type { Statement } from '../database';
import type { Dialect } from '../dialect';
import { distinctValues } from './distinct';
import { MAX_NAME_LENGTH, spell } from './spelling';

/** What MySQL needs more than one statement for. */
export interface MysqlStatement extends Statement {
  /** Runs before this one. */
  first?: Statement;
  /** Gives the rows to return, if this statement changed one. */
  readBack?: Statement;
  /** An insert of several rows: what it returns for each, and each on its own, for when one of them exists. */
  batch?: { returned: Record<string, unknown>[]; oneByOne(): Statement[] };
}

// The usual collations ignore case or trailing spaces. Each server reads only its own comment.
const EXACT = 'character set utf8mb4 /*!80017 collate utf8mb4_0900_bin */ /*M! collate utf8mb4_nopad_bin */';

export function isRecord(sql: string): boolean {
  return /^insert into mdb_(migrations|additions)\b/.test(sql);
}

export const MYSQL: Dialect = {
  types: {
    name: `varchar(${MAX_NAME_LENGTH}) ${EXACT}`,
    word: `varchar(16) ${EXACT}`,
    text: `longtext ${EXACT}`,
    bytes: 'longblob',
    serial: 'bigint not null auto_increment primary key',
  },
  now: "(timestampdiff(microsecond, '1970-01-01', utc_timestamp(6)) div 1000)",
  skipLocked: 'for update skip locked',
  planHints: { inIndexOrder: [], byIndex: [] },
  streamsRows: true,

  insertAbsent({ table, shared, columns, rows }): MysqlStatement {
    const names = [...Object.keys(shared), ...columns];
    const [insert, tuple] = [`insert into ${table} (${names.join(', ')}) values`, `(${names.fill('?').join(', ')})`];
    const values = rows.map((row) => [...Object.values(shared), ...row]);
    return {
      sql: `${insert} ${rows.map(() => tuple).join(', ')}`,
      values: values.flat(),
      batch: {
        returned: rows.map(([first]) => ({ [columns[0]!]: first })),
        oneByOne: () => values.map((one) => ({ sql: `${insert} ${tuple} on conflict do nothing`, values: one })),
      },
    };
  },

  // A plain read might give the row as it was when the transaction began.
  returning: (change, columns, row): MysqlStatement => ({
    ...change,
    readBack: { sql: `select ${columns} from ${row.sql} for update`, values: row.values },
  }),

  distinct: (table, column, module) => ({
    sql: distinctValues(table, column),
    values: [module],
  }),

  whereEquals: (change, column, query): MysqlStatement => ({
    first: { sql: `set @mdb_value = (${query.sql})`, values: query.values },
    sql: `${change.sql} and ${column} = @mdb_value`,
    values: change.values,
  }),

  updateSelected: (table, column, select, set) => `update ${joined(table, column, select)} set ${set}`,
  deleteSelected: (table, column, select) => `delete ${table} from ${joined(table, column, select)}`,
  selectBytes: (column) => column,
  createIndex: ({ name, table, columns }) => `create index ${name} on ${table} (${columns})`,

  // DDL commits at once, so a step is recorded only when it is complete.
  script: (statements) =>
    [...statements.filter((sql) => !isRecord(sql)), ...statements.filter(isRecord), 'commit'].map((sql) =>
      spell(sql).parts.join(''),
    ),
};

/** With IN, the server would refuse the query, or scan and lock the whole table. */
function joined(table: string, column: string, select: string): string {
  return `(${select}) as selected straight_join ${table} on ${table}.${column} = selected.${column}`;
}
