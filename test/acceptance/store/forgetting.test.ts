import { testContainer } from 'mdb-container/testing';

const PRIVATE = 'jane@example.com';

async function start(descriptor) {
  const app = await testContainer({ name: 'm', history: 'full', ...descriptor });
  stops.push(app.stop);
  return app;
}

const stops = [];
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

/** The tables of the kit's database that have the text anywhere. */
async function holders(app, text) {
  const found = [];
  for (const table of await app.db('sqlite_master').where({ type: 'table' }).pluck('name')) {
    const values = (await app.db(table)).flatMap(Object.values);
    if (values.some((value) => String(value).includes(text))) found.push(table);
  }
  return found;
}

test('a module that only sends forgets its history after the retention', async () => {
  const app = await start({ retention: '1h', beans: {} });
  await app.transaction((ctx) => ctx.send('/queue/elsewhere', PRIVATE, { id: 'sent' }));
  await app.advance('30m');
  expect(await app.history('sent')).toHaveLength(1);
  await app.advance('3h');
  expect([await app.history('sent'), await holders(app, PRIVATE)]).toEqual([[], []]);
});

test('a purged dead letter leaves neither its content nor the errors that quote it', async () => {
  const module = (message) => {
    throw new Error(`No customer ${message.text()}`);
  };
  const app = await start({ beans: { B: { destination: '/queue/b', redelivery: { maxDeliveries: 2 }, module } } });
  await app.send('/queue/b', PRIVATE, { id: 'purged' });
  await app.send('/queue/b', 'joe@example.com', { id: 'kept' });
  await app.advance('1h');
  expect(await holders(app, PRIVATE)).toHaveLength(2);
  expect(await app.deadLetters.purge('purged')).toBe(1);
  expect(await holders(app, PRIVATE)).toEqual([]);
  expect(await holders(app, 'joe@example.com')).toHaveLength(2);
});
