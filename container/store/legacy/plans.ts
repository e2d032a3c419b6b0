import { read, type Database, type Lane, type Statement } from '../database';

/**
 * A LIMIT that PostgreSQL's planner cannot read. Expecting fewer rows than a plain limit, it would fetch and sort them
 * all, and statistics lag behind a sudden backlog. This way it expects to stop early, and follows the index's order.
 */
export function firstRows(count: number): string {
  return `limit (select ${count})`;
}

/** For a query with filters beyond its index's, which can make the planner expect one row and think any plan cheap. */
export function readInIndexOrder<T>(database: Database, lane: Lane, statement: Statement): Promise<T[]> {
  return read(database, lane, ...database.dialect.planHints.inIndexOrder, statement);
}

/** For a query that takes longer to plan than to run. It is planned once, as if its table were large. */
export function readByIndex<T>(database: Database, lane: Lane, statement: Statement): Promise<T[]> {
  return read(database, lane, ...database.dialect.planHints.byIndex, { ...statement, prepare: true });
}
