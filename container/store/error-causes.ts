/** Why a statement failed, where the statement itself is not at fault. Each database maps its own errors to these. */
export type ErrorCause =
  | 'lostConnection'
  /** A driver's own timeout stopped waiting for the statement, which goes on running and may yet succeed. */
  | 'unanswered'
  /** Another transaction was in the way. */
  | 'contention'
  /** Contention for which the server rolled everything back, and which the container's own statements can cause. */
  | 'conflict'
  /** A prepared statement that the server has forgotten, or whose result has changed its shape since. */
  | 'stalePlan'
  | 'connectionLimit'
  /** The server answers, but lacks what any work needs, such as room on its disk. */
  | 'serverTrouble';

export type DriverError = Partial<
  Record<'name' | 'message' | 'code' | 'originalCode' | 'errno' | 'sqlState' | 'fatal' | 'routine', unknown>
>;

export function byCause(codes: Partial<Record<ErrorCause, string[]>>): Map<unknown, ErrorCause> {
  return new Map(Object.entries(codes).flatMap(([cause, list]) => list.map((code) => [code, cause as ErrorCause])));
}
