import { homedir } from 'node:os';
import { join } from 'node:path';
import { eq } from 'drizzle-orm';
import * as mysqlCore from 'drizzle-orm/mysql-core';
import { drizzle as drizzleOnMysql } from 'drizzle-orm/mysql2';
import { drizzle } from 'drizzle-orm/node-postgres';
import { pgTable, text } from 'drizzle-orm/pg-core';
import { Kysely, MysqlDialect, PostgresDialect } from 'kysely';
import { DataSource, EntitySchema } from 'typeorm';
import { onMysql } from '../../support/stage';

/** What the tests ask of each library, on the table `items`. */
export interface Client {
  put(id: string): Promise<unknown>;
  has(id: string): Promise<boolean>;
  transaction(work: (inner: Client) => Promise<unknown>): Promise<unknown>;
  close?(): Promise<unknown>;
}

async function withDrizzle(pool): Promise<Client> {
  const items = onMysql ? mysqlCore.mysqlTable('items', { id: mysqlCore.text() }) : pgTable('items', { id: text() });
  const on = (db): Client => ({
    put: async (id) => db.insert(items).values({ id }),
    has: async (id) => (await db.select().from(items).where(eq(items.id, id))).length > 0,
    transaction: (work) => db.transaction((tx) => work(on(tx))),
  });
  return on(onMysql ? drizzleOnMysql(pool) : drizzle(pool));
}

function kyselyOn(pool) {
  if (onMysql) return new Kysely({ dialect: new MysqlDialect({ pool }) });
  const db = new Kysely({ dialect: new PostgresDialect({ pool }) });
  return db;
}

async function withKysely(pool): Promise<Client> {
  const on = (db): Client => ({
    put: (id) => db.insertInto('items').values({ id }).execute(),
    has: async (id) => (await db.selectFrom('items').selectAll().where('id', '=', id).execute()).length > 0,
    async transaction(work) {
      if (!db.isTransaction) {
        const trx = await db.startTransaction().execute();
        return work(on(trx)).then(
          () => trx.commit().execute(),
          (error) =>
            trx
              .rollback()
              .execute()
              .then(() => Promise.reject(error)),
        );
      }
      const inner = await db.savepoint('inner').execute();
      return work(on(inner)).then(
        () => inner.releaseSavepoint('inner').execute(),
        (error) =>
          inner
            .rollbackToSavepoint('inner')
            .execute()
            .then(() => Promise.reject(error)),
      );
    },
    close: () => db.destroy(),
  });
  return on(kyselyOn(pool));
}

export const Item = new EntitySchema({ name: 'items', columns: { id: { type: String, primary: true } } });

export async function typeormOn(pool, database) {
  const entities = [Item];
  if (onMysql)
    return new DataSource({ type: 'mysql', driver: { createPool: () => pool }, database, entities }).initialize();
  const driver = {
    Pool: function () {
      return pool;
    },
  };
  const source = await new DataSource({ type: 'postgres', driver, entities }).initialize();
  return source;
}

async function withTypeorm(pool, database): Promise<Client> {
  const source = await typeormOn(pool, database);
  const on = (manager): Client => ({
    put: (id) => manager.save(Item, { id }),
    has: (id) => manager.existsBy(Item, { id }),
    transaction: (work) => manager.transaction((inner) => work(on(inner))),
    close: () => source.destroy(),
  });
  return on(source.manager);
}

/** `.ci/add-prisma` puts it here. */
const PRISMA = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'mdb-container/prisma-7');

export function prismaOn(pool, schema) {
  /* eslint-disable @typescript-eslint/no-require-imports */
  const { PrismaPg } = require(join(PRISMA, 'node_modules/@prisma/adapter-pg'));
  const { PrismaClient } = require(join(PRISMA, 'client'));
  /* eslint-enable @typescript-eslint/no-require-imports */
  const prisma = new PrismaClient({ adapter: new PrismaPg(pool, { schema }) });
  return prisma;
}

async function withPrisma(pool, schema): Promise<Client> {
  const on = (prisma): Client => ({
    put: async (id) => prisma.item.upsert({ where: { id }, create: { id }, update: {} }),
    has: async (id) => (await prisma.item.findUnique({ where: { id } })) !== null,
    transaction: (work) => prisma.$transaction((tx) => work(on(tx)), { maxWait: 60_000, timeout: 60_000 }),
    close: () => prisma.$disconnect(),
  });
  return on(prismaOn(pool, schema));
}

/** Prisma's adapter for MySQL is built on another driver than mysql2. */
export const CLIENTS: Record<string, (pool, schema: string) => Promise<Client>> = {
  Drizzle: withDrizzle,
  Kysely: withKysely,
  TypeORM: withTypeorm,
  ...(!onMysql && { Prisma: withPrisma }),
};
