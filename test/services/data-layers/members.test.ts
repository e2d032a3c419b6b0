import { EventEmitter, once } from 'node:events';
import { drizzle } from 'drizzle-orm/node-postgres';
import { modulePool } from 'mdb-container';
import mysql from 'mysql2';
import pg from 'pg';
import Cursor from 'pg-cursor';
import QueryStream from 'pg-query-stream';
import { onMysql, onPostgres, stage } from '../../support/stage';
import { deploySteps, items } from './support';

// Each scenario runs on the driver's own pool, and on the container's outside a bean and inside one. All must agree.

async function expectAsOnRealPool(scenario) {
  const real = onMysql
    ? mysql.createPool({ uri: stage.datasource, timezone: 'Z' })
    : new pg.Pool({ connectionString: stage.datasource });
  stage.defer(() => new Promise((resolve) => real.end(resolve)));
  const { app } = await deploySteps();
  const expected = await scenario(real);
  expect(await scenario(app.pool)).toEqual(expected);
  expect(await app.transaction(() => scenario(app.pool))).toEqual(expected);
}

/** The type of each member that is not marked private, apart from those named. */
function membersOf(real, except) {
  const names = [];
  for (let object = real; object !== EventEmitter.prototype; object = Object.getPrototypeOf(object))
    names.push(...Object.getOwnPropertyNames(object));
  const kept = names.filter((name) => !name.startsWith('_') && !except.split(/\s+/).includes(name));
  return (object) => Object.fromEntries(kept.map((name) => [name, typeof object[name]]));
}

const NUMBERS = 'with recursive s(n) as (select 1 union all select n + 1 from s where n < 900) select n from s';

test('a query that waits for deploy() keeps the process alive', async () => {
  const timers = () => process.getActiveResourcesInfo().filter((type) => type === 'Timeout').length;
  const pool = modulePool(onMysql ? 'mysql2' : 'pg', stage.name);
  const before = timers();
  const waiting = (onMysql ? pool.promise() : pool).query('select 1');
  expect(timers()).toBe(before + 1);
  await stage.deploy({});
  await waiting;
});

(onPostgres ? describe : describe.skip)('pg', () => {
  test('has the members of a pool and of a client', async () => {
    const protocol = `connection connectionParameters password secretKey replication enableChannelBinding scramMaxIterations
      pipeline sslNegotiation activeQuery queryQueue readyForQuery hasExecuted saslSession`;
    let describePool, describeClient;
    await expectAsOnRealPool(async (pool) => {
      const client = await pool.connect();
      describePool ??= membersOf(pool, '');
      describeClient ??= membersOf(client, protocol);
      const members = [describePool(pool), describeClient(client), client instanceof pg.Client];
      client.release();
      return members;
    });
  });

  test('its events, counts, facts and errors are the same', () =>
    expectAsOnRealPool(async (pool) => {
      const events = [];
      for (const name of ['acquire', 'release']) pool.once(name, () => events.push(name));
      const client = await pool.connect();
      const { rows } = await client.query('select pg_backend_pid() as pid');
      const facts = [client.user, client.database, client.port, client.processID === rows[0].pid];
      const busy = pool.totalCount - pool.idleCount > 0;
      const reconnecting = await client.connect().catch(({ message }) => message);
      const error = await new Promise((resolve) => client.query('select 1', resolve));
      client.release();
      expect(() => client.release()).toThrow('already been released');
      return [events, facts, busy, pool.waitingCount, reconnecting, error];
    }));

  test('Drizzle runs a transaction on a client that is checked out', () =>
    expectAsOnRealPool(async (pool) => {
      const client = await pool.connect();
      const { rows } = await drizzle(client).transaction((tx) => tx.execute('select 7 as n'));
      client.release();
      return rows;
    }));

  test("a query may run inside the loop of a cursor or a stream, also on the cursor's own client", async () => {
    const { app } = await deploySteps();
    const read = async (inLoop) => {
      const client = await app.pool.connect();
      const seen = [];
      const visit = ({ n }) => seen.push(n) % 300 === 1 && inLoop(client).query('select 1');
      for await (const row of client.query(new QueryStream(NUMBERS))) await visit(row);
      const cursor = client.query(new Cursor(NUMBERS));
      for (let rows; (rows = await cursor.read(7)).length > 0;) for (const row of rows) await visit(row);
      await cursor.close();
      client.release();
      expect(seen).toEqual(Array.from({ length: 1800 }, (_, index) => (index % 900) + 1));
    };
    await app.transaction(() => read(() => app.pool));
    await app.transaction(() => read((client) => client));
    await read((client) => client);
  });

  test('a stream with too many rows left for that fails, and says what to do', async () => {
    const { app } = await deploySteps();
    const many = 'select generate_series(1, 600000)';
    const streams = [
      ({ db }) => db.raw(many).stream({ batchSize: 10_000 }),
      async ({ pool }) => (await pool.connect()).query(new QueryStream(many)),
    ];
    for (const open of streams) {
      const reading = app.transaction(async (ctx) => {
        for await (const row of await open(ctx)) await ctx.db.raw('select ?', [row.generate_series]);
      });
      await expect(reading).rejects.toThrow('read them in pages');
    }
  });
});

(onMysql ? describe : describe.skip)('mysql2', () => {
  const checkOut = async (pool) => pool.promise().getConnection();

  test('has the methods of a pool and of a connection', async () => {
    const protocol = `write writePacket startTLS protocolError fatalError handlePacket addCommand createBinlogStream
      writeColumns writeTextRow writeBinaryRow writeTextResult writeEof writeOk writeError serverHandshake`;
    const describePool = membersOf(mysql.createPool({}), '');
    const describeConnection = membersOf(mysql.PoolConnection.prototype, `${protocol} state`);
    await expectAsOnRealPool(async (pool) => {
      const { connection } = await checkOut(pool);
      const members = [describePool(pool), describeConnection(connection)];
      connection.release();
      return members;
    });
  });

  test('its prepared statements, escaping, events and facts are the same', () =>
    expectAsOnRealPool(async (pool) => {
      const events = [];
      for (const name of ['acquire', 'release']) pool.once(name, () => events.push(name));
      const connection = await checkOut(pool);
      const statement = await connection.prepare('select ? + 1 as n, connection_id() as id');
      const [[{ n, id }]] = await statement.execute([2]);
      await statement.close();
      connection.unprepare('select 1');
      const [date, texts] = [new Date(0), [pool, pool.promise(), connection, connection.connection]];
      const escaped = texts.map((one) => [one.escape(date), one.escapeId('a.b'), one.format('? ??', [date, 'a'])]);
      const facts = [id === connection.threadId, connection.config.database, connection.connection.state];
      const pinged = await connection.ping();
      connection.release();
      connection.release();
      return [n, escaped, facts, pinged, events, pool.config.connectionConfig.database];
    }));

  test.each(['query', 'execute'])('the rows of %s come as events, which pause() holds back', (method) =>
    expectAsOnRealPool(async (pool) => {
      const { connection } = await checkOut(pool);
      const seen = [];
      const command = connection[method](NUMBERS).on('result', ({ n }) => {
        connection.pause();
        seen.push('row');
        setImmediate(() => (seen.push(n), connection.resume()));
      });
      await once(command, 'end');
      connection.release();
      return seen.slice(0, 1700);
    }),
  );

  test('a query may run inside the loop of a stream', async () => {
    const { deliver } = await deploySteps();
    await deliver(async ({ pool }) => {
      for await (const { n } of pool.query(NUMBERS).stream())
        if (n % 400 === 1) await pool.promise().query('insert into items (id) values (?)', [n]);
    });
    expect(await items()).toEqual(['1', '401', '801']);
  });

  test('changeUser works outside a bean, on a connection that nobody gets afterwards, and is refused inside', async () => {
    const app = await stage.deploy({}, { datasource: { connection: stage.datasource, pool: { max: 1 } } });
    const name = async (db) => (await db.query('select database() as name'))[0][0].name;
    const connection = await checkOut(app.pool);
    await connection.changeUser({ database: 'information_schema' });
    expect(await name(connection)).toBe('information_schema');
    connection.release();
    expect(await name(app.pool.promise())).toBe(stage.name);
    await expect(app.transaction(async () => (await checkOut(app.pool)).reset())).rejects.toThrow('cannot be reset');
  });
});
