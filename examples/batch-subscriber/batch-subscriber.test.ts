import { testContainer, type TestContainer } from 'mdb-container/testing';

let app: TestContainer;

beforeEach(async () => {
  app = await testContainer(`${__dirname}/mdb.yaml`);
});

afterEach(() => app.stop());

async function read(...values: number[]) {
  for (const value of values) await app.send('/queue/readings', { meter: 'm1', value }, { id: `r${value}` });
}

const stored = () => app.db('readings').orderBy('position').pluck('value');
const batches = () => app.logs.map(({ message }) => message).filter((message) => message.startsWith('Stored'));

test('a full batch goes at once, and the rest after maxWait', async () => {
  const values = Array.from({ length: 53 }, (_, index) => index);
  await read(...values);
  await app.settle();
  expect(batches()).toEqual(['Stored 50']);

  await app.advance('200ms');
  expect(batches()).toEqual(['Stored 50', 'Stored 3']);
  expect(await stored()).toEqual(values);
  expect(await app.lastProcessed('Readings', '/queue/readings')).toMatchObject({ messageId: 'r52' });
});

test('a failing batch is split until the culprit is alone, and the others spend no attempt', async () => {
  await read(1, 2, -3, 4);
  await app.drain();

  expect(await stored()).toEqual([1, 2, 4]);
  const committed = app.deliveries('Readings').filter(({ outcome }) => outcome === 'committed');
  expect(committed.map(({ deliveryCount }) => deliveryCount)).toEqual([1, 1, 1]);
  expect(await app.deadLetters()).toMatchObject([{ messageId: 'r-3', deliveryCount: 6 }]);
});

test('an undecodable message is set aside at once', async () => {
  await read(1);
  await app.send('/queue/readings', 'not JSON', { id: 'garbled' });
  await read(2);
  await app.advance('200ms');

  expect(await stored()).toEqual([1, 2]);
  expect(await app.deadLetters()).toMatchObject([{ messageId: 'garbled', deliveryCount: 1 }]);
});

test('an expensive message gets a transaction of its own', async () => {
  await read(1, 2);
  await app.send('/queue/readings', { meter: 'm1', value: 3 }, { headers: { expensive: true } });
  await read(4, 5);
  await app.drain();

  expect(batches()).toEqual(['Stored 2', 'Stored 1', 'Stored 2']);
});
