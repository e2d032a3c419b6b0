import { setTimeout as pause } from 'node:timers/promises';
import { effects, fail, hang, IN, moduleOf, start, store } from './kit';
import { TABLES } from '../../support/tables';

const times = (app) => app.deliveries('Bean').map(({ at }) => at);

describe('settle', () => {
  test('follows messages through queues and topics to the end, and leaves the clock alone', async () => {
    const relay = (destination, to) => ({ destination, module: { onMessage: (_, ctx) => ctx.forward(to) } });
    const app = await start(
      moduleOf(
        store,
        { destination: '/topic/last', concurrency: 3 },
        { A: relay(IN, '/queue/b'), B: relay('/queue/b', '/topic/last') },
      ),
    );
    const before = app.now();
    for (let count = 1; count <= 30; count++) {
      void app.send(IN, `m${count}`);
      await app.settle();
      expect(app.deliveries('Bean')).toHaveLength(count);
    }
    expect(app.now()).toBe(before);
  });

  test('takes a long queue for no loop', async () => {
    const app = await start(
      moduleOf((_, ctx) => ctx.send('/queue/out', 'x'), { concurrency: 4 }),
      { loopLimit: 3 },
    );
    await Promise.all(Array.from({ length: 100 }, () => app.send(IN, 'x')));
    await app.drain();
    expect(app.sent('/queue/out')).toHaveLength(100);
  });
});

describe('advance', () => {
  test('fires what is due within an hour, each at its time, and leaves the global timers alone', async () => {
    const globals = [setTimeout, Date, process.nextTick];
    const app = await start(moduleOf(fail, { redelivery: { delay: '10m', maxDelay: '1h' } }));
    const before = app.now();
    await app.send(IN, 'x');
    await app.advance('1h');

    expect(times(app)).toEqual([0, 600_000, 1_800_000]);
    expect(app.now() - before).toBe(3_600_000);
    expect([setTimeout, Date, process.nextTick]).toEqual(globals);
    expect(Date.now()).toBeLessThan(before + 600_000);
  });

  test('moves delays, time to live and retention too', async () => {
    const app = await start({ ...moduleOf(() => {}), retention: '1d' });
    await app.send(IN, 'x', { id: 'late', delay: '1m' });
    await app.send(IN, 'x', { id: 'expired', delay: '1m', ttl: '30s' });
    await app.advance(59_999);
    expect(app.deliveries()).toEqual([]);
    await app.advance(1);
    await app.send(IN, 'x', { id: 'late' });
    await app.send(IN, 'x', { id: 'newest, which the inbox keeps' });
    await app.advance('2d');
    await app.send(IN, 'x', { id: 'late' });
    await app.settle();
    expect(app).toHaveOutcomes('Bean', ['committed', 'duplicate', 'committed', 'committed']);
  });

  test('lets a loop that waits go round for as long as was asked', async () => {
    const app = await start(
      moduleOf((_, ctx) => ctx.defer('1s')),
      { loopLimit: 5 },
    );
    await app.send(IN, 'x');
    await app.advance('20s');
    expect(app.deliveries()).toHaveLength(21);
  });
});

describe('an endless loop', () => {
  const passTo = (destination, options?) => (_, ctx) => ctx.send(destination, 'ball', options);
  const rally = (options?) =>
    moduleOf(
      passTo('/queue/back', options),
      {},
      { Other: { destination: '/queue/back', module: { onMessage: passTo(IN) } } },
    );

  test.each([
    ['drain', rally({ delay: '1m' })],
    ['settle', rally()],
  ])('between two beans is named by %s', async (wait, descriptor) => {
    const app = await start(descriptor, { loopLimit: 20 });
    await app.send(IN, 'ball');
    await expect(app[wait]()).rejects.toMatchObject({
      code: 'MDB_ENDLESS_LOOP',
      message: expect.stringMatching(/endless loop[^]*Bean, .* on \/queue\/in[^]*Other, .* on \/queue\/back/),
    });
  });

  test('of deferrals is found with the default limit', async () => {
    const app = await start(moduleOf((_, ctx) => ctx.defer('1s')));
    await app.send(IN, 'x', { id: 'm1' });
    await expect(app.drain()).rejects.toThrow('Bean, message m1 on /queue/in: deferred');
  });

  test('of a bean that cannot be made is named with its cause', async () => {
    const module = { onMessage() {}, postConstruct: () => Promise.reject(new Error('no licence')) };
    const app = await start(moduleOf(undefined, { module }), { loopLimit: 10 });
    await app.send(IN, 'x');
    await expect(app.drain()).rejects.toThrow('no licence');
  });
});

describe('a bean that hangs', () => {
  const options = { patience: 200 };

  test('times out with twice the time at each attempt under drain', async () => {
    const timeouts = [];
    const app = await start(
      moduleOf(async (message, ctx) => {
        timeouts.push(ctx.timeout / 1000);
        await store(message, ctx);
        await hang();
      }),
      options,
    );
    await app.send(IN, 'x');
    await app.drain();

    expect(timeouts).toEqual([30, 60, 120, 240, 300]);
    expect(app).toHaveDeadLettered('Bean', 'timed out');
    expect(await effects(app)).toEqual([]);
  });

  test('is left running by settle, with a warning, and timed out by advance at its deadline', async () => {
    const app = await start(
      moduleOf((message, ctx) => store(message, ctx).then(hang)),
      options,
    );
    await app.send(IN, 'x');
    await app.settle();
    expect(app.logs.at(-1).message).toMatch(/Bean is still at work: it looks hung/);

    await app.send(IN, 'y');
    await app.advance(29_999);
    expect(app.deliveries()).toEqual([]);
    await app.advance(1);
    expect(app.deliveries()).toMatchObject([{ outcome: 'rolled-back', error: { code: 'MDB_TIMEOUT' } }]);
  });

  test('in a sleep that outlasts its timeout is timed out', async () => {
    const sleep = (_, ctx) => pause(5000, undefined, { signal: ctx.signal });
    const app = await start(moduleOf(sleep, { timeout: '2s' }), options);
    await app.send(IN, 'x');
    await app.advance('2s');
    expect(app).toHaveOutcomes('Bean', ['rolled-back']);
  });

  test('in a sleep of over 10 s is timed out, and its next attempt may still sleep for over 4 s', async () => {
    const sleep = ({ deliveryCount }, { signal }) => pause(deliveryCount === 1 ? 10_001 : 4300, undefined, { signal });
    const app = await start(moduleOf(sleep), options);
    await app.send(IN, 'x');
    await app.drain();
    expect(app).toHaveOutcomes('Bean', ['rolled-back', 'committed']);
  });

  test('holds up neither restart nor stop', async () => {
    const app = await start({ ...moduleOf(hang, { timeout: '1h' }), shutdownTimeout: '1h' }, options);
    await app.send(IN, 'x');
    await app.settle();
    await app.restart();
    await app.settle();
    await app.stop();
    expect(app).toHaveOutcomes('Bean', ['suspended', 'suspended']);
  });
});

test.each([
  ['a timer', () => pause(500)],
  [
    'a statement',
    (ctx) =>
      ctx.db.raw('with recursive n(i) as (select 1 union all select i + 1 from n limit 3e6) select count(*) from n'),
  ],
  ['the processor', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400)],
])('a bean that is busy with %s for longer than the patience is not timed out', async (_, work) => {
  const app = await start(
    moduleOf(async (message, ctx) => [await work(ctx), await store(message, ctx)]),
    { patience: 100 },
  );
  await app.send(IN, 'x');
  await app.drain();
  expect(app).toHaveOutcomes('Bean', ['committed']);
});

test('a request that nobody answers times out, whether or not the clock is moved', async () => {
  const app = await start(
    moduleOf(() => {}),
    { patience: 100 },
  );
  await expect(app.request(IN, 'x', { timeout: 10 })).rejects.toMatchObject({ code: 'MDB_TIMEOUT' });
  const rejected = expect(app.request(IN, 'x', { timeout: '1h' })).rejects.toMatchObject({ code: 'MDB_TIMEOUT' });
  await app.advance('1h');
  await rejected;
});

test('a wait that nothing can end fails, and says why', async () => {
  const app = await start(moduleOf(store), { patience: 100 });
  await app.db.schema.dropTable(TABLES.containers);
  await expect(app.drain()).rejects.toThrow(/cannot finish, because the database is unavailable.*containers/);
});

describe("under jest's fake timers", () => {
  beforeEach(() => void jest.useFakeTimers());
  afterEach(() => void jest.useRealTimers());

  test("it delivers, retries, restarts and stops, and fires none of the test's timers", async () => {
    const own = jest.fn();
    setTimeout(own, 1);
    const app = await start(moduleOf((message, ctx) => (message.deliveryCount < 3 ? fail() : store(message, ctx))));
    await Promise.all(Array.from({ length: 20 }, (_, index) => app.send(IN, `m${index}`.padEnd(index * 10_000))));
    await app.settle();
    await app.restart();
    await app.drain();
    expect(await effects(app)).toHaveLength(20);
    await app.stop();
    expect(own).not.toHaveBeenCalled();
  });
});
