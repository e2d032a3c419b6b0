import { knex } from 'knex';
import { codeOf, deliver, failureOf, inListener, stateless } from '../support/beans';
import { effect, latch, onSqlite, stage } from '../support/stage';
import { until } from '../support/until';

function ownKnex(config = {}) {
  const db = knex({ ...stage.db.client.config, ...config });
  stage.defer(() => db.destroy());
  return db;
}

/** Each way to reach the database without the call's context. */
const handles = {
  'app.db': () => ({ db: ({ app }) => app.db }),
  'a resource’s db': () => ({ db: ({ ctx }) => ctx.resources.store.db }),
  'a context kept from postConstruct': () => ({ db: ({ kept }) => kept.db }),
  'the application’s own knex': () => {
    const datasource = ownKnex();
    return { db: () => datasource, overrides: { datasource } };
  },
};

describe.each(Object.keys(handles))('%s', (name) => {
  test('follows each of 20 concurrent deliveries, of which only the even ones commit', async () => {
    const { db, overrides } = handles[name]();
    class Orders {
      postConstruct(ctx) {
        this.kept = ctx;
      }
      async onMessage(message, ctx) {
        const handle = db({ app, ctx, kept: this.kept });
        await handle('effects').insert({ id: message.text() });
        await handle.transaction((trx) => trx('effects').where({ id: message.text() }).update({ note: message.id }));
        if (Number(message.text()) % 2) ctx.setRollbackOnly();
      }
    }
    const app = await stage.deploy(
      { Orders: { module: Orders, concurrency: 10, redelivery: { maxDeliveries: 1 } } },
      { datasource: { connection: stage.datasource, pool: { max: 3 } }, resources: { store: ({ db }) => ({ db }) } },
      overrides,
    );
    await app.transaction(async (ctx) => {
      for (let n = 0; n < 20; n++) await ctx.send(stage.queue(), String(n), { id: `m${n}` });
    });
    await stage.untilSettled(app, 20);
    const rows = await stage.db('effects').select('id', 'note');
    expect(rows.sort((a, b) => a.id - b.id)).toEqual(
      Array.from({ length: 10 }, (_, n) => ({ id: `${n * 2}`, note: `m${n * 2}` })),
    );
  });
});

test('a query that a session bean returns unawaited runs in that bean’s transaction', async () => {
  const app = await stage.deploy({
    Audit: stateless(
      { note: () => app.db('effects').insert({ id: 'audit' }) },
      { transactionAttribute: 'RequiresNew' },
    ),
  });
  await app.transaction((ctx) => ctx.lookup('Audit').note().then(ctx.setRollbackOnly));
  expect(await stage.effects()).toEqual(['audit']);
});

describe('the application’s own knex', () => {
  test('may map names to camelCase, and still works after the stop', async () => {
    const camel = (row) =>
      row && typeof row === 'object'
        ? Object.fromEntries(
            Object.entries(row).map(([key, value]) => [key.replace(/_(.)/g, (_, c) => c.toUpperCase()), value]),
          )
        : row;
    const datasource = ownKnex({
      wrapIdentifier: (name, wrap) => wrap(name.replace(/[A-Z]/g, (c) => `_${c.toLowerCase()}`)),
      postProcessResponse: (result) => (Array.isArray(result) ? result.map(camel) : camel(result)),
    });
    await stage.db.raw('create table order_lines (item_name text)');
    const { app, dead } = await deliver(
      async (message, ctx) => {
        await ctx.db('orderLines').insert({ itemName: await ctx.lookup('Names').find() });
        if (message.deliveryCount === 1) throw new Error('no');
      },
      { Names: stateless({ find: (ctx) => ctx.once('name', () => 'pen') }, { transactionAttribute: 'RequiresNew' }) },
      {},
      { datasource },
    );
    await app.stop();
    expect([dead, await datasource('orderLines')]).toEqual([[], [{ itemName: 'pen' }]]);
  });

  test('may be in memory, with its one connection', async () => {
    const datasource = knex({ client: 'sqlite3', connection: { filename: ':memory:' }, useNullAsDefault: true });
    stage.defer(() => datasource.destroy());
    await datasource.raw('create table effects (id text, note text)');
    const module = async (message, ctx) => {
      await datasource('effects').count();
      await ctx.lookup('Audit').note(`audit ${message.deliveryCount}`);
      await effect({ db: datasource }, `try ${message.deliveryCount}`);
      if (message.deliveryCount === 1) ctx.setRollbackOnly();
    };
    const Audit = stateless({ note: effect }, { transactionAttribute: 'RequiresNew' });
    const app = await stage.deploy({ Orders: { module }, Audit }, {}, { datasource });
    await app.send(stage.queue(), 'a');
    await until(async () => (await datasource('effects')).length === 3);
    expect(await datasource('effects').pluck('id')).toEqual(['audit 1', 'audit 2', 'try 2']);
  });
});

test('work that outlives its delivery is refused by name, and never commits by itself', async () => {
  const later = latch();
  let attempts;
  const { app } = await deliver((_, ctx) => {
    const late = [
      () => effect(ctx, 'late'),
      () => effect(app, 'late'),
      () => ctx.send(stage.queue(), 'late'),
      () => app.send(stage.queue(), 'late'),
    ];
    attempts = later.then(() => Promise.all(late.map(failureOf)));
  });
  later.open();
  expect((await attempts).map(({ message }) => message)).toEqual(
    Array(4).fill(expect.stringContaining('(bean Orders, message m1) has ended')),
  );
  expect(await stage.effects()).toEqual([]);
});

test('what is done through ctx.outside stays after a rollback', async () => {
  const sent = await stage.watch(stage.queue('out'));
  const { effects } = await inListener(async (ctx) => {
    await effect(ctx.outside, 'audit');
    await effect(ctx, 'order');
    expect(await ctx.outside.db('effects').pluck('id')).toEqual(['audit']);
    expect(await codeOf(effect(ctx.outside, 'second'))).toBe(onSqlite ? 'MDB_SQLITE_ONE_WRITER' : undefined);
    await ctx.outside.send(stage.queue('out'), 'progress');
    await until(() => sent.length);
    ctx.setRollbackOnly();
  });
  expect(effects).toEqual(onSqlite ? ['audit'] : ['audit', 'second']);
});

test('app.transaction commits rows, session beans’ work and sends together, or none of them', async () => {
  const app = await stage.deploy({
    Orders: { module: (message, ctx) => effect(ctx, message) },
    Store: stateless({ save: effect }),
  });
  const place = (id, end) =>
    app.transaction(async (ctx) => {
      await effect(ctx, `row ${id}`);
      await app.lookup('Store').save(`bean ${id}`);
      await app.send(stage.queue(), `message ${id}`);
      return end(ctx);
    });
  await expect(place(1, () => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(await place(2, (ctx) => (ctx.setRollbackOnly(), 'declined'))).toBe('declined');
  expect(await place(3, () => 'placed')).toBe('placed');
  expect(await stage.untilEffects(3)).toEqual(['row 3', 'bean 3', 'message 3']);
});
