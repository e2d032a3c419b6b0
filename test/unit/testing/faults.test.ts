import { effects, fail, IN, moduleOf, start, store } from './kit';

const storeAndSend = async (message, ctx) => {
  await store(message, ctx);
  await ctx.send('/queue/out', message.text());
};

test('a refused commit undoes the work and the send, and spends one attempt', async () => {
  const app = await start(moduleOf(storeAndSend));
  app.failNext('Bean', 'commit');
  await app.send(IN, 'a', { id: 'm1' });
  await app.settle();
  expect([await effects(app), app.sent('/queue/out')]).toEqual([[], []]);

  await app.drain();
  expect(app.deliveries('Bean')).toMatchObject([
    { messageId: 'm1', deliveryCount: 1, outcome: 'rolled-back', error: { code: 'MDB_ROLLBACK' } },
    { messageId: 'm1', deliveryCount: 2, outcome: 'committed', error: undefined },
  ]);
});

test.each([
  ['Container', 'committed'],
  ['Bean', 'acknowledged'],
] as const)(
  'each lost acknowledgement brings a duplicate, with transactionType %s',
  async (transactionType, outcome) => {
    const app = await start(moduleOf(storeAndSend, { transactionType }));
    app.failNext('Bean', 'ack');
    app.failNext('Bean', 'ack');
    await app.send(IN, 'a');
    await app.settle();

    expect(app).toHaveOutcomes('Bean', [outcome, 'duplicate', 'duplicate']);
    expect(app.sent('/queue/out')).toHaveLength(1);
  },
);

test('a batch leaves a record for each message, and loses its acknowledgements together', async () => {
  const app = await start(moduleOf(store, { batch: { size: 2 } }));
  app.failNext('Bean', 'ack');
  await app.send(IN, 'a');
  await app.send(IN, 'b');
  await app.drain();
  expect(app).toHaveOutcomes('Bean', ['committed', 'committed', 'duplicate', 'duplicate']);
});

test.each([
  ['received', ['crashed', 'committed']],
  ['invoking', ['crashed', 'committed']],
  ['committing', ['crashed', 'committed']],
  ['acknowledging', ['committed', 'duplicate']],
] as const)('after a crash at %s the message takes effect once', async (state, outcomes) => {
  const app = await start(moduleOf(storeAndSend));
  const { db } = app;
  app.crashAt('Bean', state);
  await app.send(IN, 'a');
  await app.drain();
  expect(app.crashed).toBe(true);
  expect(app.deliveries()[0].states.at(-1)).toBe(state);
  expect(await effects({ db })).toEqual(outcomes[0] === 'committed' ? ['a'] : []);

  await app.restart();
  await app.settle();
  expect(app).toHaveOutcomes('Bean', [...outcomes]);
  expect([await effects({ db }), app.sent('/queue/out').length]).toEqual([['a'], 1]);
});

test('while it is down, sends wait with the broker, and other calls say what to do', async () => {
  const app = await start(moduleOf(store));
  app.crashAt('Bean', 'invoking', 2);
  await app.send(IN, 'a');
  await app.send(IN, 'b');
  await app.settle();
  await app.send(IN, 'd', { delay: '1m' });
  await app.send(IN, 'c');
  await expect(app.transaction(() => {})).rejects.toThrow('call restart()');
  expect(await effects(app)).toEqual(['a']);

  await app.restart();
  await app.drain();
  expect(await effects(app)).toEqual(['a', 'b', 'c', 'd']);
});

test('a message that crashes the container again and again ends as a dead letter', async () => {
  const app = await start(moduleOf(store));
  for (let crashes = 0; crashes < 10; crashes++) app.crashAt('Bean', 'committing');
  await app.send(IN, 'a');
  for (await app.settle(); app.crashed; await app.settle()) await app.restart();
  expect(app).toHaveDeadLettered('Bean', 'The process died');
});

test('restart lets an awaited crash happen first, and keeps the time of a retry', async () => {
  const app = await start(moduleOf(fail, { redelivery: { maxDeliveries: 2, delay: '1m' } }));
  app.crashAt('Bean', 'waiting');
  await app.send(IN, 'a');
  await app.restart();
  await app.drain();
  expect(app.deliveries()[0]).toMatchObject({ crashed: true, outcome: 'rolled-back' });
  expect(app.deliveries().at(-1)).toMatchObject({ at: 60_000, outcome: 'dead-lettered' });
});

test('stop after a crash runs no preDestroy, may be repeated, and is final', async () => {
  const preDestroy = jest.fn();
  const app = await start(moduleOf(undefined, { module: { onMessage() {}, preDestroy } }));
  app.crashAt('Bean', 'committing');
  await app.send(IN, 'a');
  await app.settle();
  await app.stop();
  await app.stop();

  expect(preDestroy).not.toHaveBeenCalled();
  for (const call of [() => app.send(IN, 'b'), app.restart, app.settle, app.deadLetters])
    await expect(call()).rejects.toMatchObject({ code: 'MDB_STOPPED' });
});

test('a fault that could never strike is refused', async () => {
  const app = await start(moduleOf(store, { transactionType: 'Bean' }));
  expect(() => app.crashAt('Been', 'invoking')).toThrow('it has: Bean');
  expect(() => app.crashAt('Bean', 'commit' as never)).toThrow('committing');
  expect(() => app.crashAt('Bean', 'invoking', 0)).toThrow('count from 1');
  expect(() => app.failNext('Bean', 'send' as never)).toThrow("'commit' or 'ack'");
  expect(() => app.failNext('Bean', 'commit')).toThrow('not CMT Required');
});
