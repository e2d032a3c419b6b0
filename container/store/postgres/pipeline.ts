import type { Duplex } from 'node:stream';
import type { Result, Row, Statement } from '../database';
import { holdWrites } from '../held-writes';
import type { Server } from './server';

/** The protocol writer that pg hands to a custom query. */
export interface Wire {
  stream: Duplex;
  parse(message: { name: string; text: string }): void;
  bind(message: { statement: string; values: (string | Buffer | null)[] }): void;
  describe(message: { type: 'P' }): void;
  execute(message: object): void;
  close(message: { type: 'S'; name: string }): void;
  sync(): void;
}

interface Column {
  name: string;
  dataTypeID: number;
}

const INTEGERS = new Set([20, 21, 23]);

/** Several statements with their parameters in one round trip, as a pg "submittable". */
export class Pipeline {
  written = false;
  private readonly results: Result[] = [];
  private readonly parsed: string[] = [];
  private columns: Column[] = [];
  private rows: Row[] = [];

  /** `prepared` holds the names that the connection knows. */
  constructor(
    private readonly statements: Statement[],
    private readonly server: Server,
    private readonly prepared: Set<string>,
    // pg wraps this member when `query_timeout` is set.
    public callback: (error: Error | null, results?: Result[]) => void,
  ) {}

  /** pg calls this when the query before has been answered. It does nothing if it was called sooner. */
  submit(wire: Wire): void {
    if (this.written) return;
    this.written = true;
    holdWrites(wire.stream);
    for (const statement of this.statements) {
      const { text, name: ownName, returnsRows } = this.server.word(statement);
      const name = statement.prepare && this.server.prepares ? ownName : '';
      if (!name) wire.parse({ name, text });
      else if (!this.prepared.has(name) && !this.parsed.includes(name)) {
        // An earlier pipeline may have parsed it and then failed. Closing an unknown name is no error.
        wire.close({ type: 'S', name });
        wire.parse({ name, text });
        this.parsed.push(name);
      }
      wire.bind({ statement: name, values: statement.values?.map((value) => this.encode(value)) ?? [] });
      if (returnsRows) wire.describe({ type: 'P' });
      wire.execute({});
    }
    wire.sync();
  }

  handleRowDescription({ fields }: { fields: Column[] }): void {
    this.columns = fields;
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    const row: Row = {};
    this.columns.forEach(({ name, dataTypeID }, index) => (row[name] = this.decode(fields[index]!, dataTypeID)));
    this.rows.push(row);
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.results.push({ rows: this.rows, count: Number(text.slice(text.lastIndexOf(' ') + 1)) || 0, command: text });
    this.rows = [];
  }

  handleError(error: Error): void {
    this.callback(error);
  }

  handleReadyForQuery(): void {
    for (const name of this.parsed) this.prepared.add(name);
    this.callback(null, this.results);
  }

  private encode(value: string | number | Buffer | null): string | Buffer | null {
    if (typeof value === 'number') return String(value);
    return typeof value === 'string' ? (this.server.repertoire?.encode(value) ?? value) : value;
  }

  private decode(text: string | null, type: number): unknown {
    if (text === null) return null;
    return INTEGERS.has(type) ? Number(text) : (this.server.repertoire?.decode(text) ?? text);
  }
}
