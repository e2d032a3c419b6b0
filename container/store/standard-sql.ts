import type { Dialect } from './dialect';

type Shared =
  'returning' | 'insertAbsent' | 'distinct' | 'whereEquals' | 'updateSelected' | 'deleteSelected' | 'createIndex';

/** The wording that PostgreSQL and SQLite share. `eachOf` is a FROM clause with a `value` for each element of a JSON array. */
export function standardSql(eachOf: string): Pick<Dialect, Shared> {
  return {
    returning: (change, columns) => ({ ...change, sql: `${change.sql} returning ${columns}` }),

    insertAbsent({ table, shared, columns, rows }) {
      const fields = columns.map((_, at) =>
        typeof rows[0]![at] === 'number' ? `cast(value->>${at} as bigint)` : `value->>${at}`,
      );
      const sql = `insert into ${table} (${[...Object.keys(shared), ...columns].join(', ')})
        select ${[...Object.keys(shared).fill('?'), ...fields].join(', ')} from ${eachOf}
        where true on conflict do nothing returning ${columns[0]}`;
      return { sql, values: [...Object.values(shared), JSON.stringify(rows)], prepare: true };
    },

    // Hops from value to value along the index.
    distinct: (table, column, module) => ({
      sql: `with recursive hops (${column}) as (
          select min(${column}) from ${table} where module = ?
          union all
          select (select min(${column}) from ${table} where module = ? and ${column} > hops.${column})
          from hops where ${column} is not null
        ) select ${column} from hops where ${column} is not null`,
      values: [module, module],
    }),

    whereEquals: (change, column, query) => ({
      sql: `${change.sql} and ${column} = (${query.sql})`,
      values: [...(change.values ?? []), ...(query.values ?? [])],
    }),

    updateSelected: (table, column, select, set) => `update ${table} set ${set} where ${column} in (${select})`,
    deleteSelected: (table, column, select) => `delete from ${table} where ${column} in (${select})`,

    createIndex: ({ name, table, columns, where }) =>
      `create index ${name} on ${table} (${columns})${where ? ` where ${where}` : ''}`,
  };
}
