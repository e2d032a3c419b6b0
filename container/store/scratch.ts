import { randomBytes } from 'node:crypto';
import type { Knex } from 'knex';
import type { Database } from './database';

/** An empty database for one test, which leaves what the datasource holds alone and out of sight. */
export interface Scratch {
  database: Database;
  /** What to change in the datasource so as to reach it. */
  settings: Knex.Config;
  /** The instance that containers are to share, if they are not to open their own. */
  shared?: Knex;
  /** Closes the database and removes it. */
  remove(): Promise<void>;
}

export interface ScratchMaker {
  /** Whether a test needs a scratch database even if it did not ask for one. */
  isNeededFor?(given: Knex.Config): boolean;
  /** With `whole`, it is a database of its own, even where a schema would do for knex. */
  make(open: Open, given: Knex.Config, whole: boolean): Promise<Scratch>;
}

/** Opens the datasource with some of its settings changed. */
export type Open = (settings: Knex.Config) => Promise<Database>;

/** How to make, reach and remove a database on one kind of server. */
export interface DatabaseCommands {
  create(name: string): string;
  drop(name: string): string;
  moved(connection: object | string, name: string): object | string;
}

export async function scratchOnServer(
  open: Open,
  { connection }: Knex.Config,
  commands: DatabaseCommands,
): Promise<Scratch> {
  const name = scratchName();
  const settings = {
    connection:
      typeof connection === 'function'
        ? async () => commands.moved(await connection(), name)
        : commands.moved(connection!, name),
  } as Knex.Config;
  const onServer = async (sql: string): Promise<void> => {
    const server = await open({});
    try {
      await server.knex.raw(sql);
    } finally {
      await server.close();
    }
  };
  const drop = (): Promise<void> => onServer(commands.drop(name));

  await onServer(commands.create(name));
  const database = await open(settings).catch(async (error: unknown) => {
    await drop();
    throw error;
  });
  const remove = async (): Promise<void> => {
    try {
      await database.close();
    } finally {
      await drop();
    }
  };
  return { database, settings, remove };
}

export function scratchName(): string {
  return `mdb_kit_${randomBytes(8).toString('hex')}`;
}
