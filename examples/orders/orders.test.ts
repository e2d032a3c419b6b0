import { testContainer, type TestContainer } from 'mdb-container/testing';

let app: TestContainer;

beforeEach(async () => {
  app = await testContainer(`${__dirname}/mdb.yaml`);
});

afterEach(() => app.stop());

const order = { id: 'o1', item: 'book', quantity: 1, email: 'ada@example.com' };

test('an order is stored and confirmed', async () => {
  await app.send('/queue/orders', order);
  await app.settle();

  expect(await app.db('orders')).toEqual([{ id: 'o1', item: 'book', quantity: 1, confirmed_to: 'ada@example.com' }]);
  expect(app).toHaveSent('/queue/confirmations', { id: 'o1', email: 'ada@example.com' });
});

test('a failure undoes the row and the send, and the order comes back a second later', async () => {
  await app.send('/queue/orders', { ...order, item: 'piano' });
  await app.settle();
  expect(await app.db('orders')).toEqual([]);
  expect(app).not.toHaveSent('/queue/confirmations');

  await app.advance('1s');
  expect(app).toHaveOutcomes('Orders', ['rolled-back', 'committed']);
  expect(app.sent('/queue/confirmations')).toHaveLength(1);
});

test('a poison message becomes a dead letter, and holds up nothing behind it', async () => {
  await app.send('/queue/orders', { ...order, item: null }, { id: 'no-item' });
  await app.send('/queue/orders', { ...order, quantity: 0 }, { id: 'none' });
  await app.send('/queue/orders', order, { id: 'good' });
  await app.drain();

  expect(app).toHaveDeadLettered('Orders', '0 is not a quantity');
  expect(await app.deadLetters()).toHaveLength(2);
  expect(app.trace('Orders')).toMatchInlineSnapshot(`
   "0s Orders no-item #1 rolled-back: insert into \`orders\` (\`id\`, \`item\`, \`quantity\`) values (?, ?, ?) - SQLITE_CONSTRAINT: NOT NULL constraint failed: orders.item
       received > screening > claiming > invoking > rollingBack > retrying > waiting
   0s Orders none #1 dead-lettered: 0 is not a quantity
       received > screening > claiming > invoking > rollingBack > deadLettering > acknowledging > done
   0s Orders good #1 committed
       received > screening > claiming > invoking > committing > acknowledging > done
   1s Orders no-item #2 rolled-back: insert into \`orders\` (\`id\`, \`item\`, \`quantity\`) values (?, ?, ?) - SQLITE_CONSTRAINT: NOT NULL constraint failed: orders.item
       received > marking > screening > claiming > invoking > rollingBack > retrying > waiting
   3s Orders no-item #3 dead-lettered: insert into \`orders\` (\`id\`, \`item\`, \`quantity\`) values (?, ?, ?) - SQLITE_CONSTRAINT: NOT NULL constraint failed: orders.item
       received > marking > screening > claiming > invoking > rollingBack > deadLettering > acknowledging > done"
  `);
});

test('a confirmation that fails is acknowledged all the same', async () => {
  await app.send('/queue/orders', { ...order, email: 'nobody' });
  await app.drain();

  expect(app).toHaveOutcomes('Confirmations', ['acknowledged']);
  expect(await app.db('orders')).toMatchObject([{ id: 'o1', confirmed_to: null }]);
});

test('a lost acknowledgement brings the order back, and the inbox knows it', async () => {
  app.failNext('Orders', 'ack');
  await app.send('/queue/orders', order);
  await app.settle();

  expect(app).toHaveOutcomes('Orders', ['committed', 'duplicate']);
});

test('a crash before the commit loses nothing', async () => {
  app.crashAt('Orders', 'committing');
  await app.send('/queue/orders', order);
  await app.settle();
  expect(await app.db('orders')).toEqual([]);

  await app.restart();
  await app.settle();
  expect(app).toHaveOutcomes('Orders', ['crashed', 'committed']);
});
