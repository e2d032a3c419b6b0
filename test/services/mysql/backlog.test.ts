import { once } from 'node:events';
import { knex } from 'knex';
import { claimed, IDS, withBacklog } from '../../support/backlog';
import { failureOf } from '../../support/beans';
import { effect, latch, stage } from '../../support/stage';
import { until } from '../../support/until';

// With a backlog and `preparedStatements: all`, a COMMIT travels with the next claim. Their fates must stay apart.
// Some of these tests lock or change the whole server, so nothing else may use it meanwhile.

const ALL: object = { preparedStatements: 'all' };
const without = (id) => IDS.filter((other) => other !== id);

/** `pipelined` lists the messages whose claim was sent behind a COMMIT, and so needed no BEGIN. */
async function withObservedBacklog(onMessage = effect, { settings = ALL, ...options } = {}) {
  const begins = new Map();
  const pipelined = [];
  const observed = async (message, ctx) => {
    const [[{ connection }]] = await ctx.db.raw('select connection_id() as connection');
    const [[{ Value: count }]] = await ctx.db.raw("show session status like 'Com_begin'");
    if (count === begins.get(connection)) pipelined.push(message.id);
    begins.set(connection, count);
    await onMessage(ctx, message);
  };
  const datasource = { connection: stage.datasource, ...settings };
  const app = await withBacklog(observed, { ...options, descriptor: { datasource } });
  return { app, pipelined };
}

function pipeliningWith({ session = 'do 0', max = 3, ...options } = {}) {
  const afterCreate = (connection, done) => connection.query(session, (error) => done(error));
  const connection = { uri: stage.datasource, ...options };
  return { settings: { ...ALL, client: 'mysql2', connection, pool: { min: 0, max, afterCreate } } };
}

async function refuse(table, condition) {
  await (await stage.deploy({})).stop();
  await stage.db.raw(`create trigger refuse before insert on ${table} for each row
    if ${condition} then signal sqlstate '45000' set message_text = 'refused'; end if`);
}

/** Every COMMIT waits until the returned function is called. */
async function holdCommits() {
  const holder = knex({ client: 'mysql2', connection: stage.datasource, pool: { min: 1, max: 1 } });
  stage.defer(() => holder.destroy());
  await holder.raw('flush tables with read lock');
  return () => holder.raw('unlock tables');
}

async function waitingIn(statement) {
  const [threads] = await stage.db.raw('show full processlist');
  return threads.find(({ db, Info, State }) => db === stage.name && statement.test(Info) && /^Waiting/.test(State))?.Id;
}

/** A backlog in which the COMMIT of `m13` waits, with the claim of `m14` behind it. */
async function withHeldCommit(options?) {
  const held = latch();
  let release;
  const running = await withObservedBacklog(async (ctx, message) => {
    await effect(ctx, message);
    if (message.id !== 'm13' || release) return;
    release = await holdCommits();
    held.open();
  }, options);
  await held;
  const thread = await until(() => waitingIn(/^commit/));
  return { ...running, release, thread };
}

const deadIds = async (app) => (await app.deadLetters()).map(({ messageId }) => messageId);

test('a claim is stored alike, whichever way it is sent', async () => {
  const ids = [...IDS.slice(0, 3), 'Ł😀', "it's", 'back\\slash', 'x'.repeat(250), 'y'.repeat(251), ...IDS.slice(3)];
  const joining = ['m14', 'm15', 'm16'];
  const headers = (id) => (joining.includes(id) ? { 'mdb-conversation': 'earlier' } : {});
  const before = Date.now() * 1000;
  const { app, pipelined } = await withObservedBacklog(effect, { ids, headers });
  await stage.untilSettled(app, ids.length);

  expect(pipelined).toEqual(expect.arrayContaining(['x'.repeat(250), 'm13', 'm16']));
  const rows = await stage.db('mdb_inbox').orderBy('stamp');
  expect(rows).toMatchObject(
    ids.map((id) => ({
      message_id: id,
      module: stage.name,
      bean: 'Orders',
      state: 'done',
      source: stage.queue(),
      conversation: joining.includes(id) ? 'earlier' : null,
      caused_by: null,
      destination: null,
    })),
  );
  expect(new Set(rows.map(({ stamp }) => stamp)).size).toBe(ids.length);
  expect(rows[0].stamp).toBeGreaterThanOrEqual(before);
});

test('when the COMMIT is refused, the claim behind it does not commit on its own', async () => {
  const { app, pipelined, release, thread } = await withHeldCommit(
    pipeliningWith({ session: 'set lock_wait_timeout = 2' }),
  );
  expect(await until(() => waitingIn(/^insert into \S*mdb_inbox/))).toBe(thread);
  await release();
  await stage.untilSettled(app, IDS.length);
  expect(pipelined).toContain('m13');
  expect((await stage.effects()).sort()).toEqual(IDS);
});

test('when the connection is killed during the COMMIT, both messages run again', async () => {
  const { app, pipelined, release, thread } = await withHeldCommit();
  await stage.db.raw(`kill ${thread}`);
  await release();
  await stage.untilSettled(app, IDS.length);
  expect(pipelined).toContain('m13');
  expect((await stage.effects()).sort()).toEqual(IDS);
});

test('a stop during a commit leaves the next message unclaimed, for another container', async () => {
  const { app, pipelined, release } = await withHeldCommit();
  const stopped = app.stop();
  await until(() => app.health().beans.Orders.state === 'stopped');
  await release();
  await stopped;
  expect(pipelined).toContain('m13');
  expect(await claimed()).toEqual(IDS.slice(0, 4));

  await stage.deploy({ Orders: { module: (message, ctx) => effect(ctx, message) } });
  expect((await stage.untilEffects(IDS.length)).sort()).toEqual(IDS);
});

test.each([
  ['the bean', async () => {}, (ctx) => ctx.setRollbackOnly()],
  [
    'a statement before the COMMIT',
    () => refuse('mdb_outbox', "new.destination like '%.refused'"),
    (ctx) => ctx.send(stage.queue('refused'), ''),
  ],
])('when %s fails, its work is undone and the next message keeps its place', async (_, arrange, fail) => {
  await arrange();
  const { app, pipelined } = await withObservedBacklog(async (ctx, message) => {
    await effect(ctx, message);
    if (message.id === 'm13') await fail(ctx);
  });
  await stage.untilSettled(app, IDS.length);
  expect(pipelined).toContain('m13');
  expect([await stage.effects(), await deadIds(app)]).toEqual([without('m13'), ['m13']]);
});

test("when the next message's claim fails, the commit before it stands", async () => {
  await refuse('mdb_inbox', "new.message_id = 'm13' and new.state = 'done'");
  const { app, pipelined } = await withObservedBacklog();
  await stage.untilSettled(app, IDS.length);
  expect(pipelined).toContain('m12');
  expect([await stage.effects(), await deadIds(app)]).toEqual([without('m13'), ['m13']]);
});

test('a duplicate that is next in line does not run', async () => {
  const { app, pipelined } = await withObservedBacklog(effect, { ids: IDS.toSpliced(4, 0, 'm11') });
  await stage.untilSettled(app, IDS.length);
  expect(pipelined).toContain('m13');
  expect(await stage.effects()).toEqual(IDS);
});

test('a send in the middle of a series leaves once', async () => {
  const sent = await stage.watch(stage.queue('out'));
  const { app, pipelined } = await withObservedBacklog(async (ctx, message) => {
    await effect(ctx, message);
    if (message.id === 'm13') await ctx.send(stage.queue('out'), message.id);
  });
  await stage.untilSettled(app, IDS.length);
  await until(() => sent.length);
  expect(pipelined).toEqual(expect.arrayContaining(['m13', 'm15']));
  expect([await stage.effects(), sent.map((message) => message.text())]).toEqual([IDS, ['m13']]);
});

test("the application's own write commits, on a connection that it gets in the middle of a series", async () => {
  const [running, asked] = [latch(), latch()];
  const hold = (_, { id }) => id === 'm13' && (running.open(), asked);
  const { app, pipelined } = await withObservedBacklog(hold, pipeliningWith({ max: 1 }));
  await running;
  const written = app.db.raw("insert into effects (id) values (concat('autocommit ', @@autocommit + 0))").then();
  await until(() => app.db.client.pool.numPendingAcquires());
  asked.open();
  await written;
  await stage.untilSettled(app, IDS.length);
  expect(pipelined).toContain('m13');
  expect(await stage.effects()).toEqual(['autocommit 1']);
});

test.each([
  { namedPlaceholders: true, charset: 'latin1' },
  { pipelining: true, multipleStatements: true, maxPreparedStatements: 1 },
  { session: "set sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', autocommit = 0, completion_type = 'CHAIN'" },
  { session: 'set session transaction isolation level serializable' },
])('it works with %j', async (options) => {
  const { app, pipelined } = await withObservedBacklog(effect, pipeliningWith(options));
  await stage.untilSettled(app, IDS.length);
  expect(pipelined).toContain('m13');
  expect(await stage.effects()).toEqual(IDS);
});

test('it goes on after the application has reset a connection, which drops what was prepared', async () => {
  const ids = IDS.map((id) => `${id} again`);
  const onMessage = async (ctx, message) => {
    if (message.id === ids[0]) await until(() => app.health().beans.Orders.buffered === ids.length - 1);
    await effect(ctx, message);
  };
  const connections = [];
  const afterCreate = (connection, done) => (connections.push(connection), done());
  const { app, pipelined } = await withObservedBacklog(onMessage, {
    settings: { ...ALL, pool: { max: 1, afterCreate } },
  });
  await stage.untilSettled(app, IDS.length);
  const [[{ id: used }]] = await app.db.raw('select connection_id() as id');
  const connection = connections.find(({ threadId }) => threadId === used);
  await connection.promise().reset();

  await app.transaction(async (ctx) => {
    for (const id of ids) await ctx.send(stage.queue(), id, { id });
  });
  await stage.untilSettled(app, 2 * IDS.length);
  expect(pipelined).toContain('m13 again');
  expect(await stage.effects()).toEqual([...IDS, ...ids]);
});

test.each([
  ['compression', async () => pipeliningWith({ compress: true })],
  ['the default settings', async () => ({ settings: {} })],
  ['preparedStatements: false', async () => ({ settings: { preparedStatements: false } })],
  [
    'a table that cannot roll back',
    async () => void (await stage.db.raw('create table legacy (n int) engine = MyISAM')),
  ],
  ['a stored procedure', async () => void (await stage.db.raw('create procedure work() commit'))],
  [
    'sessions that are read-only by default',
    async () => {
      await (await stage.deploy({})).stop();
      return pipeliningWith({ session: 'set session transaction read only' });
    },
  ],
  [
    'a server that prepares nothing',
    async () => {
      stage.defer(() => stage.db.raw('set global max_prepared_stmt_count = default'));
      await stage.db.raw('set global max_prepared_stmt_count = 0');
    },
  ],
])('with %s, each claim is sent on its own', async (_, arrange) => {
  const { app, pipelined } = await withObservedBacklog(effect, await arrange());
  await stage.untilSettled(app, IDS.length);
  expect([await stage.effects(), pipelined]).toEqual([IDS, []]);
});

test('a procedure that the deploy did not see is noticed if it commits, and ends the pipelining', async () => {
  const { app, pipelined } = await withObservedBacklog(async (ctx, message) => {
    if (message.id === 'm10') await stage.db.raw('create procedure work() commit');
    if (message.id === 'm13') await failureOf(ctx.db.raw('call work()'));
    await effect(ctx, message);
  });
  await stage.untilSettled(app, IDS.length);
  expect(pipelined.at(-1)).toBe('m13');
  expect(await stage.untilDead(app)).toMatchObject([
    { messageId: 'm13', reason: expect.stringContaining('committed it') },
  ]);
  expect(await stage.effects()).toEqual(without('m13'));
});

test('by default, a procedure that the deploy did not see finds autocommit on, even under a backlog', async () => {
  const onMessage = async (ctx, { id }) => {
    if (id === 'm10') await stage.db.raw('create procedure work() insert into effects (id) values (@@autocommit + 0)');
    if (id === 'm13') await ctx.db.raw('call work()');
  };
  const { app } = await withObservedBacklog(onMessage, { settings: {} });
  await stage.untilSettled(app, IDS.length);
  expect(await stage.effects()).toEqual(['1']);
});

test('the next claim does not overtake a COMMIT that an unread stream holds back', async () => {
  let streamed = false;
  const onMessage = async (ctx, message) => {
    if (message.id !== 'm13' || streamed) return effect(ctx, message);
    streamed = true;
    const query = ctx.pool.query("insert into effects (id) values ('m13')");
    const stream = query.stream({ highWaterMark: 1 });
    await once(query, 'end');
    void until(() => app.health().beans.Orders.buffered < IDS.length - 4).then(() => stream.resume());
  };
  const { app, pipelined } = await withObservedBacklog(onMessage, { listener: { timeout: 3000, redelivery: {} } });
  await stage.untilSettled(app, IDS.length);
  expect(pipelined).toContain('m13');
  expect((await stage.effects()).sort()).toEqual(IDS);
});
