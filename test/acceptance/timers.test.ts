import { effect, onSqlite, stage } from '../support/stage';
import { Alarms, job } from '../support/timed-beans';
import { until } from '../support/until';
import { tamper } from '../support/tampering';

const stored = async () => (await stage.stored.timers()).map(({ rules }) => JSON.parse(rules)[0].cron);

test('of a cancel and a firing that race in two containers, exactly one takes effect', async () => {
  const apps = [await stage.deploy({ Alarms }), await stage.deploy({ Alarms })];
  const keys = Array.from({ length: 30 }, (_, index) => `k${index}`);
  for (const [index, key] of keys.entries()) {
    await apps[0].lookup('Alarms').set(key, { after: 0 });
    // Each of these takes a moment, so the cancels meet their firings at different steps.
    for (let step = 0; step < index % 10; step++) await stage.effects();
    await apps[1].lookup('Alarms').cancel(key);
  }
  await stage.untilEffects(keys.length);
  await Promise.all(apps.map((app) => app.stop()));
  expect((await stage.effects()).sort()).toEqual(keys.sort());
  expect([await stage.stored.count('waiting'), await stage.stored.count('dead')]).toEqual([0, 0]);
});

(onSqlite ? test.skip : test)(
  'transactions that each cancel an absent timer, and then set it, do not deadlock',
  async () => {
    const app = await stage.deploy({ Alarms });
    const alarms = app.lookup('Alarms');
    const cancelled = [];
    const restart = (key) =>
      app.transaction(async () => {
        cancelled.push(await alarms.cancel(key));
        await until(() => cancelled.length === 2);
        await alarms.set(key, { after: '1h' });
      });
    await Promise.all(['a', 'b'].map(restart));
    expect([cancelled, (await stage.stored.timers()).map(({ name }) => name).sort()]).toEqual([
      [false, false],
      ['a', 'b'],
    ]);
  },
);

test('a process that does not listen stores timers and calls for one that does, and runs no schedule', async () => {
  const web = await stage.deploy({ Alarms, ...job({ tick: '@daily' }) }, {}, { listeners: false });
  expect(await stored()).toEqual([]);
  await web.lookup('Alarms').set('timer', { after: 0 });
  await web.lookup('Alarms').later('call');
  await stage.deploy({ Alarms });
  expect((await stage.untilEffects(2)).sort()).toEqual(['call', 'timer']);
});

test('two containers make each run of a schedule once', async () => {
  const beans = job({ tick: { cron: '* * * * * *', missed: 'all' } });
  await Promise.all([await stage.deploy(beans), stage.deploy(beans)]);
  const [first, second] = (await stage.untilEffects(2)).map((at) => Date.parse(at));
  expect(second - first).toBe(1000);
});

test.each([
  ['changed', { tick: '@yearly' }, ['@yearly']],
  ['removed', {}, []],
])('a %s schedule is in force from the first new container until the last has gone', async (_, schedule, crons) => {
  const old = await stage.deploy(job({ tick: '@monthly' }));
  const next = await stage.deploy(job(schedule));
  expect(await stored()).toEqual(crons);

  await old.stop();
  await stage.deploy(job({ tick: '@monthly' }));
  expect(await stored()).toEqual(crons);

  await next.stop();
  await until(async () => (await stored())[0] === '@monthly');
});

test('containers that each have the bean of the other disabled keep both schedules', async () => {
  const [A, B] = ['@monthly', '@yearly'].map((tick) => job({ tick }).Job);
  await stage.deploy({ A: { ...A, id: 'first' }, B: { ...B, enabled: false } });
  await stage.deploy({ A: { ...A, id: 'first', enabled: false }, B });
  expect((await stored()).sort()).toEqual(['@monthly', '@yearly']);
  // The older one still has the say over its own bean.
  await tamper.dropTimers();
  await until(async () => (await stored()).length === 2);
});

test('a call that another container has run does not use up the rate limit', async () => {
  const beans = { Alarms: { ...Alarms, paused: true, concurrency: 1, rateLimit: { max: 7, per: '1h' } } };
  const apps = [await stage.deploy(beans), await stage.deploy(beans)];
  for (const key of 'abcdefghij') await apps[0].lookup('Alarms').later(key);
  // Both containers then find all ten calls, and try each.
  await Promise.all(apps.map((app) => app.resume('Alarms')));
  await stage.untilEffects(7);
  await Promise.all(apps.map((app) => app.stop()));
  expect(await stage.effects()).toHaveLength(7);
});

test('a schedule that is added and rolled back is removed by a container that has none', async () => {
  await (await stage.deploy(job({ tick: '@monthly' }))).stop();
  await stage.deploy(job({}));
  const next = await stage.deploy(job({ tick: '@yearly' }));
  expect(await stored()).toEqual(['@yearly']);
  await next.stop();
  await until(async () => (await stored()).length === 0);
});

test("an old container that restarts during the deploy leaves a module's first schedule", async () => {
  const old = await stage.deploy(job({}));
  const next = await stage.deploy(job({ tick: '@yearly' }));
  await old.stop();
  await stage.deploy(job({}));
  expect(await stored()).toEqual(['@yearly']);
  await next.stop();
  await until(async () => (await stored()).length === 0);
});

test('a firing that defers keeps its instance', async () => {
  const postConstruct = jest.fn();
  let runs = 0;
  const onTimeout = (ctx) => (++runs < 3 ? ctx.defer(0) : effect(ctx, 'fired'));
  const app = await stage.deploy({ Alarms: { ...Alarms, module: { ...Alarms.module, postConstruct, onTimeout } } });
  await app.lookup('Alarms').set('a', { after: 20 });
  await stage.untilEffects(1);
  expect(postConstruct).toHaveBeenCalledTimes(1);
});
