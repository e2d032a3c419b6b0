import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { modulePool } from 'mdb-container';
import { testContainer } from 'mdb-container/testing';
import mysql from 'mysql2/promise';
import pg from 'pg';
import Cursor from 'pg-cursor';
import QueryStream from 'pg-query-stream';
import { latch, onMysql, onPostgres, stage } from '../../support/stage';
import { deploySteps, fail, items, watchSends } from './support';

const promised = (pool) => (onMysql ? pool.promise() : pool);
const checkOut = (pool) => (onMysql ? pool.promise().getConnection() : pool.connect());
const put = (client, id) => client.query(`insert into items (id) values ('${id}')`);
const rowsOf = async (client, sql) => client.query(sql).then((result) => result.rows ?? result[0]);
const SESSION = `select ${onMysql ? 'connection_id()' : 'pg_backend_pid()'} as id`;

test('ctx.pool, app.pool and the pool of a resource are one, and follow the running delivery', async () => {
  const resources = { store: ({ pool }) => ({ pool }) };
  const { app, deliver } = await deploySteps({}, {}, { resources });
  const dead = await deliver(async (ctx) => {
    expect([ctx.pool === app.pool, ctx.resources.store.pool === app.pool]).toEqual([true, true]);
    const pool = promised(ctx.pool);
    await put(pool, 'a');
    for (const [id, end] of [
      ['b', 'COMMIT'],
      ['undone', 'ROLLBACK'],
    ]) {
      await pool.query('BEGIN');
      await put(pool, id);
      await pool.query(end);
    }
    expect([await ctx.db('items').pluck('id'), await items()]).toEqual([['a', 'b'], []]);
  });
  expect([dead, await items()]).toEqual([[], ['a', 'b']]);
});

test.each([
  ['select 1; commit', /plain BEGIN/],
  ['rollback', /no BEGIN/],
  ['start transaction isolation level serializable', /savepoint, which has no isolation level/],
])('%j is refused in a delivery', async (sql, reason) => {
  const { deliver } = await deploySteps();
  expect(await deliver((ctx) => promised(ctx.pool).query(sql))).toEqual([expect.stringMatching(reason)]);
});

test.each(['Container', 'Bean'])('a BEGIN that is never ended fails a %s-managed delivery', async (transactionType) => {
  const { deliver } = await deploySteps({ transactionType });
  const begin = async (ctx, id) => {
    const client = await checkOut(ctx.pool);
    await client.query('begin');
    await put(client, id);
    return client;
  };
  const dead = await deliver(
    (ctx) => begin(ctx, 'kept out').then(() => {}),
    async (ctx) => {
      (await begin(ctx, 'released')).release();
      await rowsOf(promised(ctx.pool), 'select 1');
    },
  );
  expect([dead, await items()]).toEqual([Array(2).fill(expect.stringMatching(/still running|open/)), []]);
});

test('outside a bean, pool.query refuses a BEGIN, but runs a whole transaction that is one text', async () => {
  const datasource = stage.datasource + (onMysql ? '?multipleStatements=true' : '');
  const pool = promised((await stage.deploy({}, { datasource })).pool);
  await expect(pool.query('begin')).rejects.toThrow('check a client out');
  await pool.query("begin; insert into items (id) values ('a'); commit");
  expect(await items()).toEqual(['a']);
});

test('statements that nobody awaited commit together or not at all', async () => {
  const { deliver } = await deploySteps();
  const dead = await deliver(async (ctx) => {
    const client = await checkOut(ctx.pool);
    for (const id of 'abc') put(client, id).catch(() => {});
  });
  expect([dead, await items()]).toEqual([[expect.stringContaining('still running')], []]);
});

test('a timeout cancels the statement, refuses what follows, and frees the connection', async () => {
  const datasource = { connection: stage.datasource, pool: { max: 1 } };
  for (const transactionType of ['Container', 'Bean']) {
    const { app, deliver } = await deploySteps(
      { timeout: '1s', transactionType },
      {},
      { datasource, name: transactionType },
    );
    const late = latch();
    let refusal;
    const dead = await deliver(async (ctx) => {
      const client = await checkOut(ctx.pool);
      await client.query('begin');
      await put(client, 'undone');
      await client.query(`select ${onMysql ? 'sleep' : 'pg_sleep'}(600)`).catch(() => {});
      refusal = await put(client, 'late').catch((error) => error);
      late.open();
    });
    await late;
    expect([dead, refusal.code]).toEqual([[expect.stringContaining('timed out')], 'MDB_WORK_OUTLIVED']);
    expect(await rowsOf(promised(app.pool), 'select id from items')).toEqual([]);
    await app.stop();
  }
});

test('with no transaction a client keeps one session, and gives it back even if it is never released', async () => {
  const datasource = { connection: stage.datasource, pool: { max: 2 } };
  const { deliver } = await deploySteps({ transactionType: 'Bean', concurrency: 1 }, {}, { datasource });
  const step = async (ctx) => {
    const client = await checkOut(ctx.pool);
    const mine = await rowsOf(client, SESSION);
    expect(await rowsOf(promised(ctx.pool), SESSION)).not.toEqual(mine);
    await client.query('begin');
    expect(await rowsOf(client, SESSION)).toEqual(mine);
    await client.query('commit');
  };
  expect(await deliver(step, step, step)).toEqual([]);
});

test('what a web handler leaves open on its client is rolled back, and the client is closed to it', async () => {
  const { app, deliver } = await deploySteps(
    {},
    {},
    { datasource: { connection: stage.datasource, pool: { max: 1 } } },
  );
  const client = await checkOut(app.pool);
  await client.query('begin');
  await put(client, 'undone');
  client.release();
  await expect(put(client, 'late')).rejects.toThrow('released');
  await deliver((ctx) => put(promised(ctx.pool), 'a'));
  expect(await items()).toEqual(['a']);
  expect(() => app.pool.on(onMysql ? 'connection' : 'connect', () => {})).toThrow('afterCreate');
});

test('a pool joins a second container of its module, outlasts its own, and stops with the last', async () => {
  const first = await stage.deploy({});
  const pool = promised(first.pool);
  const { app, deliver } = await deploySteps();
  await deliver(() => put(pool, 'undone').then(fail));
  await first.stop();
  await put(pool, 'a');
  await app.stop();
  await expect(put(pool, 'late')).rejects.toMatchObject({ code: 'MDB_STOPPED' });
  expect(await items()).toEqual(['a']);
});

test('the send option `transaction` takes a connection of the pool, or of the application', async () => {
  const app = await stage.deploy({});
  const sends = await watchSends(app);
  const own = onMysql ? await mysql.createConnection(stage.datasource) : new pg.Client(stage.datasource);
  if (onPostgres) await own.connect();
  stage.defer(() => own.end());
  const pooled = await checkOut(app.pool);
  for (const transaction of [own, pooled]) {
    const send = (body) => app.send(stage.queue('out'), body, { transaction });
    await expect(send('no transaction')).rejects.toThrow('has no transaction open');
    for (const end of ['rollback', 'commit']) {
      await transaction.query('begin');
      await send(end);
      await transaction.query(end);
    }
    expect(await sends()).toEqual(['commit']);
  }
  pooled.release();
  await expect(app.send(stage.queue('out'), 'x', { transaction: app.pool })).rejects.toThrow('a pool, not one of');
});

test("the kit records a send in the test's own transaction once, and only if it commits", async () => {
  const app = await testContainer({ name: 'sender' }, { datasource: stage.datasource });
  stage.defer(() => app.stop());
  for (const knex of [stage.db, app.db]) {
    for (const end of ['rollback', 'commit']) {
      const transaction = await knex.transaction();
      await app.send('/queue/out', end, { transaction });
      await transaction[end]();
    }
  }
  await app.settle();
  expect(app.sent('/queue/out').map((message) => message.text())).toEqual(['commit', 'commit']);
});

test('the kit makes a scratch database for each test, and drops it', async () => {
  const module = { onMessage: (message, ctx) => put(promised(ctx.pool), message.text()) };
  const descriptor = { name: 'shop', beans: { Shop: { destination: '/queue/in', module } } };
  const options = { datasource: process.env.MDB_TEST_DATABASE, scratch: true };
  const apps = await Promise.all([testContainer(descriptor, options), testContainer(descriptor, options)]);
  const names = [];
  for (const [index, app] of apps.entries()) {
    stage.defer(() => app.stop());
    const pool = promised(app.pool);
    await pool.query('create table items (id text)');
    await app.send('/queue/in', String(index));
    await app.settle();
    expect(await rowsOf(pool, 'select id from items')).toEqual([{ id: String(index) }]);
    names.push((await rowsOf(pool, `select ${onMysql ? 'database' : 'current_database'}() as name`))[0].name);
  }
  await expect(promised(modulePool(onMysql ? 'mysql2' : 'pg', 'shop')).query('select 1')).rejects.toThrow(
    'cannot choose',
  );
  const [table, column] = onMysql ? ['information_schema.schemata', 'schema_name'] : ['pg_database', 'datname'];
  expect(await stage.db(table).whereIn(column, names)).toHaveLength(2);
  await Promise.all(apps.map((app) => app.stop()));
  expect(await stage.db(table).whereIn(column, names)).toEqual([]);
});

(onPostgres ? describe : describe.skip)('pg', () => {
  test('callbacks, query objects and type parsers', async () => {
    const { app, deliver } = await deploySteps();
    expect(app.pool).toBeInstanceOf(pg.Pool);
    let row;
    const dead = await deliver(async ({ pool }) => {
      row = await new Promise((resolve) =>
        pool.connect((_error, client, done) => {
          client.setTypeParser(20, BigInt);
          client.query({ text: 'select $1::int8 as n', name: 'named' }, [7], (_error, { rows }) => {
            done();
            pool.query("insert into items values ('undone') returning 8::int8 as m", (_error, result) =>
              resolve({ ...rows[0], ...result.rows[0] }),
            );
          });
        }),
      );
      fail();
    });
    expect([dead, row, await items()]).toEqual([['on purpose'], { n: 7n, m: '8' }, []]);
  });

  test('cursors and streams read what the delivery wrote, and free it when they are left early', async () => {
    const { deliver } = await deploySteps();
    const series = 'select generate_series(1, 1000) as n from items';
    const dead = await deliver(
      async ({ pool }) => {
        await put(pool, 'a');
        const client = await pool.connect();
        const cursor = client.query(new Cursor(series));
        expect(await cursor.read(2)).toEqual([{ n: 1 }, { n: 2 }]);
        await cursor.close();
        for await (const row of client.query(new QueryStream(series))) if (row.n === 500) break;
        expect(await client.query(new QueryStream(series)).toArray()).toHaveLength(1000);
        await client.query(new Cursor(series)).read(1);
        client.release();
        await put(pool, 'b');
      },
      async ({ pool }) => (await pool.connect()).query(new Cursor('select 1 / 0')).read(1),
    );
    expect([dead, await items()]).toEqual([['division by zero'], ['a', 'b']]);
  });

  test('a cursor that is closed during a read asks for no more rows', async () => {
    const { deliver } = await deploySteps();
    const dead = await deliver(async ({ pool }) => {
      const client = await pool.connect();
      const cursor = client.query(new Cursor('select generate_series(1, 5000) as n'));
      await cursor.read(1);
      const reading = cursor.read(1);
      while (cursor.state !== 'busy') await Promise.resolve();
      // Holding back the close's Sync leaves time for a read between the server's two answers.
      const sync = jest.spyOn(cursor.connection, 'sync').mockImplementationOnce(() => {});
      const closed = cursor.close();
      await reading;
      const late = cursor.read(1);
      await setImmediate();
      sync.mockRestore();
      cursor.connection.sync();
      expect(await late).toEqual([]);
      await closed;
      await put(pool, 'a');
    });
    expect([dead, await items()]).toEqual([[], ['a']]);
  });

  test('a client outside a bean hears notifications', async () => {
    const { app, deliver } = await deploySteps();
    const client = await app.pool.connect();
    await client.query(`listen ${stage.name}`);
    const heard = once(client, 'notification');
    await deliver(({ pool }) => pool.query(`notify ${stage.name}, 'hello'`));
    expect(await heard).toMatchObject([{ payload: 'hello' }]);
    client.release(true);
  });

  test('pipeline mode, and a library with a second copy of pg, are refused by name', async () => {
    const datasource = { client: 'pg', connection: { connectionString: stage.datasource, pipeline: true } };
    // Older versions of pg have no such mode.
    if ('pipeline' in new pg.Client())
      await expect(stage.deploy({}, { datasource })).rejects.toThrow('`pipeline: true` is not supported');
    const { pool } = await stage.deploy({});
    await expect(async () => new pg.Pool(pool as object).connect()).rejects.toThrow('own copy of pg');
  });
});

(onMysql ? describe : describe.skip)('mysql2', () => {
  test("outside a bean, a migration tool's DDL may run in its transaction", async () => {
    const connection = await checkOut((await stage.deploy({})).pool);
    for (const sql of ['begin', 'create table more (id int)', 'insert into more values (1)', 'commit'])
      await connection.query(sql);
    connection.release();
    expect(await stage.db('more')).toEqual([{ id: 1 }]);
  });

  test('prepared statements, its own transaction methods, and streams', async () => {
    const { deliver } = await deploySteps();
    const dead = await deliver(
      async ({ pool }) => {
        const connection = await pool.promise().getConnection();
        for (const end of ['commit', 'rollback']) {
          await connection.beginTransaction();
          await connection.execute('insert into items (id) values (?)', [end]);
          await connection[end]();
        }
        connection.release();
        expect(await pool.query('select id from items where id <> ?', ['x']).stream().toArray()).toEqual([
          { id: 'commit' },
        ]);
      },
      ({ pool }) => pool.query('select nothing').stream().toArray(),
    );
    expect([dead, await items()]).toEqual([[expect.stringContaining('nothing')], ['commit']]);
  });
});
