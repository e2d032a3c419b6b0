import { latch, stage } from '../../support/stage';
import { until } from '../../support/until';
import { breakDatabase, startConsole } from './support';
import { tamper } from '../../support/tampering';

const outcome = (name) => `mdb_deliveries_total{bean="Orders",outcome="${name}"}`;

function untilSampled(admin, series, value) {
  return until(async () => {
    const samples = await admin.scrape();
    return samples[series] === value && samples;
  });
}

test('the process is ready only while every module is, and is alive throughout', async () => {
  const admin = await startConsole();
  const probes = async () => [(await admin.get('healthz')).status, (await admin.get('readyz')).status];
  expect(await probes()).toEqual([200, 503]);
  await admin.deploy({ module() {} });
  const second = await admin.deploy({ module() {} }, { name: 'second' });
  expect(await probes()).toEqual([200, 200]);
  await second.stop();
  expect(await probes()).toEqual([200, 503]);
  expect(JSON.parse((await admin.get('readyz')).text).modules).toEqual({ [stage.name]: 'up', second: 'stopped' });
});

test('metrics count outcomes, latency, sends, and what is in flight, waiting and dead', async () => {
  const admin = await startConsole();
  const finish = latch();
  const app = await admin.deploy({
    async module(message, ctx) {
      if (message.text() === 'fail') throw new Error('no');
      if (message.text() === 'defer') ctx.defer('1h');
      if (message.text() === 'hold') await finish;
      await ctx.send(stage.queue('out'), 'done');
    },
  });
  for (const body of ['good', 'fail', 'defer']) await app.send(stage.queue(), body);
  await stage.untilDead(app);
  await until(async () => (await admin.history()).length === 4);
  await app.send(stage.queue(), 'hold');
  await untilSampled(admin, 'mdb_dead_letters{bean="Orders"}', 1);
  const samples = await untilSampled(admin, 'mdb_in_flight{bean="Orders"}', 1);
  finish.open();
  expect(samples).toMatchObject({
    [outcome('committed')]: 1,
    [outcome('rolled-back')]: 1,
    [outcome('dead-lettered')]: 1,
    [outcome('deferred')]: 1,
    [outcome('duplicate')]: 0,
    'mdb_delivery_duration_seconds_count{bean="Orders"}': 4,
    'mdb_waiting_messages{bean="Orders"}': 1,
    mdb_sends_total: 5,
    mdb_broker_up: 1,
  });
  expect(Object.keys(samples).filter((series) => !series.startsWith('mdb_'))).toEqual([]);
});

test('metrics show gaps, and the lag of an outbox that is not being emptied', async () => {
  const admin = await startConsole();
  const app = await admin.deploy({ module() {}, ordering: { key: 'body.key', sequence: 'body.n' } });
  for (const n of [3, 5]) await app.send(stage.queue(), { key: 'a', n });
  await until(async () => (await app.gaps('Orders'))[0]?.missing.length === 2);
  await until(async () => (await stage.stored.sends()).length === 0);
  admin.containers[0].relay.stop();
  await app.send(stage.queue('out'), 'stuck');
  await tamper.backdateSends(60_000);
  const samples = await admin.scrape();
  expect(samples).toMatchObject({ 'mdb_gaps{bean="Orders"}': 2, mdb_outbox_messages: 1 });
  expect(samples.mdb_outbox_lag_seconds).toBeGreaterThan(59);
});

test('scrapes share one reading of the database', async () => {
  const admin = await startConsole();
  await admin.deploy({ module() {} });
  const { operations } = admin.containers[0];
  const [stored, answer] = [await operations.storedState(), latch()];
  const readings = jest.spyOn(operations, 'storedState').mockImplementation(() => answer.then(() => stored));
  const scrapes = await Promise.all(Array.from({ length: 10 }, () => admin.scrape()));
  answer.open();
  // The database has not answered, and every scrape has.
  expect(scrapes.map((samples) => samples.mdb_broker_up)).toEqual(Array(10).fill(1));
  expect(readings).toHaveBeenCalledTimes(1);
});

test('while the database is down, a scrape gives the last figures and their age, and actions are refused', async () => {
  const admin = await startConsole();
  const app = await admin.deploy({ module: (_, ctx) => ctx.deadLetter('no') });
  await app.send(stage.queue(), 'a');
  await untilSampled(admin, 'mdb_dead_letters{bean="Orders"}', 1);
  const outage = breakDatabase(admin.containers[0], () =>
    Promise.reject(new Error('postgres://me:hunter2@db is gone')),
  );
  await untilSampled(admin, 'mdb_database_up', 0);
  await until(async () => (await admin.scrape()).mdb_stored_age_seconds > 1.2);
  expect((await admin.scrape())['mdb_dead_letters{bean="Orders"}']).toBe(1);
  expect((await admin.get('readyz')).status).toBe(503);
  expect((await admin.post('pause', { bean: 'Orders' })).status).toBe(503);
  expect((await admin.read('overview')).modules[0].problems).toEqual(['Database: postgres://me:***@db is gone']);
  outage.mockRestore();
  await untilSampled(admin, 'mdb_database_up', 1);
});

describe('ctx.metrics', () => {
  function onMessage(message, ctx) {
    const { currency, total } = message.json();
    ctx.metrics.counter('orders_total', { help: 'Orders taken', labels: ['currency'] }).inc(1, { currency });
    ctx.metrics.histogram('order_value', { buckets: [10, 100] }).observe(total);
    ctx.metrics.gauge('last_order_value').set(total);
  }

  test("a bean's counter, histogram and gauge are served, with labels kept as text", async () => {
    const admin = await startConsole();
    const app = await admin.deploy({ module: onMessage, concurrency: 1 });
    await app.send(stage.queue(), { currency: 'EUR', total: 5 });
    await app.send(stage.queue(), { currency: 'a"\nb', total: 50 });
    expect(await untilSampled(admin, outcome('committed'), 2)).toMatchObject({
      'orders_total{currency="EUR"}': 1,
      'orders_total{currency="a\\"\\nb"}': 1,
      'order_value_bucket{le="10"}': 1,
      'order_value_bucket{le="100"}': 2,
      order_value_sum: 55,
      last_order_value: 50,
    });
  });

  test('the same bean commits with no console', async () => {
    const app = await stage.deploy({ Orders: { module: onMessage } });
    await app.send(stage.queue(), { currency: 'EUR', total: 5 });
    await stage.untilSettled(app);
    expect(await stage.stored.finished()).toHaveLength(1);
  });

  test('a wrong definition throws with its remedy', async () => {
    const app = await stage.deploy({ Orders: { module() {} } });
    await app.transaction(({ metrics }) => {
      metrics.counter('taken');
      expect(() => metrics.gauge('taken')).toThrow(/already a counter/);
      expect(() => metrics.counter('orders taken')).toThrow(/letters, digits and underscores/);
      expect(() => metrics.counter('mdb_gaps')).toThrow(/the container's/);
      expect(() => metrics.counter('a', { labels: ['module'] })).toThrow(/rename the label module/);
      expect(() => metrics.histogram('b', { buckets: [2, 1] })).toThrow(/rising order/);
    });
  });

  test('wrong values, and labels past the limit, are dropped with one warning each', async () => {
    const admin = await startConsole();
    const app = await admin.deploy({ module() {} });
    await app.transaction(({ metrics }) => {
      for (const amount of [NaN, -1, 2]) metrics.counter('taken').inc(amount);
      for (let id = 0; id < 1100; id++) metrics.counter('by_id', { labels: ['id'] }).inc(1, { id });
    });
    const samples = await admin.scrape();
    expect(samples.taken).toBe(2);
    expect(Object.keys(samples).filter((series) => series.startsWith('by_id'))).toHaveLength(1000);
    expect(stage.logged(/are being dropped/)).toHaveLength(2);
  });

  test('modules share a metric of one shape, and a clash is logged', async () => {
    const admin = await startConsole();
    const apps = [await admin.deploy({ module() {} }), await admin.deploy({ module() {} }, { name: 'second' })];
    for (const app of apps) await app.transaction(({ metrics }) => metrics.counter('shared').inc());
    await apps[0].transaction(({ metrics }) => metrics.counter('clash').inc());
    await apps[1].transaction(({ metrics }) => metrics.gauge('clash').set(9));
    const samples = await admin.scrape();
    expect(samples).toMatchObject({ shared: 1, 'shared{module="second"}': 1, clash: 1 });
    expect(stage.logged(/clash is left out/)).toHaveLength(1);
  });
});

test("a bean's lag is the age of the message that it last started, 0 when it is idle, and unknown when paused", async () => {
  const admin = await startConsole();
  const release = latch();
  const app = await admin.deploy({ module: () => release });
  const lag = async () => (await admin.scrape())['mdb_lag_seconds{bean="Orders"}'];
  await app.send(stage.queue(), 'a', { headers: { timestamp: Date.now() - 3_600_000 } });
  expect(Math.round((await until(lag)) / 600)).toBe(6);
  release.open();
  await until(async () => (await lag()) === 0);
  await app.pause('Orders');
  expect(await lag()).toBeUndefined();
});
