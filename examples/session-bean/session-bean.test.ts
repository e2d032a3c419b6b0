import { exploreCrashes, testContainer, type TestContainer } from 'mdb-container/testing';
import { deadlocked, dropDatabases, emptyDatabase } from './deadlock.fixture';

const descriptor = `${__dirname}/mdb.yaml`;
const transfer = { from: 'checking', to: 'savings', amount: 30 };

let app: TestContainer;

beforeEach(async () => {
  app = await testContainer(descriptor, { datasource: await emptyDatabase() });
});

afterEach(() => app.stop());

afterAll(dropDatabases);

const balances = ({ db }: TestContainer) => db('accounts').orderBy('name').pluck('balance');

test('a deadlock is retried, and succeeds', async () => {
  await deadlocked(app, () => app.send('/queue/transfers', transfer, { id: 't1' }));
  await app.drain();

  expect(await balances(app)).toEqual([70, 130]);
  expect(app.trace()).toMatchInlineSnapshot(`
   "0s Transfers t1 #1 rolled-back: setRollbackOnly was called
       received > screening > claiming > invoking > rollingBack > retrying > waiting
   1s Transfers t1 #2 committed
       received > marking > screening > claiming > invoking > committing > acknowledging > done"
  `);
});

test('bad data is dropped after one try', async () => {
  await app.send('/queue/transfers', { ...transfer, to: 'nowhere' }, { id: 't2' });
  await app.drain();

  expect(await balances(app)).toEqual([100, 100]);
  expect(app.logs).toContainEqual(expect.objectContaining({ level: 'warn', message: 'The transfer is dropped' }));
  expect(app.trace()).toMatchInlineSnapshot(`
   "0s Transfers t2 #1 committed
       received > screening > claiming > invoking > committing > acknowledging > done"
  `);
});

test('the money moves once, wherever the container crashes', async () => {
  await exploreCrashes(
    descriptor,
    (app) => app.send('/queue/transfers', transfer),
    async (app) => expect(await balances(app)).toEqual([70, 130]),
  );
});
