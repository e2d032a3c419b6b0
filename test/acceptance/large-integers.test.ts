import { onSqlite, stage } from '../support/stage';

const LARGE = '9007199254740993';

async function deployWithAccounts() {
  await stage.db.raw(`create table accounts (id ${onSqlite ? 'integer' : 'bigint'} primary key, cents bigint)`);
  return stage.deploy({});
}

test('a bigint is written and compared with every digit', async () => {
  const { db } = await deployWithAccounts();
  await db('accounts').insert([
    { id: BigInt(LARGE), cents: 5n },
    { id: BigInt(LARGE) - 1n, cents: 6n },
  ]);
  const centsOf = async (id) => (await db('accounts').where({ id }).pluck('cents')).map(Number);
  expect([await centsOf(BigInt(LARGE)), await centsOf(LARGE)]).toEqual([[5], [5]]);
});

(onSqlite ? test : test.skip)('on SQLite, a result that may be rounded is refused, however it is read', async () => {
  const app = await deployWithAccounts();
  expect(await app.db('accounts').insert({ id: LARGE })).toEqual([LARGE]);
  for (const read of [
    (db) => db('accounts').first(),
    (db) => db.raw('select -id as id from accounts'),
    (db) => db('accounts').update({ cents: 1 }).returning('id'),
    (db) => db('accounts').stream().toArray(),
  ]) {
    await expect(app.transaction(({ db }) => read(db))).rejects.toThrow(/"id" has a number beyond 2\^53.*cast/);
  }
  const others = await app.db.raw('select cast(id as text) as id, 1e30 as mass, cents from accounts');
  expect(others).toEqual([{ id: LARGE, mass: 1e30, cents: null }]);
});
