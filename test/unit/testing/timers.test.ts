import { effects, fail, IN, latch, start } from './kit';
import { TABLES } from '../../support/tables';

const T0 = new Date('2030-01-01T00:00:00Z');
const migrations = `${__dirname}/shop/migrations`;
const record = (ctx, id) => ctx.db('effects').insert({ id });

/** `Alarms` passes calls on to its `ctx.timers`. */
function alarms(onTimeout, keys = {}) {
  const module = {
    set: (ctx, key, options) => ctx.timers.set(key, options),
    cancel: (ctx, key) => ctx.timers.cancel(key),
    list: (ctx) => ctx.timers.list(),
    onTimeout,
  };
  return { name: 'kit', migrations, beans: { Alarms: { kind: 'stateless' as const, module, ...keys } } };
}

async function startAlarms(onTimeout?, keys?) {
  const fired = [];
  const app = await start(alarms(onTimeout ?? ((ctx, timer) => void fired.push({ ...timer, now: ctx.now() })), keys), {
    startAt: T0,
  });
  return { app, fired, timers: app.lookup('Alarms') };
}

async function startSchedule(schedule, startAt = T0, run?, keys = {}) {
  const runs = [];
  const tick = (ctx, timer) => (runs.push(timer.at.toISOString().replace(':00.000Z', '')), run?.(ctx, timer));
  const Job = { kind: 'stateless', module: { tick }, schedule: { tick: schedule }, ...keys };
  return { runs, app: await start({ name: 'kit', migrations, beans: { Job } }, { startAt }) };
}

/** Crashes the container, and starts another after this long. */
async function downFor(app, duration) {
  app.crashAt('Job', 'done');
  await app.advance('1h');
  expect(app.crashed).toBe(true);
  await app.advance(duration);
  await app.restart();
  await app.settle();
}

const minutes = (count) => new Date(+T0 + count * 60_000);

describe('timers', () => {
  test('fire once at their time, with their key and info, and outlive a restart', async () => {
    const { app, fired, timers } = await startAlarms();
    await timers.set('a', { after: '30m', info: { order: 7 } });
    await timers.set(8, { at: minutes(10) });
    await timers.set('past', { at: new Date(-5) });
    await app.restart();
    await app.advance('29m');
    expect(await timers.list()).toEqual([{ key: 'a', info: { order: 7 }, at: minutes(30) }]);
    await app.advance('1d');
    expect(fired).toEqual([
      { key: 'past', at: new Date(-5), now: T0, deliveryCount: 1 },
      { key: '8', at: minutes(10), now: minutes(10), deliveryCount: 1 },
      { key: 'a', info: { order: 7 }, at: minutes(30), now: minutes(30), deliveryCount: 1 },
    ]);
    expect(await app.db(TABLES.timers)).toEqual([]);
  });

  test('are replaced and cancelled by key, and only if the transaction commits', async () => {
    const { app, fired, timers } = await startAlarms();
    for (const key of ['moved', 'cancelled', 'kept']) await timers.set(key, { after: '2h' });
    await timers.set('moved', { after: '1m' });
    await timers.set('kept', { after: '5m' });
    expect([await timers.cancel('cancelled'), await timers.cancel('cancelled')]).toEqual([true, false]);
    await app.transaction(async (ctx) => {
      await timers.cancel('kept');
      await timers.set('dropped', { after: '1m' });
      expect(await timers.list()).toMatchObject([{ key: 'dropped' }, { key: 'moved' }]);
      ctx.setRollbackOnly();
    });
    await app.drain();
    expect(fired.map(({ key }) => key)).toEqual(['moved', 'kept']);
    expect(app.now()).toBe(+minutes(5));
    expect(await timers.cancel('kept')).toBe(false);
  });

  test('a cancel wins over a firing that has not committed, and over its retry', async () => {
    const [running, cancelled] = [latch(), latch()];
    const { app, timers } = await startAlarms(async (ctx, { key }) => {
      if (key === 'failing') throw new Error('no');
      running.open();
      await cancelled;
      await record(ctx, key);
    });
    await timers.set('running', { after: 0 });
    await running;
    expect(await timers.cancel('running')).toBe(true);
    cancelled.open();
    await timers.set('failing', { after: 0 });
    await app.settle();
    expect(await timers.list()).toMatchObject([{ key: 'failing' }]);
    expect(await timers.cancel('failing')).toBe(true);
    await app.drain();
    expect(await effects(app)).toEqual([]);
    expect(app.deliveries('Alarms').map(({ outcome }) => outcome)).toEqual(['suspended', 'duplicate', 'rolled-back']);
  });

  test('a cancel loses to a firing that has started with no transaction', async () => {
    const [running, asked] = [latch(), latch()];
    const onTimeout = async (ctx, { key }) => (running.open(), await asked, record(ctx, key));
    const { app, timers } = await startAlarms(onTimeout, { methods: { onTimeout: 'NotSupported' } });
    await timers.set('a', { after: 0 });
    await running;
    expect(await timers.cancel('a')).toBe(false);
    asked.open();
    await app.drain();
    expect(await effects(app)).toEqual(['a']);
  });

  test('one may set itself again, or cancel itself, as it fires', async () => {
    const { app, timers } = await startAlarms(async (ctx, { key, info, at }) => {
      await record(ctx, `${key} ${(at - +T0) / 60_000}`);
      if (key === 'again' && info < 3) await ctx.timers.set(key, { after: '10m', info: info + 1 });
      if (key === 'every' && at >= minutes(15)) await ctx.timers.cancel(key);
    });
    await timers.set('again', { after: '10m', info: 1 });
    await timers.set('every', { after: '1m', every: '7m' });
    await timers.set('cron', { cron: '45 * * * *', zone: 'Asia/Kathmandu' });
    await app.advance('1h');
    expect((await effects(app)).join()).toBe('every 1,every 8,again 10,every 15,again 20,again 30,cron 60');
  });

  test('more than a page that are due together all fire', async () => {
    const { app, fired, timers } = await startAlarms(undefined, { concurrency: 4 });
    await app.transaction(async () => {
      for (let key = 0; key < 130; key++) await timers.set(key, { after: '1m' });
    });
    await app.drain();
    expect(fired).toHaveLength(130);
    expect(new Set(fired.map(({ key }) => key)).size).toBe(130);
  });

  test("a listener's onTimeout may be a class field, and takes the timer first", async () => {
    class Orders {
      onMessage = (message, ctx) => ctx.timers.set(message.text(), { after: '1h' });
      onTimeout = (timer, ctx) => record(ctx, timer.key);
    }
    const app = await start({ name: 'kit', migrations, beans: { Orders: { module: Orders, destination: IN } } });
    await app.send(IN, 'a');
    await app.drain();
    expect(await effects(app)).toEqual(['a']);
    await expect(app.transaction((ctx) => ctx.timers)).rejects.toThrow('this code is in no bean');
  });

  test('bad options are refused by name', async () => {
    const { timers } = await startAlarms();
    for (const [key, options, cause] of [
      ['', { after: 1 }, "A timer's key"],
      ['k', undefined, 'give options'],
      ['k', {}, 'give one of'],
      ['k', { afer: 1 }, 'did you mean after?'],
      ['k', { after: 1, cron: '* * * * *' }, 'do not go together'],
      ['k', { after: 'soon' }, 'not a duration'],
      ['k', { at: '2030-01-01' }, 'valid Date'],
      ['k', { every: 0 }, 'every is 0'],
      ['k', { after: 1, zone: 'UTC' }, 'zone is for cron'],
      ['k', { cron: '0 0 30 2 *' }, 'never comes round'],
      ['k', { cron: '0 0 * * *', zone: 'Berlin' }, 'not a time zone'],
      ['k', { after: 1, info: { when: T0 } }, 'info.when is a Date'],
    ] as const) {
      await expect(timers.set(key, options)).rejects.toThrow(cause);
    }
  });

  test('drain reports a timer that sets itself for ever', async () => {
    const app = await start(
      alarms((ctx) => ctx.timers.set('a', { after: '1m' })),
      { loopLimit: 5 },
    );
    await app.lookup('Alarms').set('a', { after: '1m' });
    await expect(app.drain()).rejects.toMatchObject({ code: 'MDB_ENDLESS_LOOP' });
  });
});

describe('schedules', () => {
  test.each([
    ['30 2 * * *', 'Europe/Berlin', '2030-03-30', ['03-30T01:30', '03-31T01:00', '04-01T00:30']],
    ['30 2 * * *', 'Europe/Berlin', '2030-10-26', ['10-26T00:30', '10-27T00:30', '10-28T01:30']],
    ['0 0 * * *', 'America/Santiago', '2030-09-07', ['09-07T04:00', '09-08T04:00', '09-09T03:00']],
    ['30 23 * * *', 'America/Nuuk', '2030-03-30', ['03-30T01:30', '03-31T01:30', '04-01T00:30']],
  ])('%s in %s runs once on each of three days from %s', async (cron, zone, from, expected) => {
    const { app, runs } = await startSchedule({ cron, zone }, new Date(from));
    await app.advance('3d');
    expect(runs).toEqual(expected.map((time) => `2030-${time}`));
  });

  test.each([
    ['once', ['01', '04', '05']],
    ['all', ['01', '02', '03', '04', '05']],
    ['skip', ['01', '05']],
  ])('after downtime, missed: %s', async (missed, hours) => {
    const { app, runs } = await startSchedule({ cron: '@hourly', missed });
    await downFor(app, 3 * 3_600_000 + 5000);
    await app.advance('1h');
    expect(runs).toEqual(hours.map((hour) => `2030-01-01T${hour}:00`));
  });

  test('times of a list that coincide make one run, unless their info differs', async () => {
    const seen = [];
    const list = ['0 * * * *', '0 2 * * *', { cron: '0 3 * * *', info: 'late' }];
    const { app } = await startSchedule(list, T0, (_, { key, at, info }) =>
      seen.push([key, at.getUTCHours(), info].join()),
    );
    await app.advance('4h');
    expect(seen).toEqual(['tick,1,', 'tick,2,', 'tick,3,', 'tick,3,late', 'tick,4,']);
  });

  test('a failed run is retried before the next, becomes a dead letter, and can be replayed', async () => {
    let broken = true;
    const run = (_, { at }) => broken && +at === +minutes(1) && fail();
    const { app, runs } = await startSchedule('* * * * *', T0, run, { redelivery: { maxDeliveries: 2, delay: '90s' } });
    await app.advance('3m');
    expect(runs.map((time) => time.slice(-2))).toEqual(['01', '01', '02', '03']);
    expect(await app.deadLetters({ bean: 'Job' })).toMatchObject([
      { bean: 'Job', destination: '/timer/tick', reason: 'no' },
    ]);
    broken = false;
    await app.deadLetters.replay({ bean: 'Job' });
    await app.settle();
    expect(app.deliveries('Job').at(-1)).toMatchObject({
      outcome: 'committed',
      messageId: 'Job.tick@2030-01-01T00:01:00.000Z',
    });
  });

  test('a pause is downtime', async () => {
    const { app, runs } = await startSchedule('@hourly');
    await app.pause('Job');
    await app.advance('150m');
    expect([runs, app.health().beans['Job.tick'].state]).toEqual([[], 'paused']);
    await app.resume('Job');
    await app.settle();
    expect(runs).toEqual(['2030-01-01T02:00']);
  });

  test('drain does not wait for a schedule, runs it on the way, and ends even if it always leaves a delay', async () => {
    const { app, runs } = await startSchedule('* * * * * *', T0, (ctx) => ctx.send('/queue/out', 'x', { delay: '1h' }));
    await app.drain();
    expect([runs, app.now()]).toEqual([[], +T0]);
    await app.advance('1s');
    await app.drain();
    expect(runs.length).toBeGreaterThan(50);
    expect(await app.db(TABLES.outbox)).toEqual([]);
  });
});

test("a scheduled method may be a getter among a module's exports", async () => {
  const tick = jest.fn();
  const module = Object.defineProperty({ other() {} }, 'tick', { get: () => tick, enumerable: true });
  const app = await start({ name: 'kit', beans: { Job: { kind: 'stateless', module, schedule: { tick: '@daily' } } } });
  await app.advance('1d');
  expect(tick).toHaveBeenCalledTimes(1);
});

test('a schedule may have a period that cron cannot express, and keeps its beat through a restart', async () => {
  const { app, runs } = await startSchedule({ every: '45s' });
  await app.advance('100s');
  await app.restart();
  await app.advance('90s');
  expect(runs.map((at) => at.slice(11, 19))).toEqual(['00:00:45', '00:01:30', '00:02:15', '00:03']);
});
