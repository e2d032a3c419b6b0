import { onSqlite, stage } from '../support/stage';
import { until } from '../support/until';

const fail = () => Promise.reject(new Error('on purpose'));

async function start() {
  const db = stage.connect();
  stage.defer(() => db.destroy());
  const got = [];
  const app = await stage.deploy(
    { Sink: { module: (message) => void got.push(message.text()) } },
    {},
    { datasource: db },
  );
  const send = (body, options?) => app.send(stage.queue(), body, options);
  const received = async () => {
    await send('last');
    await until(() => got.includes('last'));
    await stage.untilSettled(app);
    return got.filter((body) => body !== 'last').sort();
  };
  return { app, db, send, received };
}

test("a send inside a transaction of the application's knex joins it", async () => {
  const { db, send, received } = await start();
  await expect(db.transaction(() => send('undone').then(fail))).rejects.toThrow('on purpose');
  let afterwards;
  await db.transaction(async (trx) => {
    await send('kept');
    await trx.transaction(() => send('undone inner').then(fail)).catch(() => {});
    afterwards = trx.executionPromise.then(() => send('afterwards'));
  });
  await afterwards;
  await db
    .transaction((trx) => ((afterwards = trx.executionPromise.catch(() => send('stray'))), fail()))
    .catch(() => {});
  await expect(afterwards).rejects.toThrow('already ended');
  expect(await received()).toEqual(['afterwards', 'kept']);
});

test("a web handler's own transaction, as the docs show it", async () => {
  const { app, db, received } = await start();
  const orders = stage.queue();
  const transaction = await db.transaction();
  await transaction('effects').insert({ id: 'placed' });
  await app.send(orders, { id: 'placed' }, { transaction });
  await transaction.commit();
  expect([await received(), await stage.effects()]).toEqual([['{"id":"placed"}'], ['placed']]);
});

test('the send option `transaction` takes a knex transaction that is open', async () => {
  const { app, db, send, received } = await start();
  for (const [name, knex] of Object.entries({ own: db, container: app.db })) {
    for (const end of ['rollback', 'commit']) {
      const transaction = await knex.transaction();
      await send(`${name} ${end}`, { transaction });
      await transaction[end]();
      await expect(send('late', { transaction })).rejects.toThrow('ended');
    }
  }
  await expect(send('x', { transaction: db })).rejects.toThrow('a knex instance, not a transaction');
  await expect(send('x', { transaction: {} })).rejects.toThrow('leave the option out');
  expect(await received()).toEqual(['container commit', 'own commit']);
});

test("another module's transaction carries a send if it is on the same database, and is refused if not", async () => {
  const { send, received } = await start();
  const neighbour = await stage.deploy({}, { name: 'neighbour' });
  const datasource = onSqlite ? `${stage.datasource}2` : 'sqlite::memory:';
  const stranger = await stage.deploy({}, { name: 'stranger', datasource });
  const sendIn = (app, body, end = () => {}) =>
    app.db.transaction((transaction) => send(body, { transaction }).then(end));
  await sendIn(neighbour, 'kept');
  await expect(sendIn(neighbour, 'undone', fail)).rejects.toThrow('on purpose');
  await expect(sendIn(stranger, 'lost')).rejects.toThrow('on another database');
  expect(await received()).toEqual(['kept']);
});

(onSqlite ? test : test.skip)('on SQLite the pool names the remedy', async () => {
  const app = await stage.deploy({});
  expect(() => app.pool).toThrow('SQLite has no pool; use `db`');
  expect({ ...app }.name).toBe(stage.name);
});
