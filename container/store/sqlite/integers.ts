import { MdbError } from '../../../beans/errors';
import type { Row } from '../database';

// SQLite's integers have 64 bits, and its drivers pass them as JavaScript numbers, which have 53.

const MOST_INTEGER = 2 ** 63;

/** A REAL of this size looks the same, since the driver does not tell a value's type. */
export function mayBeRounded(value: unknown): boolean {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= MOST_INTEGER;
}

/** sqlite3 binds a bigint as NULL. An integer column reads the digits of a large one exactly. */
export function withoutBigint(value: unknown): unknown {
  if (typeof value !== 'bigint') return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

export function refuseRounded(rows: Row[]): void {
  for (const row of rows) {
    for (const column in row) {
      if (!mayBeRounded(row[column])) continue;
      throw new MdbError(
        'MDB_UNSUPPORTED',
        `The column ${JSON.stringify(column)} has a number beyond 2^53, which SQLite's driver may have rounded; ` +
          'select it with cast(... as text), or keep it in a text column',
      );
    }
  }
}
