import { randomBytes } from 'node:crypto';
import { knex } from 'knex';
import { write } from '../../../container/store/database';
import { MYSQL } from '../../../container/store/mysql/dialect';
import { Transaction } from '../../../container/transactions/transaction';
import { deliver, failureOf, queueTooLongForMysql, stateless } from '../../support/beans';
import { effect, onMysql, stage } from '../../support/stage';
import { openStageDatabase, openStore, outgoing } from '../../support/store';
import { until } from '../../support/until';
import { TABLES } from '../../support/tampering';
import { creationScript, migrateTables, stateOfTables } from '../../../container/store/migrate';

const TEXT = `Ł 😀 it's \\ "quoted"`;
const SETTINGS = [
  'use information_schema',
  "set sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'",
  'set names latin1',
  'set session transaction isolation level read uncommitted',
  'set session transaction isolation level serializable',
  "set autocommit = 0, completion_type = 'CHAIN', time_zone = '+11:00'",
  'set sql_select_limit = 0, sql_safe_updates = 1, max_join_size = 1',
];

/** A message that is retried, replays a step, sends, and is followed by one that dies. */
async function expectWholeJourney({ first = async (_) => {}, module = {}, overrides = {} }) {
  const sent = await stage.watch(stage.queue('out'));
  const Steps = stateless(
    { step: (ctx, value) => ctx.once('step', () => value) },
    { transactionAttribute: 'RequiresNew' },
  );
  const onMessage = async (message, ctx) => {
    await first(ctx);
    const step = await ctx.lookup('Steps').step(`${message.text()} ${message.deliveryCount}`);
    await ctx.db(`${stage.name}.effects`).insert({ id: 'done' });
    await ctx.send(stage.queue('out'), step, { headers: { note: message.headers.note } });
    if (message.id !== 'good' || message.deliveryCount === 1) throw new Error(TEXT);
  };
  const Orders = { module: onMessage, ordering: { key: 'headers.note' }, redelivery: { maxDeliveries: 2 } };
  const app = await stage.deploy({ Orders, Steps }, module, overrides);
  for (const id of ['good', TEXT]) await app.send(stage.queue(), TEXT, { id, headers: { note: TEXT } });
  expect(await stage.untilDead(app)).toMatchObject([{ messageId: TEXT, reason: TEXT }]);
  await until(() => sent.length);
  expect(sent.map((message) => [message.text(), message.headers.note])).toEqual([[`${TEXT} 1`, TEXT]]);
  expect(await stage.effects()).toEqual(['done']);
  expect(stage.logged(/The database/)).toEqual([]);
  return app;
}

(onMysql ? describe : describe.skip)('on MySQL', () => {
  test.each(SETTINGS)("the container's SQL works after a bean's %s", (sql) =>
    expectWholeJourney({ first: (ctx) => ctx.db.raw(sql) }).then(() => {}),
  );

  test("the container's SQL works when every session starts with all of those, and leaves them set", async () => {
    const afterCreate = (connection, done) =>
      Promise.all(SETTINGS.slice(1).map((sql) => connection.promise().query(sql))).then(() => done(), done);
    const app = await expectWholeJourney({
      module: { datasource: { connection: stage.datasource, pool: { afterCreate } } },
    });
    await app.db('effects').insert({ id: 'outside' });
    const [[session]] = await app.db.raw('select @@sql_mode as mode, @@character_set_results as charset limit 1');
    expect(session).toEqual({ mode: expect.stringContaining('NO_BACKSLASH_ESCAPES'), charset: 'latin1' });
    expect(await stage.effects()).toEqual(['done', 'outside']);
  });

  test.each([
    { typeCast: () => 'spoiled', nestTables: true, namedPlaceholders: true, flags: ['-FOUND_ROWS'], charset: 'latin1' },
    { compress: true, multipleStatements: true },
    { pipelining: true },
  ])("the container's SQL works on the application's own knex with %j", async (options) => {
    const datasource = knex({ client: 'mysql2', connection: { uri: stage.datasource, ...options } as object });
    stage.defer(() => datasource.destroy());
    await expectWholeJourney({ overrides: { datasource } });
  });

  test('a name that is too long is refused, and not cut short, even outside strict mode', async () => {
    const long = queueTooLongForMysql();
    const { dead } = await deliver(async (_, ctx) => {
      await ctx.db.raw("set sql_mode = ''");
      await ctx.send(long, 'x');
    });
    expect(dead).toEqual([expect.stringContaining("too long for column 'destination'")]);
    const failure = await failureOf(stage.deploy({ Orders: { module() {}, destination: long } }));
    expect(failure.message).toContain('a name can have 250 characters');
  });

  test("a table of the container's that was converted to a collation which ignores case is refused", async () => {
    await (await stage.deploy({})).stop();
    await stage.db.raw(`alter table ${TABLES.outbox} convert to character set utf8mb4 collate utf8mb4_unicode_ci`);
    expect((await failureOf(stage.deploy({}))).message).toMatch(/outbox \(utf8mb4_unicode_ci\).*CONVERT TO/);
  });

  test('the outbox finds every destination, and does not wait for a send that is not yet committed', async () => {
    const { database, store } = await openStore();
    const { outbox } = store;
    const names = ['1', 'Q', 'a?', 'q', 'q ', 'r', 's', TEXT];
    const insert = (name) => outbox.add(outgoing(name, Buffer.from('x')), 0)[0];
    await write(database, 0, names.map(insert));
    const open = new Transaction(database);
    await open.run([insert('b')]);
    const found = await outbox.destinations().finally(() => open.rollback());
    expect(found).toEqual(names.map((destination) => ({ destination, due: 0 })));
  });

  test('a body of max_allowed_packet is stored, and a larger one is refused with no loss of connection', async () => {
    const { database, store } = await openStore();
    const { outbox } = store;
    const [[{ limit }]] = await stage.db.raw('select @@max_allowed_packet as `limit`');
    const body = randomBytes(Math.min(limit, 16 * 2 ** 20));
    await write(database, 0, outbox.add(outgoing('q', body), 0));
    expect((await outbox.page('q', 0)).messages[0].body.equals(body)).toBe(true);
    const failure = await failureOf(write(database, 0, outbox.add(outgoing('q', Buffer.alloc(limit + 1)), 0)));
    expect(failure).toMatchObject({ code: 'MDB_TOO_LARGE', message: expect.stringContaining('max_allowed_packet') });
  });

  test("a bean's statement over max_allowed_packet ends in a dead letter", async () => {
    const [[{ limit }]] = await stage.db.raw('select @@max_allowed_packet as `limit`');
    const { dead } = await deliver({
      module: (_, ctx) => effect(ctx, 'x'.repeat(limit)),
      redelivery: { maxDeliveries: 1 },
    });
    expect(dead).toHaveLength(1);
  });

  test.each([0.3, 0.9])('a migration that was cut off %d of the way is finished by the next', async (share) => {
    const script = creationScript(MYSQL, {});
    for (const sql of script.slice(0, script.length * share)) await stage.db.raw(sql);
    const database = await openStageDatabase();
    expect([await migrateTables(database), await stateOfTables(database)]).toEqual([true, 'current']);
    await expectWholeJourney({ module: { migrate: 'verify' } });
  });
});
