import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { testContainer } from 'mdb-container/testing';
import { effects, IN, moduleOf, start, store } from './kit';
import { priceOf, Unlisted } from './shop/prices';

jest.mock('./shop/prices', () => ({ ...jest.requireActual('./shop/prices'), priceOf: jest.fn(() => 7) }));

const shop = `${__dirname}/shop/mdb.yaml`;

async function quote(app, item) {
  await app.send(IN, item);
  await app.settle();
  return app.sent('jms/Prices').at(-1).text();
}

test("the descriptor's broker and datasource are ignored, even in production, and `verify` gets its tables", async () => {
  const app = await start(shop, { env: { NODE_ENV: 'production' } });
  await quote(app, 'tea');
  expect(await effects(app)).toEqual(['tea']);
});

test('jest.mock and instanceof work in a bean', async () => {
  const app = await start(shop);
  expect(await quote(app, 'tea')).toBe('7 EUR');
  jest.mocked(priceOf).mockImplementationOnce(() => {
    throw new Unlisted();
  });
  expect(await quote(app, 'air')).toBe('unlisted');
  expect(await quote(app, 'illegal')).toBe('illegal');
});

test('env, beans and resources can be replaced', async () => {
  expect(await quote(await start(shop, { env: { CURRENCY: 'NOK' } }), 'tea')).toBe('7 NOK');
  const Quotes = { onMessage: (_, ctx) => ctx.resources.price };
  expect(await quote(await start(shop, { beans: { Quotes }, resources: { price: 'free' } }), 'tea')).toBe('free');
});

test('containers that run at once share neither a port nor a database', async () => {
  const apps = await Promise.all([1, 2, 3].map(() => start(shop)));
  await Promise.all(apps.map((app, index) => quote(app, `item ${index}`)));
  expect(await Promise.all(apps.map(effects))).toEqual([['item 0'], ['item 1'], ['item 2']]);
});

test('the scratch database goes at stop, and one that the options name stays', async () => {
  const scratch = await start(shop);
  const { filename } = scratch.db.client.config.connection;
  expect(existsSync(filename)).toBe(true);
  await scratch.stop();
  expect(existsSync(filename)).toBe(false);

  const folder = mkdtempSync(`${tmpdir()}/mdb-test-`);
  for (const expected of [['first'], ['first', 'second']]) {
    const app = await start(moduleOf(store), { datasource: `sqlite:${folder}/kept.db` });
    await app.send(IN, expected.at(-1));
    await app.settle();
    expect(await effects(app)).toEqual(expected);
    await app.stop();
  }
  rmSync(folder, { recursive: true });
});

test('a descriptor that cannot deploy is refused with its cause', async () => {
  await expect(testContainer(shop, { beans: { Quote: {} } })).rejects.toThrow('did you mean Quotes?');
});

test('sent() has what has committed, as messages, and nothing that was rolled back', async () => {
  const app = await start(
    moduleOf(async (message, ctx) => {
      await ctx.send('/queue/out', { try: message.deliveryCount }, { id: 'reply', headers: { colour: 'red' } });
      if (message.deliveryCount === 1) ctx.setRollbackOnly();
    }),
  );
  await app.send(IN, 'x');
  await app.drain();

  const [message, ...others] = app.sent('/queue/out');
  expect([message.id, message.json(), message.text(), others]).toEqual(['reply', { try: 2 }, '{"try":2}', []]);
  expect(message.headers).toMatchObject({ colour: 'red' });
  expect(() => app.sent('out')).toThrow('not a destination');
  expect(() => app.deliveries('Been')).toThrow('it has: Bean');
});

test('it has all that deploy() gives', async () => {
  const Calculator = { kind: 'stateless', module: { double: (_, number) => number * 2 } };
  const app = await start(moduleOf((message, ctx) => ctx.reply(message.text().toUpperCase()), {}, { Calculator }));

  expect((await app.request(IN, 'hello')).text()).toBe('HELLO');
  expect(await app.lookup<{ double(ctx: unknown, n: number): number }>('Calculator').double(2)).toBe(4);
  const undone = app.transaction(async () => {
    await app.db('effects').insert({ id: 'undone' });
    await app.send('/queue/out', 'undone');
    throw new Error('no');
  });
  await expect(undone).rejects.toThrow('no');
  expect([await effects(app), app.sent('/queue/out')]).toEqual([[], []]);

  await app.pause('Bean');
  await app.send(IN, 'later', { replyTo: '/queue/out' });
  await app.drain();
  expect(app.health().beans.Bean).toMatchObject({ paused: true, buffered: 0 });
  await app.resume('Bean');
  await app.settle();
  expect(app).toHaveSent('/queue/out', 'LATER');
});

test('a bean on a wildcard gets the messages of each destination that it stands for', async () => {
  const note = (message, ctx) => ctx.db('effects').insert({ id: message.destination });
  const app = await start(moduleOf(note, { destination: ['/topic/shop.*', '/queue/stock.>'] }));
  for (const to of ['/topic/shop.paid', '/topic/till.paid', '/queue/stock.a.b'])
    await app.send(to, 'x', { id: 'same' });
  await app.settle();
  expect((await effects(app)).sort()).toEqual(['/queue/stock.a.b', '/topic/shop.paid']);
});
