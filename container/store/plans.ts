/**
 * A LIMIT that PostgreSQL's planner cannot read. Expecting fewer rows than a plain limit, it would fetch and sort them
 * all, and statistics lag behind a sudden backlog. This way it expects to stop early, and follows the index's order.
 */
export function firstRows(count: number | '?'): string {
  return `limit (select cast(${count} as integer))`;
}
