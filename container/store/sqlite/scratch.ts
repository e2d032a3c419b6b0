import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { write, type Database } from '../database';
import type { ScratchMaker } from '../scratch';
import { migrateTables } from '../migrate';

/** A database file with the container's tables, which is quicker to copy than to make again. */
let blank: Buffer | undefined;

async function blankOf(database: Database, filename: string): Promise<Buffer> {
  await migrateTables(database);
  await write(database, 0, [{ sql: 'pragma wal_checkpoint(truncate)' }]);
  return readFileSync(filename);
}

export const SCRATCH_FILE: ScratchMaker = {
  // In memory there is one connection, and a test's read would wait for a bean's open transaction.
  isNeededFor: ({ connection }) => (connection as { filename: string }).filename === ':memory:',

  async make(open) {
    const directory = mkdtempSync(join(tmpdir(), 'mdb-kit-'));
    const filename = join(directory, 'scratch.db');
    const settings = { connection: { filename } };
    let database: Database | undefined;
    const remove = async (): Promise<void> => {
      await database?.close();
      rmSync(directory, { recursive: true, force: true });
    };
    try {
      if (blank) writeFileSync(filename, blank);
      database = await open(settings);
      // No simulated crash can lose what the system has not yet written. Containers borrow this one connection.
      await write(database, 0, [{ sql: 'pragma synchronous = OFF' }]);
      blank ??= await blankOf(database, filename);
      return { database, settings, shared: database.knex, remove };
    } catch (error) {
      await remove();
      throw error;
    }
  },
};
