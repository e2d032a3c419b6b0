import type { Result, Row, Statement } from '../database';

type Run = (statements: Statement[]) => Promise<Result[]>;

const DISTINCT = /mdb_distinct\((\w+), (\w+), \?\)/;
const HOPS_AT_ONCE = 4;

/** Stands for the query of a module's distinct values, which `runForEachValue` answers. */
export function distinctValues(table: string, column: string): string {
  return `mdb_distinct(${table}, ${column}, ?)`;
}

export function needsDistinctValues({ sql }: Statement): boolean {
  return sql.includes('mdb_distinct(');
}

/** Runs statements in order, of which at least one needs distinct values. */
export async function runWithDistinctValues(statements: Statement[], run: Run): Promise<Result[]> {
  const at = statements.findIndex(needsDistinctValues);
  const before = await run(statements.slice(0, at));
  return [...before, await runForEachValue(statements[at]!, run), ...(await run(statements.slice(at + 1)))];
}

/**
 * Runs a query once for each value, with that value as a constant. As one statement it would read every row: a
 * correlated subquery gets no range of an index, and GROUP BY skips rows only if the statistics happen to suggest it.
 */
async function runForEachValue({ sql, values = [] }: Statement, run: Run): Promise<Result> {
  const { 1: table, 2: column, index } = DISTINCT.exec(sql)!;
  const position = sql.slice(0, index).split('?').length - 1;
  const query = sql.replace(DISTINCT, `select ? as ${column}`);
  const uses = new RegExp(String.raw`\?|\bfound\.${column}\b`, 'g');
  const about = (value: string): Statement => {
    const given = values.with(position, value);
    return {
      sql: query.replace(uses, '?'),
      values: query.match(uses)!.map((use) => (use === '?' ? given.shift()! : value)),
    };
  };
  const found = await hop(table!, column!, values[position] as string, run);
  const rows = rowsOf(await run(found.map(about)));
  return { rows, count: rows.length };
}

async function hop(table: string, column: string, module: string, run: Run): Promise<string[]> {
  const next = (from: string, ...value: string[]): Statement[] => [
    {
      // A subquery of SET would lock its row, and so wait for any delivery that has written it.
      sql: `select (select ${column} from ${table} where module = ? and ${column} ${from}
        order by ${column} limit 1) into @mdb_hop`,
      values: [module, ...value],
    },
    { sql: 'select @mdb_hop as value' },
  ];
  const onwards = Array.from({ length: HOPS_AT_ONCE - 1 }, () => next('> @mdb_hop')).flat();
  const found: string[] = [];
  for (let first = next('>= ?', ''); ; first = next('> ?', found.at(-1)!)) {
    for (const { value } of rowsOf(await run([...first, ...onwards]))) {
      if (value === null) return found;
      found.push(value as string);
    }
  }
}

function rowsOf(results: Result[]): Row[] {
  return results.flatMap(({ rows }) => rows);
}
