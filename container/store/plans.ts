import { read, type Database, type Lane, type Statement } from '../database/database';

/** Lasts to the end of the round trip, which is one implicit transaction. */
const NO_SORTING: Statement = { sql: "select set_config('enable_sort', 'off', true)", prepare: true };

/**
 * A LIMIT that PostgreSQL's planner cannot read. Expecting fewer rows than a plain limit, it would fetch and sort them
 * all, and statistics lag behind a sudden backlog. This way it expects to stop early, and follows the index's order.
 */
export function firstRows(count: number): string {
  return `limit (select ${count})`;
}

/** For a query with filters beyond its index's, which can make the planner expect one row and think any plan cheap. */
export async function readInIndexOrder<T>(database: Database, lane: Lane, statement: Statement): Promise<T[]> {
  if (database.dialect !== 'postgres') return read(database, lane, statement);
  const connection = await database.connect(lane, 'read');
  try {
    return (await connection.run([NO_SORTING, statement]))[1]!.rows as T[];
  } finally {
    connection.release();
  }
}
