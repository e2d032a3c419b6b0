import type { DatasourceModel } from '../../descriptors/model';
import type { Statement } from './database';

export interface ColumnTypes {
  /** Short text that is only compared for equality, byte by byte, and may be part of a key. An index has three at most. */
  name: string;
  /** As `name`, for one of the store's own words, such as a state. */
  word: string;
  /** Text of any length. */
  text: string;
  bytes: string;
  /** A primary key that the database counts up. */
  serial: string;
}

export interface IndexDefinition {
  name: string;
  table: string;
  columns: string;
  /** Leaves out the rows that are never looked up. A database without partial indexes may ignore it. */
  where?: string;
}

export interface RowBatch {
  table: string;
  /** The columns that have one value in every row. */
  shared: Record<string, string>;
  columns: string[];
  rows: (readonly (string | number | null)[])[];
}

/** The SQL that differs between databases. The store writes all other SQL once, for all of them. */
export interface Dialect {
  readonly types: ColumnTypes;
  /** An expression for the server's present time, in epoch milliseconds. */
  readonly now: string;
  /** Ends a sub-select so that it passes over rows that other transactions have locked. */
  readonly skipLocked: string;
  /** Statements to run before a query, so that its plan does not depend on the table's statistics. */
  readonly planHints: { inIndexOrder: Statement[]; byIndex: Statement[] };
  /** Where an old snapshot keeps deleted rows in an index: a query for the ids of this transaction (`own`) and of the `oldest` running. */
  readonly transactionIds?: Statement[];
  /** Whether the driver can hand over a query's rows before it has read them all. */
  readonly streamsRows: boolean;
  /** Inserts the rows whose key is absent, and returns the first column of each. */
  insertAbsent(batch: RowBatch): Statement;
  /** Makes a change to one row return `columns` of it. `row` finds that row afterwards, as in `mdb_once where key = ?`. */
  returning(change: Statement, columns: string, row: Statement): Statement;
  /**
   * A query for a module's distinct values of the column that follows `module` in an index. It reads one row for each.
   * A query around it names it `found`, and must treat each of its rows alone.
   */
  distinct(table: string, column: string, module: string): Required<Pick<Statement, 'sql' | 'values'>>;
  /** Narrows a change, which ends in a WHERE, to the rows whose `column` is the one value that a query of the same table gives. */
  whereEquals(change: Statement, column: string, query: Statement): Statement;
  /** Changes the rows whose `column` a query of the same table returns. `set` may hold no `?`. */
  updateSelected(table: string, column: string, select: string, set: string): string;
  /** Deletes the rows whose `column` a query of the same table returns. */
  deleteSelected(table: string, column: string, select: string): string;
  /** An expression that selects a column of bytes, for `bytesOf` to read. */
  selectBytes(column: string): string;
  createIndex(index: IndexDefinition): string;
  /** A migration as a script for a person to run. */
  script(statements: string[], datasource: DatasourceModel): string[];
}

export function bytesOf(selected: Buffer | string | null): Buffer {
  return typeof selected === 'string' ? Buffer.from(selected, 'base64') : (selected ?? Buffer.alloc(0));
}
