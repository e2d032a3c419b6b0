import { randomBytes } from 'node:crypto';
import { knex, type Knex } from 'knex';
import type { TestContainer } from 'mdb-container/testing';
import * as legacy from './legacy';

const url = process.env.MDB_TEST_DATABASE ?? '';
const postgres = url.startsWith('postgres') ? knex({ client: 'pg', connection: url }) : undefined;
const schemas: string[] = [];

/** A new schema if MDB_TEST_DATABASE is a postgres:// URL. Otherwise the kit makes its own SQLite file. */
export async function emptyDatabase(): Promise<Knex.Config | undefined> {
  if (!postgres) return undefined;
  const schema = `bank_${randomBytes(6).toString('hex')}`;
  await postgres.schema.createSchema(schema);
  schemas.push(schema);
  return { client: 'pg', connection: url, searchPath: [schema] };
}

export async function dropDatabases() {
  for (const schema of schemas) await postgres?.schema.dropSchema(schema, true);
  await postgres?.destroy();
}

/** Makes the transfer from checking to savings that `start` sets off lose a deadlock. */
export async function deadlocked(app: TestContainer, start: () => Promise<unknown>) {
  if (!postgres) {
    // SQLite has one writer, and so no deadlocks. This is the error that PostgreSQL gives.
    const deadlock = Object.assign(new Error('deadlock detected'), { code: '40P01' });
    jest.spyOn(legacy, 'moveMoney').mockRejectedValueOnce(deadlock);
    return void (await start());
  }
  await app.db.transaction(async (rival) => {
    // The first to look for a deadlock is its victim, and that must be the bean.
    await rival.raw("set local deadlock_timeout = '1min'");
    await rival('accounts').where({ name: 'savings' }).forUpdate();
    await start();
    const waitingForRival = 'select from pg_locks where pg_backend_pid() = any (pg_blocking_pids(pid))';
    while ((await rival.raw(waitingForRival)).rowCount === 0);
    await rival('accounts').where({ name: 'checking' }).forUpdate();
  });
}
