import { testContainer, type TestContainer } from 'mdb-container/testing';

let app: TestContainer;

beforeEach(async () => {
  app = await testContainer(`${__dirname}/mdb.yaml`);
});

afterEach(() => app.stop());

async function send(destination: string, id: string, headers = {}) {
  await app.send(destination, id, { id, headers });
  await app.settle();
}

const got = (...beans: string[]) =>
  beans.flatMap((bean) => app.deliveries(bean).map(({ messageId }) => messageId)).sort();

test('a queue gives each message to one bean, and a topic to all', async () => {
  for (const id of ['p1', 'p2']) await send('/queue/parcels', id);
  await send('/topic/news', 'n1');

  expect(got('Packer', 'OtherPacker')).toEqual(['p1', 'p2']);
  expect(got('Archive', 'Ticker')).toEqual(['n1', 'n1']);
});

test('only a durable subscription keeps what is published while no container runs', async () => {
  app.crashAt('Fraud', 'received');
  await send('/topic/payments', 'fatal', { amount: 5000, country: 'CA' });
  await app.send('/topic/news', 'n1', { id: 'n1' });
  await app.restart();
  await send('/topic/news', 'n2');

  expect(got('Archive')).toEqual(['n1', 'n2']);
  expect(got('Ticker')).toEqual(['n2']);
});

test('a selector picks by headers, and passes over a message that lacks one', async () => {
  await send('/topic/payments', 'small', { amount: 20, country: 'CA' });
  await send('/topic/payments', 'large', { amount: 5000, country: 'CA' });
  await send('/topic/payments', 'no-country', { amount: 5000 });

  expect(got('Fraud')).toEqual(['large']);
});

test('a reply comes from the delivery that commits', async () => {
  app.failNext('Quotes', 'commit');
  const asking = app.request('/queue/quotes', { kilos: 2 }, { correlationId: 'q1' });
  await app.advance('1s');
  const reply = await asking;

  expect([reply.json(), reply.correlationId]).toEqual([{ cents: 740 }, 'q1']);
  expect(app.deliveries('Quotes').map(({ outcome }) => outcome)).toEqual(['rolled-back', 'committed']);
});
