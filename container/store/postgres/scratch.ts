import { write } from '../database';
import {
  scratchName,
  scratchOnServer,
  type DatabaseCommands,
  type Open,
  type Scratch,
  type ScratchMaker,
} from '../scratch';

function movedUrl(url: string, name: string): string {
  return url.replace(/^(\w+:\/\/[^/?]*)[^?]*/, `$1/${name}`);
}

const COMMANDS: DatabaseCommands = {
  create: (name) => `create database ${name}`,
  drop: (name) => `drop database ${name} with (force)`,
  moved(connection, database) {
    if (typeof connection === 'string') return movedUrl(connection, database);
    // pg prefers what a URL says.
    const { connectionString: url } = connection as { connectionString?: string };
    return { ...connection, database, ...(url && { connectionString: movedUrl(url, database) }) };
  },
};

/** Quicker than a database, and needs no right to create one. */
async function scratchSchema(open: Open): Promise<Scratch> {
  const schema = scratchName();
  const settings = { searchPath: [schema] };
  const database = await open(settings);
  const run = (sql: string): Promise<unknown> => write(database, 0, [{ sql }]);
  await run(`create schema ${schema}`).catch(async (error: unknown) => {
    await database.close();
    throw error;
  });
  const remove = async (): Promise<void> =>
    void (await run(`drop schema ${schema} cascade`).finally(() => database.close()));
  return { database, settings, remove };
}

export const POSTGRES_SCRATCH: ScratchMaker = {
  make: (open, given, whole) => (whole ? scratchOnServer(open, given, COMMANDS) : scratchSchema(open)),
};
