import { setImmediate as turn } from 'node:timers/promises';
import { effect, latch, onSqlite, stage } from '../support/stage';
import { until } from '../support/until';

async function singleton(module, keys = {}, others = {}) {
  const app = await stage.deploy({ One: { kind: 'singleton', module, ...keys }, ...others });
  return { app, one: app.lookup('One') };
}

test('by default a singleton has the write lock, so a counter loses no count, from listeners and asynchronous calls', async () => {
  let count = 0;
  const add = async () => {
    const before = count;
    await turn();
    count = before + 1;
  };
  const onMessage = (_, ctx) => Promise.all([ctx.lookup('One').add(), ctx.lookup('One').later()]);
  const keys = { asynchronous: 'later', concurrency: 4 };
  const { app } = await singleton({ add, later: add }, keys, { Bean: { module: { onMessage }, concurrency: 8 } });
  for (let sent = 0; sent < 20; sent++) await app.send(stage.queue(), 'x');
  await stage.untilSettled(app, 40);
  expect(count).toBe(40);
});

test('readers run together, a writer waits for them, and later readers wait for the writer', async () => {
  const [events, done] = [[], latch()];
  const enter = async (_, name) => (events.push(name), done);
  const { one } = await singleton(
    { read: enter, write: enter, free: () => 'free' },
    { locks: { read: 'read', free: 'none' } },
  );
  const calls = [one.read('r1'), one.read('r2'), one.write('w'), one.read('r3')];
  expect(await one.free()).toBe('free');
  expect(events).toEqual(['r1', 'r2']);
  done.open();
  await Promise.all(calls);
  expect(events).toEqual(['r1', 'r2', 'w', 'r3']);
});

test.each([0, 20])('with an accessTimeout of %i ms a call fails, and the bean goes on', async (accessTimeout) => {
  const done = latch();
  const { one } = await singleton({ hold: () => done, get: () => 1 }, { accessTimeout });
  const holding = one.hold();
  await expect(one.get()).rejects.toMatchObject({ code: 'MDB_ACCESS_TIMEOUT' });
  done.open();
  await holding;
  expect(await one.get()).toBe(1);
});

test('a holder that throws or times out gives the lock up', async () => {
  const module = { hang: () => new Promise(() => {}), fail: () => Promise.reject(new Error('no')), get: () => 1 };
  const { one } = await singleton(module, { timeout: '200ms', accessTimeout: 0 });
  await expect(one.fail()).rejects.toThrow('no');
  await expect(one.hang()).rejects.toMatchObject({ code: 'MDB_TIMEOUT' });
  expect(await one.get()).toBe(1);
});

test('a singleton may call itself, also through another bean, but a reader may not become a writer', async () => {
  const call = (ctx, [bean, method], ...rest) =>
    bean ? ctx.lookup(bean)[method](rest[0] ?? [], ...rest.slice(1)) : 'end';
  const Other = { kind: 'stateless', module: { call }, transactionAttribute: 'RequiresNew' };
  const { one } = await singleton({ read: call, write: call }, { locks: { read: 'read' } }, { Other });
  expect(await one.write(['Other', 'call'], ['One', 'read'], ['One', 'write'])).toBe('end');
  expect(await one.read(['One', 'read'])).toBe('end');
  await expect(one.read(['One', 'write'])).rejects.toMatchObject({ cause: { code: 'MDB_ILLEGAL_LOOPBACK' } });
});

test('a singleton that calls itself as it starts is told so, unless the call is asynchronous', async () => {
  const warm = (ctx) => effect(ctx, 'warm');
  const module = { postConstruct: (ctx) => ctx.lookup(ctx.env.self).warm(), warm };
  const Two = { kind: 'singleton', module, env: { self: 'Two' }, asynchronous: 'warm' };
  const { one } = await singleton(module, { env: { self: 'One' } }, { Two });
  await expect(one.warm()).rejects.toThrow('was called from its own postConstruct');
  expect(await stage.untilEffects(1)).toEqual(['warm']);
});

test('listeners that each call a writing singleton twice do not deadlock with the database', async () => {
  const onMessage = async (message, ctx) => {
    for (const step of 'ab') await ctx.lookup('One').note(message.text() + step);
  };
  const Bean = { module: { onMessage }, concurrency: 4, redelivery: { maxDeliveries: 1 } };
  const { app } = await singleton({ note: effect }, {}, { Bean });
  await app.transaction(async (ctx) => {
    for (let sent = 0; sent < 8; sent++) await ctx.send(stage.queue(), `${sent}`);
  });
  await stage.untilSettled(app, 8);
  expect(await stage.effects()).toHaveLength(16);
});

test('an asynchronous call that holds the lock lets a caller who has written go on', async () => {
  const [holding, written] = [latch(), latch()];
  const hold = () => (holding.open(), written);
  const { app, one } = await singleton({ hold, get: () => 1 }, { asynchronous: 'hold' });
  await one.hold();
  await holding;
  const got = app.transaction((ctx) => effect(ctx, 'a').then(written.open).then(one.get), { timeout: '20s' });
  expect(await got).toBe(1);
});

// With no listener, a module's pool has four connections.
(onSqlite ? describe.skip : describe)('when callers that wait for the lock have every connection', () => {
  test.each(['Required', 'NotSupported'])('a %s holder still gets one', async (attribute) => {
    const emptied = latch();
    const module = { hold: (ctx) => emptied.then(() => effect(ctx, 'holder')), get: () => 1 };
    const { app, one } = await singleton(module, { methods: { hold: attribute } });
    const holding = one.hold();
    const connected = [];
    const callers = [...'abcdef'].map((id) =>
      app.transaction(async (ctx) => {
        connected.push(await effect(ctx, id));
        await one.get();
      }),
    );
    await until(() => connected.length === 4);
    emptied.open();
    await Promise.all([holding, ...callers]);
    expect(await stage.effects()).toHaveLength(7);
  });

  test('many transactions that each call it twice all commit', async () => {
    const { app, one } = await singleton({ note: effect });
    const twice = (_, index) => app.transaction(() => one.note(`${index}a`).then(() => one.note(`${index}b`)));
    await Promise.all(Array.from({ length: 30 }, twice));
    expect(await stage.effects()).toHaveLength(60);
  });
});
