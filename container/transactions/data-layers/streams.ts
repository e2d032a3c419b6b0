import type { EventEmitter } from 'node:events';
import type { Writable } from 'node:stream';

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
export async function fromCursor(stream: Writable, driver: EventEmitter, open: () => Promise<unknown>): Promise<void> {
  if (stream.destroyed) return;
  let onLost!: (error: Error) => void;
  try {
    await new Promise((resolve, reject) => {
      driver.once('error', (onLost = reject));
      stream.once('close', resolve);
      open().then(resolve, reject);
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
