import { testContainer, type TestContainer } from 'mdb-container/testing';
import { seatWaitingGuests } from './waiting-list';

let app: TestContainer;

beforeEach(async () => {
  app = await testContainer(`${__dirname}/mdb.yaml`);
});

afterEach(() => app.stop());

test('one bean takes bookings from both queues', async () => {
  await app.send('/queue/bookings.web', { seat: '1A', guest: 'Ada' });
  await app.send('/queue/bookings.phone', { seat: '1B', guest: 'Bob' });
  await app.settle();

  expect(await app.db('bookings').orderBy('seat').pluck('guest')).toEqual(['Ada', 'Bob']);
});

test('if the database refuses, the message stays; if the queue is not told, it is known when it comes back', async () => {
  app.failNext('Bookings', 'commit');
  app.failNext('Bookings', 'ack');
  await app.send('/queue/bookings.phone', { seat: '1A', guest: 'Ada' }, { id: 'b1' });
  await app.drain();

  expect(await app.db('bookings')).toEqual([{ seat: '1A', guest: 'Ada' }]);
  expect(app.trace()).toMatchInlineSnapshot(`
   "0s Bookings b1 #1 rolled-back: The transaction cannot commit, because the commit was refused: failNext asked for it
       received > screening > claiming > invoking > committing > rollingBack > retrying > waiting
   1s Bookings b1 #2 committed
       received > marking > screening > claiming > invoking > committing > acknowledging > done
   1s Bookings b1 #1 duplicate
       received > marking > duplicate > acknowledging > done"
  `);
});

test('a guest whose seat is taken is still there for the next call', async () => {
  await app.db('bookings').insert({ seat: '1A', guest: 'Ada' });
  await app.send('/queue/waiting.web', { seat: '1A', guest: 'Bob' });
  await app.send('/queue/waiting.phone', { seat: '1B', guest: 'Cy' });
  expect(await seatWaitingGuests(app)).toMatchObject({ committed: 1, aborted: 1 });

  await app.db('bookings').where({ guest: 'Ada' }).delete();
  expect(await seatWaitingGuests(app)).toMatchObject({ committed: 1, aborted: 0 });
  expect(await app.db('bookings').orderBy('seat').pluck('guest')).toEqual(['Bob', 'Cy']);
});
