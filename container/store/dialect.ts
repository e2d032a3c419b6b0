import type { DatasourceModel } from '../../descriptors/model';
import type { Statement, Value } from './database';

export interface ColumnTypes {
  /** Short text that is only compared for equality, byte by byte, and may be part of a key. An index has three at most. */
  name: string;
  /** As `name`, for one of the store's own words, such as a state. */
  word: string;
  /** Text of any length. */
  text: string;
  bytes: string;
  /** A message's key, as bytes. */
  key: string;
  /** Primary keys that the database counts up: for many rows, and for few. */
  serial: string;
  smallSerial: string;
}

export interface IndexDefinition {
  name: string;
  table: string;
  columns: string;
  /** Leaves out the rows that are never looked up. A database without partial indexes may ignore it. */
  where?: string | undefined;
}

/** A row of the record of ids, in the order of `SEEN_COLUMNS`. The lineage is the last three, and may be left off. */
export type SeenRow = [
  key: string,
  source: number,
  stamp: number,
  digest: number | null,
  id: string | null,
  ...Value[],
];

export const SEEN_COLUMNS = 'message_key, source, stamp, digest, message_id';
export const LINEAGE_COLUMNS = 'caused_by, conversation, conversation_key';

/** The SQL that differs between databases. The rest is in `tables/`, in words that all of them read alike. */
export interface Dialect {
  readonly types: ColumnTypes;
  /** Ends a CREATE TABLE. */
  readonly tableOptions: string;
  /** An expression for the server's present time, in epoch milliseconds. */
  readonly now: string;
  /** Ends a query so that it locks its rows. */
  readonly forUpdate: string;
  /** The same, passing over rows that other transactions have locked. */
  readonly skipLocked: string;
  /** Ends a query in the application's transaction, where by default a plain one would read an old snapshot. */
  readonly latest: string;
  /** Statements to run before a query, so that its plan does not depend on the table's statistics. */
  readonly planHints: { inIndexOrder: Statement[]; byIndex: Statement[] };
  /** Where an old snapshot keeps deleted rows in an index: a query for the ids of this transaction (`own`) and of the `oldest` running. */
  readonly transactionIds?: Statement[];
  /** Whether the driver can hand over a query's rows before it has read them all. */
  readonly streamsRows: boolean;
  /** A table's name in full, so that no setting of the session can hide it. */
  table(name: string, schema: string | undefined): string;
  /** Follows a table in a query, and makes the query use that index. */
  useIndex(name: string): string;
  /** The LIMIT of a query that is to stop early along an index, whatever the statistics say. */
  firstRows(count: number): string;
  /** Starts a DELETE that must use an index, up to its WHERE. */
  deleteByIndex(table: string, index: string): string;
  /** Makes an insert of one row do nothing, and count 0, if its key exists. The transaction stays usable. */
  ifAbsent(insert: Statement): Statement;
  /** Follows an insert, and is followed by what to set if a row with these `columns` exists. */
  orUpdate(columns: string): string;
  /** Inserts those of these rows whose key is absent, and returns each such `message_key` as hex. */
  insertSeen(table: string, rows: SeenRow[]): Statement;
  /** Given the insert of a cursor, moves it on from `sequence`. The last statement counts 1 if the cursor was there. */
  advanceCursor(
    cursor: { table: string; line: string; insert(next: number): Statement },
    sequence: number,
    now: number,
  ): Statement[];
  /** An expression that selects a column of bytes, for `bytesOf` to read. */
  selectBytes(column: string): string;
  /** An expression that selects a message's key as hex. */
  selectKey(column: string): string;
  createIndex(index: IndexDefinition): string;
  /** Statements that rename all these tables or none, if `Database.alterOwnTables` runs them. */
  renameTables(names: [from: string, to: string][], schema: string | undefined): string[];
  /** A migration as a script for a person to run. */
  script(statements: string[], datasource: DatasourceModel): string[];
}

export function bytesOf(selected: Buffer | string | null): Buffer {
  return typeof selected === 'string' ? Buffer.from(selected, 'base64') : (selected ?? Buffer.alloc(0));
}
