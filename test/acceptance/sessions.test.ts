import { testContainer } from 'mdb-container/testing';
import { bmt, codeOf, failureOf, inListener } from '../support/beans';
import { effect, latch, onMysql, onPostgres, onSqlite, stage } from '../support/stage';

const first = async (db, sql) => {
  const result = await db.raw(sql);
  return Object.values((onPostgres ? result.rows : onMysql ? result[0] : result)[0] ?? {})[0];
};
const onServers = onSqlite ? test.skip : test;
const oneConnection = (pool = {}) => ({ datasource: { connection: stage.datasource, pool: { max: 1, ...pool } } });

const TENANT = "select coalesce(current_setting('app.tenant', true), '')";
const LOCKS = 'select count(*) from pg_locks where objid = 7 and pid = pg_backend_pid()';
/** What a bean leaves in its session, and a query that would show it. */
const LEFT = onPostgres
  ? [
      ["set timezone = 'Asia/Tokyo'", 'show timezone'],
      ['set role pg_monitor', 'select current_user'],
      ["select set_config('app.tenant', 'acme', false)", TENANT],
      ['insert into effects (id) values (choose_tenant())', TENANT],
      ['create temp table scratch (n int)', "select to_regclass('scratch')::text"],
      ['insert into effects (id) values (take_lock())', LOCKS],
      ['insert into effects (id) values (make_scratch())', "select to_regclass('scratch')::text"],
      ['insert into effects (id) values (take_role())', 'select current_user'],
      ['select pg_advisory_lock(7)', LOCKS],
    ]
  : onMysql
    ? [
        ['use information_schema', 'select database()'],
        ["set time_zone = '+09:00'", 'select @@time_zone'],
        ['set names latin1', 'select @@character_set_client'],
        ["select @tenant := 'acme'", 'select concat(@tenant is null)'],
        ['select choose_tenant()', 'select concat(@tenant is null)'],
        ['insert into effects (id) values (choose_tenant())', 'select concat(@tenant is null)'],
        ['select get_lock(database(), 0)', 'select is_free_lock(database())'],
      ]
    : [
        ['pragma case_sensitive_like = 1', "select 'a' like 'A'"],
        ['pragma recursive_triggers = 1', 'pragma recursive_triggers'],
        ['create temp table scratch (n int)', "select count(*) from sqlite_temp_master where name = 'scratch'"],
      ];

async function createFunction() {
  if (onPostgres)
    for (const [name, body] of Object.entries({
      choose_tenant: "set app.tenant = 'acme'",
      take_lock: 'perform pg_advisory_lock(7)',
      make_scratch: 'create temp table scratch (n int)',
      take_role: 'set role pg_write_all_data',
    }))
      await stage.db.raw(
        `create function ${name}() returns text language plpgsql as $$ begin ${body}; return ''; end $$`,
      );
  if (onMysql)
    await stage.db.raw(
      "create function choose_tenant() returns text no sql begin set @tenant = 'acme'; return ''; end",
    );
}

describe.each([
  ['in a transaction', {}],
  ['with none', bmt],
])('%s', (_, settings) => {
  test.each(LEFT)('`%s` holds for its delivery, and not for the next', async (change, question) => {
    await createFunction();
    const seen = [];
    const module = async (message, ctx) => {
      // SQLite reads on another connection while there is no transaction.
      const ask = () => (onSqlite ? ctx.db.transaction((trx) => first(trx, question)) : first(ctx.db, question));
      if (message.text() === 'change' || message.text() === 'change only') await ctx.db.raw(change);
      if (message.text() !== 'change only') seen.push(await ask());
    };
    const app = await stage.deploy({ B: { module, ...settings } }, oneConnection());
    const texts = ['look', 'change', 'look', 'change only', 'look'];
    await app.transaction(async (ctx) => {
      for (const text of texts) await ctx.send(stage.queue(), text);
    });
    await stage.untilSettled(app, texts.length);
    const [fresh, changed] = seen;
    expect([seen, changed === fresh]).toEqual([[fresh, changed, fresh, fresh], false]);
  });
});

onServers("what a web handler sets does not reach a transaction, and afterCreate's settings always do", async () => {
  const [set, question] = onPostgres ? ['set app.tenant =', TENANT] : ['set @tenant =', 'select concat(@tenant)'];
  const afterCreate = (connection, done) => connection.query(`${set} 'house'`, (error) => done(error));
  const app = await stage.deploy({}, oneConnection({ afterCreate }));
  const tenant = async () => String(await app.transaction((ctx) => first(ctx.db, question)));
  await app.db.raw(`${set} 'web'`);
  expect(await tenant()).toBe('house');
  await app.transaction((ctx) => ctx.db.raw(`${set} 'acme'`));
  expect([await tenant(), String(await first(app.db, question))]).toEqual(['house', 'house']);
});

onServers("a bean's setting does not reach the application's own knex instance", async () => {
  const [change, question] = LEFT[0];
  const datasource = stage.connect();
  stage.defer(() => datasource.destroy());
  const everywhere = () => Promise.all([1, 2, 3].map(() => first(datasource, question)));
  const fresh = await everywhere();
  await inListener((ctx) => Promise.resolve(ctx.db.raw(change)), bmt, {}, {}, { datasource });
  expect(await everywhere()).toEqual(fresh);
});

onServers('with no transaction, a setting holds for queries side by side and for later transactions', async () => {
  const [change, question] = LEFT[0];
  await inListener(async (ctx) => {
    await ctx.db.raw(change);
    const changed = await first(ctx.db, question);
    const inTransaction = () => ctx.db.transaction((trx) => first(trx, question));
    const seen = await Promise.all([first(ctx.db, question), inTransaction(), first(ctx.db, question)]);
    expect([...seen, await inTransaction()]).toEqual(Array(4).fill(changed));
    expect(await first(ctx.outside.db, question)).not.toEqual(changed);
  }, bmt);
});

test('a query beside a savepoint that rolls back fails the delivery, since it could have written', async () => {
  const [opened, asked] = [latch(), latch()];
  const { dead } = await inListener((ctx) =>
    Promise.all([
      failureOf(ctx.db.transaction(() => (opened.open(), asked.then(() => Promise.reject(new Error('optional')))))),
      opened.then(() => ctx.db.raw('select 1')).then(asked.open),
    ]),
  );
  expect(dead).toEqual([expect.stringContaining('a query that could have written')]);
});

onServers.each(["/* why */ update effects set note = 'outside'", 'call touch()'])(
  "`%s` does not wait for its own caller's lock beyond lockTimeout",
  async (sql) => {
    const body = "update effects set note = 'outside'";
    await stage.db.raw(`create procedure touch() ${onPostgres ? `language sql as $$ ${body} $$` : body}`);
    await effect(stage, 'a');
    const work = async (ctx) => {
      await ctx.db('effects').update({ note: 'mine' });
      expect(ctx.isTransient(await failureOf(ctx.outside.db.raw(sql)))).toBe(true);
    };
    await inListener(work, {}, {}, { datasource: { connection: stage.datasource, lockTimeout: 50 } });
    expect(await stage.db('effects').pluck('note')).toEqual(['mine']);
  },
);

onServers(
  "the server ends a frozen process's transaction soon after its timeout, and limits nothing else",
  async () => {
    const question = onPostgres
      ? "select extract(epoch from current_setting('idle_in_transaction_session_timeout')::interval)"
      : 'select @@wait_timeout';
    const app = await stage.deploy({}, oneConnection());
    const limit = async (timeout) => Number(await app.transaction((ctx) => first(ctx.db, question), { timeout }));
    expect([await limit('5s'), await limit('1h')]).toEqual([15, 3610]);
    const client = await (onMysql ? app.pool.promise().getConnection() : app.pool.connect());
    const outside = await first({ raw: (sql) => client.query(sql) }, question).finally(() => client.release());
    expect(outside).toEqual(await first(stage.db, question));
  },
);

onServers('datasource.isolationLevel is that of each transaction', async () => {
  await effect(stage, 'a');
  const countsAfterAnInsert = async (settings) => {
    const app = await stage.deploy({}, { datasource: { connection: stage.datasource, ...settings } });
    return app.transaction(async ({ db }) => {
      const before = await db('effects');
      await effect(stage, 'b');
      return (await db('effects')).length - before.length;
    });
  };
  expect([await countsAfterAnInsert({}), await countsAfterAnInsert({ isolationLevel: 'repeatable read' })]).toEqual([
    1, 0,
  ]);
});

// On SQLite the kit's clock cannot move while the write lock is held.
onServers('a transaction of app.db that hangs is rolled back after 30 s', async () => {
  const app = await testContainer({ name: 'm' }, { datasource: stage.datasource });
  stage.defer(() => app.stop());
  const written = latch();
  const hanging = codeOf(app.db.transaction((db) => effect({ db }, 'hung').then(() => (written.open(), latch()))));
  await written;
  await app.advance('30s');
  expect(await hanging).toBe('MDB_TIMEOUT');

  const handle = await app.db.transaction();
  await effect({ db: handle }, 'forgotten');
  await app.advance('30s');
  expect(await codeOf(handle.commit())).toBe('MDB_TIMEOUT');
  await app.db.transaction((db) => effect({ db }, 'next'));
  expect(await stage.effects()).toEqual(['next']);
});
