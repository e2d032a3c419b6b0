import { testContainer, type TestContainer } from 'mdb-container/testing';

let app: TestContainer;

beforeEach(async () => {
  app = await testContainer(`${__dirname}/mdb.yaml`);
});

afterEach(() => app.stop());

const NEW = { headers: { state: 'NEW' } };

test('a good order ends PROCESSED', async () => {
  await app.send('/queue/purchase-orders', { id: 'p1', number: 'PO-1' }, NEW);
  await app.settle();

  expect(await app.db('purchase_orders')).toEqual([{ id: 'p1', number: 'PO-1', state: 'PROCESSED', retries: 0 }]);
});

test('an order in another state is not selected', async () => {
  await app.send('/queue/purchase-orders', { id: 'p1', number: 'PO-1' }, { headers: { state: 'DRAFT' } });
  await app.drain();

  expect(app.deliveries('PurchaseOrders')).toEqual([]);
});

test('an order with no number is written back twice, and then committed as UNPROCESSABLE', async () => {
  await app.send('/queue/purchase-orders', { id: 'p2' }, NEW);
  await app.drain();

  const versions = app.sent('/queue/purchase-orders').map((message) => message.json());
  expect(versions).toEqual([{ id: 'p2' }, { id: 'p2', retries: 1 }, { id: 'p2', retries: 2 }]);
  expect(await app.db('purchase_orders')).toEqual([{ id: 'p2', number: null, state: 'UNPROCESSABLE', retries: 2 }]);
  expect(app).toHaveOutcomes('PurchaseOrders', ['committed', 'committed', 'committed']);
  expect(app).toHavePassedThrough('PurchaseOrders', ['invoking', 'handling', 'committing']);
});

test('a cancellation that nothing can help is wrapped and sent to the poison queue', async () => {
  await app.send('/queue/cancellations', { id: 'p9' }, { id: 'c1' });
  await app.drain();

  expect(app).toHaveSent('/queue/poison', {
    error: 'Error: There is no purchase order p9',
    from: '/queue/cancellations',
    body: '{"id":"p9"}',
  });
  expect(await app.deadLetters()).toEqual([]);
  expect(app.trace()).toMatchInlineSnapshot(`
   "0s Cancellations c1 #1 committed: There is no purchase order p9
       received > screening > claiming > invoking > handling > committing > acknowledging > done"
  `);
});
