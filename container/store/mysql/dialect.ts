import type { Row, Statement } from '../database';
import { LINEAGE_COLUMNS, SEEN_COLUMNS, type Dialect } from '../dialect';

/** The most characters in a column of the type `name`. Three of them, a word and a number fill an InnoDB index's key. */
export const MAX_NAME_LENGTH = 250;

/** An insert that fails on a duplicate, which leaves the transaction open. INSERT IGNORE would hide other errors too. */
export interface MysqlStatement extends Statement {
  /** A duplicate counts as 0 rows. */
  ifAbsent?: boolean;
  /** An insert of several rows: what it returns for each, and each on its own, for when one of them exists. */
  batch?: { returned: Row[]; oneByOne(): Statement[] };
}

// The usual collations ignore case or trailing spaces. Each server reads only its own comment.
const EXACT = 'character set utf8mb4 /*!80017 collate utf8mb4_0900_bin */ /*M! collate utf8mb4_nopad_bin */';

export function quoted(identifier: string): string {
  return `\`${identifier.replaceAll('`', '``')}\``;
}

function table(name: string, database: string | undefined): string {
  return database === undefined ? name : `${quoted(database)}.${name}`;
}

const ifAbsent = (insert: Statement): MysqlStatement => ({ ...insert, ifAbsent: true });

export const MYSQL: Dialect = {
  types: {
    name: `varchar(${MAX_NAME_LENGTH}) ${EXACT}`,
    word: `varchar(16) ${EXACT}`,
    text: `longtext ${EXACT}`,
    bytes: 'longblob',
    key: 'varbinary(24)',
    serial: 'bigint not null auto_increment primary key',
    smallSerial: 'integer not null auto_increment primary key',
  },
  tableOptions: ' engine = InnoDB row_format = dynamic',
  now: "(timestampdiff(microsecond, '1970-01-01', utc_timestamp(6)) div 1000)",
  forUpdate: 'for update',
  skipLocked: 'for update skip locked',
  latest: 'for update',
  firstRows: (count) => `limit ${count}`,
  planHints: { inIndexOrder: [], byIndex: [] },
  streamsRows: true,
  table,
  useIndex: (name) => `force index (${name})`,
  // Only the form for several tables takes a hint. Without one, a small table is scanned, and each row waited for.
  deleteByIndex: (name, index) => `delete ${name} from ${name} force index (${index})`,
  ifAbsent,
  orUpdate: () => 'on duplicate key update',

  insertSeen(name, rows): MysqlStatement {
    const [insert, tuple] = [`insert into ${name} (${SEEN_COLUMNS}, ${LINEAGE_COLUMNS})`, '(?, ?, ?, ?, ?, ?, ?, ?)'];
    const values = rows.map(([key, source, stamp, digest, id, cause = null, conversation = null, found = null]) => {
      return [Buffer.from(key, 'hex'), source, stamp, digest, id, cause, conversation, found];
    });
    return {
      sql: `${insert} values ${rows.map(() => tuple).join(', ')}`,
      values: values.flat(),
      batch: {
        returned: rows.map(([key]) => ({ message_key: key })),
        oneByOne: () => values.map((one) => ifAbsent({ sql: `${insert} values ${tuple}`, values: one })),
      },
    };
  },

  // The count of an upsert cannot tell an insert from a row that stayed as it was.
  advanceCursor({ table: name, line, insert }, sequence, now) {
    const { sql, values = [] } = insert(sequence);
    return [
      { sql: `${sql} on duplicate key update moved_at = ?`, values: [...values, now] },
      { sql: `update ${name} set next = ? where line = ? and next = ?`, values: [sequence + 1, line, sequence] },
    ];
  },

  selectBytes: (column) => column,
  selectKey: (column) => `lower(hex(${column}))`,
  createIndex: ({ name, table, columns }) => `create index ${name} on ${table} (${columns})`,
  renameTables: (names, database) => [
    `rename table ${names.map(([from, to]) => `${table(from, database)} to ${table(to, database)}`).join(', ')}`,
  ],
  script: (statements) => [...statements, 'commit'],
};
