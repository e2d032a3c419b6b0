import { LINEAGE_COLUMNS, SEEN_COLUMNS, type Dialect } from './dialect';

type Shared = 'tableOptions' | 'ifAbsent' | 'orUpdate' | 'insertSeen' | 'advanceCursor' | 'createIndex';

interface Words {
  /** A FROM clause with a `value` for each element of a JSON array. */
  eachOf: string;
  unhex(text: string): string;
  selectKey: Dialect['selectKey'];
}

/** The SQL that PostgreSQL and SQLite share. */
export function standardSql({ eachOf, unhex, selectKey }: Words): Pick<Dialect, Shared | 'selectKey'> {
  const number = (at: number): string => `cast(value->>${at} as bigint)`;
  const fields = [
    unhex('value->>0'),
    number(1),
    number(2),
    number(3),
    'value->>4',
    'value->>5',
    'value->>6',
    number(7),
  ];
  return {
    selectKey,
    tableOptions: '',
    ifAbsent: (insert) => ({ ...insert, sql: `${insert.sql} on conflict do nothing` }),
    orUpdate: (columns) => `on conflict (${columns}) do update set`,

    insertSeen: (table, rows) => ({
      sql: `insert into ${table} (${SEEN_COLUMNS}, ${LINEAGE_COLUMNS}) select ${fields.join(', ')} from ${eachOf}
        where true on conflict do nothing returning ${selectKey('message_key')} as message_key`,
      values: [JSON.stringify(rows)],
      prepare: true,
    }),

    advanceCursor({ insert }, sequence) {
      const { sql, values = [] } = insert(sequence + 1);
      const move = 'set next = excluded.next, moved_at = excluded.moved_at where mdb_sequences.next = ?';
      return [{ sql: `${sql} on conflict (line) do update ${move}`, values: [...values, sequence], prepare: true }];
    },

    createIndex: ({ name, table, columns, where }) =>
      `create index ${name} on ${table} (${columns})${where ? ` where ${where}` : ''}`,
  };
}
