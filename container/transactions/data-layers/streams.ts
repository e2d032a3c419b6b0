import type { EventEmitter } from 'node:events';
import { Writable } from 'node:stream';
import { MdbError } from '../../../beans/errors';

/**
 * A stream occupies its connection. When another statement needs that, as one in the reader's own loop does, the
 * rest of the rows are read into memory, up to this many.
 */
export const MAX_ROWS_AHEAD = 500_000;

export function tooFarAheadError(): MdbError {
  return new MdbError(
    'MDB_TOO_LARGE',
    `Another statement needs the connection of a stream that has over ${MAX_ROWS_AHEAD} rows left; ` +
      'read them in pages, each with a query of its own',
  );
}

/** Passes rows on at the reader's pace or, after `readAhead`, as fast as they come. */
class Conduit extends Writable {
  private ahead = false;
  private proceed: (() => void) | undefined;

  constructor(private readonly stream: Writable) {
    super({ objectMode: true });
    stream.on('drain', () => this.goOn()).once('close', () => this.destroy());
    // This is how the driver's stream learns that its reader has left.
    this.once('pipe', (source) => this.once('close', () => source.destroy()));
    this.on('error', (error) => stream.destroy(error));
  }

  readonly readAhead = (): void => {
    this.ahead = true;
    this.goOn();
  };

  override _write(row: unknown, _: unknown, done: (error?: Error) => void): void {
    if (this.stream.writableLength > MAX_ROWS_AHEAD) done(tooFarAheadError());
    else if (this.stream.write(row) || this.ahead) done();
    else this.proceed = done;
  }

  override _final(done: () => void): void {
    this.stream.end();
    done();
  }

  private goOn(): void {
    const { proceed } = this;
    this.proceed = undefined;
    proceed?.();
  }
}

/** Tells the stream of a failure, once. knex leaves that to the driver, which a refused query never reaches. */
export async function feeding(stream: Writable, feed: () => Promise<unknown>): Promise<void> {
  let told = false;
  // Also keeps an error from ending the process when the stream has no reader left.
  stream.on('error', () => (told = true));
  try {
    await feed();
  } catch (error) {
    if (!told) stream.destroy(error as Error);
    throw error;
  }
}

/**
 * Waits for a cursor. knex's own promise settles only when the last row has been read, so a reader that leaves early,
 * or one that has stalled when the connection is cut, would keep the connection for ever.
 */
export async function fromCursor(
  stream: Writable,
  driver: EventEmitter,
  open: (into: Writable) => Promise<unknown>,
  whenWanted: (hurry: () => void) => void,
): Promise<void> {
  if (stream.destroyed) return;
  const conduit = new Conduit(stream);
  whenWanted(conduit.readAhead);
  let onLost!: (error: Error) => void;
  try {
    await new Promise((resolve, reject) => {
      driver.once('error', (onLost = reject));
      conduit.once('error', reject).once('close', resolve);
      open(conduit).then(resolve, reject);
    });
  } finally {
    driver.off('error', onLost);
  }
}

/** SQLite's drivers read every row first, so the connection is free before the reader starts. */
export function fromRows(stream: Writable, rows: unknown[]): void {
  if (stream.destroyed) return;
  for (const row of rows) stream.write(row);
  stream.end();
}
