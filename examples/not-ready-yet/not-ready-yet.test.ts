import { testContainer, type TestContainer } from 'mdb-container/testing';

let app: TestContainer;

beforeEach(async () => {
  app = await testContainer(`${__dirname}/mdb.yaml`);
});

afterEach(() => app.stop());

const order = { id: 'o1', customer: 'ada' };

describe.each([
  ['RollingBack', '/queue/early.rollback', 'rolled-back', 'setRollbackOnly'],
  ['Deferring', '/queue/early.defer', 'deferred', 'maxAge'],
  ['Forwarding', '/queue/early.forward', 'committed', 'maxHops'],
] as const)('%s', (bean, queue, notYet, limit) => {
  test('places the order once its customer has arrived', async () => {
    await app.send(queue, order);
    await app.settle();
    await app.send('/queue/customers', { id: 'ada' });
    await app.advance('59s');
    expect(await app.db('customer_orders')).toEqual([]);

    await app.advance('1s');
    expect(await app.db('customer_orders')).toEqual([order]);
    expect(app).toHaveOutcomes(bean, [notYet, 'committed']);
  });

  test('gives up on a customer who never comes', async () => {
    await app.send(queue, order);
    await app.drain();

    expect(app).toHaveDeadLettered(bean, limit);
  });
});

test('a deferral spends no attempt', async () => {
  await app.send('/queue/early.defer', order, { id: 'o1' });
  await app.advance('90s');
  await app.send('/queue/customers', { id: 'ada' }, { id: 'ada' });
  await app.drain();

  expect(app.trace()).toMatchInlineSnapshot(`
   "0s Deferring o1 #1 deferred: deferred for 60000 ms
       received > screening > claiming > invoking > rollingBack > deferring > waiting
   60s Deferring o1 #1 deferred: deferred for 60000 ms
       received > marking > screening > claiming > invoking > rollingBack > deferring > waiting
   90s Customers ada #1 committed
       received > screening > claiming > invoking > committing > acknowledging > done
   120s Deferring o1 #1 committed
       received > marking > screening > claiming > invoking > committing > acknowledging > done"
  `);
});

test('a hot potato is dropped after maxHops', async () => {
  await app.send('/queue/early.forward', order, { id: 'o1' });
  await app.drain();

  expect(app.trace()).toMatchInlineSnapshot(`
   "0s Forwarding o1 #1 committed
       received > screening > claiming > invoking > committing > acknowledging > done
   60s Forwarding o1 #1 committed
       received > screening > claiming > invoking > committing > acknowledging > done
   120s Forwarding o1 #1 committed
       received > screening > claiming > invoking > committing > acknowledging > done
   180s Forwarding o1 #1 dead-lettered: It has been passed on 3 times, the limit of redelivery.maxHops; use ctx.defer to wait
       received > screening > claiming > invoking > rollingBack > deadLettering > acknowledging > done"
  `);
});
