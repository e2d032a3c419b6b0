import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { mdb, startMdb, writeDescriptor } from '../support/resilience/processes';
import { effect, latch, onSqlite, stage } from '../support/stage';
import { tamper } from '../support/tampering';
import { until } from '../support/until';

const state = { key: 'body.k' };
const many = (count) => Array.from({ length: count }, (_, at) => `k${at}`);
const sendAll = (app, bodies) =>
  app.transaction(async (ctx) => {
    for (const body of bodies) await ctx.send(stage.queue(), body);
  });
const untilState = (app, key, test: (state) => unknown = Boolean, bean = 'Bean') =>
  until(async () => {
    const found = await app.state(bean, key);
    return found && test(found) && found;
  });
const count = (_, ctx) => void (ctx.state.count = (ctx.state.count ?? 0) + 1);

test('20 orders whose two replies come together, in two containers, are all confirmed', async () => {
  const reply = (step) => async (_, ctx) => {
    const before = ctx.state;
    await pause(5);
    ctx.state = { ...before, [step]: true };
    if (!ctx.state.paid || !ctx.state.reserved) return;
    await effect(ctx, ctx.stateKey, 'confirmed');
    ctx.complete();
  };
  const Orders = {
    concurrency: 4,
    state,
    dispatch: { by: 'body.type', methods: { Placed: 'placed', Paid: 'paid', Reserved: 'reserved' } },
    module: {
      async placed(_, ctx) {
        await ctx.timers.set('deadline', { after: '1h' });
        for (const type of ['Paid', 'Reserved']) await ctx.send(stage.queue(), { k: ctx.stateKey, type });
      },
      paid: reply('paid'),
      reserved: reply('reserved'),
      onTimeout: (_, ctx) => effect(ctx, ctx.stateKey, 'cancelled'),
    },
  };
  const [app] = [await stage.deploy({ Orders }), await stage.deploy({ Orders })];
  await sendAll(
    app,
    many(20).map((k) => ({ k, type: 'Placed' })),
  );
  await stage.untilSettled(app, 60);
  expect((await stage.effects()).sort()).toEqual(many(20).sort());
  expect([await stage.stored.timers(), await app.deadLetters()]).toEqual([[], []]);
});

test('the messages and timers of a key never overlap, from its first two on', async () => {
  const running = new Set();
  let overlaps = 0;
  async function step(_, ctx) {
    const { stateKey, state: before } = ctx;
    overlaps += Number(running.has(stateKey));
    running.add(stateKey);
    await pause(3);
    running.delete(stateKey);
    ctx.state = { count: (before.count ?? 0) + 1 };
  }
  const onMessage = (message, ctx) => ctx.timers.set(message.id, { after: 0 }).then(() => step(message, ctx));
  const Bean = { concurrency: 4, state, module: { onMessage, onTimeout: step } };
  const [app] = [await stage.deploy({ Bean }), await stage.deploy({ Bean })];
  await sendAll(
    app,
    many(5).flatMap((k) => Array(4).fill({ k })),
  );
  await stage.untilSettled(app, 40);
  expect([overlaps, ...(await Promise.all(many(5).map((k) => app.state('Bean', k))))]).toEqual([
    0,
    ...Array(5).fill({ count: 8 }),
  ]);
});

test('containers in separate operating-system processes lose no update', async () => {
  const module = join(stage.directory, 'bean.cjs');
  writeFileSync(
    module,
    `module.exports = async (message, ctx) => {
      const { pids = [] } = ctx.state;
      await new Promise((resolve) => setTimeout(resolve, 5));
      ctx.state = { pids: [...pids, process.pid] };
    };`,
  );
  const Bean = { destination: stage.queue(), concurrency: 2, state, module };
  writeDescriptor({ Bean });
  await startMdb('run').untilLogged(/Deployed/);
  const app = await stage.deploy({ Bean });
  await sendAll(app, Array(20).fill({ k: 'a' }));
  await stage.untilSettled(app, 20);
  const { pids } = await app.state('Bean', 'a');
  expect([pids.length, new Set(pids).size]).toEqual([20, 2]);
});

test('while a key is busy, its messages, retries and timers take no connection from other keys', async () => {
  const [entered, held] = [latch(), latch()];
  const module = {
    async onMessage(message, ctx) {
      const { does } = message.json();
      if (does === 'defer' && message.deferCount === 0) ctx.defer('1h');
      if (does === 'set') for (const name of many(6)) await ctx.timers.set(name, { after: '1h' });
      if (does === 'hold') await (entered.open(), held);
      count(message, ctx);
    },
    onTimeout: count,
  };
  const datasource = onSqlite ? stage.datasource : { connection: stage.datasource, pool: { max: 3 } };
  const app = await stage.deploy({ Bean: { concurrency: 4, state, module } }, { datasource });
  stage.defer(held.open);
  const busy = (does) => ({ k: 'busy', does });
  await sendAll(app, [...Array(6).fill(busy('defer')), busy('set'), busy('hold'), ...Array(60).fill(busy('count'))]);
  await entered;
  await Promise.all([tamper.makeMessagesDue({ deferred: true }), tamper.makeTimersDue()]);
  await until(() => Object.values(app.health().beans).reduce((sum, { buffered }) => sum + buffered, 0) === 72);

  await sendAll(app, [{ k: 'other' }]);
  expect(await untilState(app, 'other')).toEqual({ count: 1 });
  held.open();
  await untilState(app, 'busy', ({ count }) => count === 74);
});

test('a rollback undoes the state, its timers and its completion, also before onException', async () => {
  const seen = [];
  const module = {
    async onMessage(message, ctx) {
      count(message, ctx);
      if (!message.json().fails) return;
      await ctx.timers.set('undone', { after: '1h' });
      ctx.complete();
      throw new Error('planned');
    },
    onException(error, message, ctx) {
      seen.push(ctx.state.count);
      if (message.deliveryCount === 1) throw error;
      ctx.state.failed = true;
    },
    onTimeout() {},
  };
  const app = await stage.deploy({ Bean: { state, module } });
  await sendAll(app, [{ k: 1 }, { k: '1', fails: true }]);
  expect(await untilState(app, 1, ({ failed }) => failed)).toEqual({ count: 1, failed: true });
  expect([seen, await stage.stored.timers()]).toEqual([[1, 1], []]);
});

test('a completed process drops a duplicate, and makes any other message a dead letter', async () => {
  const module = (message, ctx) => effect(ctx, message.id).then(ctx.complete);
  const app = await stage.deploy({ Bean: { state, module } });
  for (const id of ['first', 'first', 'late']) await app.send(stage.queue(), { k: 'a' }, { id });
  expect(await stage.untilDead(app)).toMatchObject([{ messageId: 'late', reason: expect.stringMatching(/completed/) }]);
  expect([await stage.effects(), await app.state('Bean', 'a')]).toEqual([['first'], undefined]);
});

test('a separate transaction may run inside a delivery, and any text comes back as it was', async () => {
  const text = 'a\0\ud800"😀';
  const module = async (_, ctx) => {
    await effect(ctx.outside, 'audited');
    ctx.state = { text, key: ctx.stateKey, large: 1e18 };
  };
  const app = await stage.deploy({ Bean: { state: { key: ['headers.tenant', 'body.k'] }, module } });
  await app.send(stage.queue(), { k: text }, { headers: { tenant: 7 } });
  expect(await untilState(app, [7, text])).toEqual({ text, key: ['7', text], large: 1e18 });
});

describe('after a rename', () => {
  const module = {
    async onMessage(message, ctx) {
      count(message, ctx);
      if (ctx.state.count === 1) await ctx.timers.set('deadline', { after: '1h' });
    },
    onTimeout: (_, ctx) => effect(ctx, `${ctx.stateKey} ${ctx.state.count}`),
  };
  let app;
  const run = async (...words) => (await mdb(...words)).stdout;

  beforeEach(async () => {
    const old = await stage.deploy({ Old: { state, module } });
    await sendAll(old, [{ k: 'b' }, { k: 'a' }]);
    await stage.untilSettled(old, 2);
    await old.stop();
    app = await stage.deploy({ Bean: { state, module } });
    await sendAll(app, [{ k: 'a' }]);
    writeDescriptor({ Bean: { destination: stage.queue(), module: './absent.js', state } });
    expect(app.health()).toMatchObject({
      beans: { Bean: { state: 'standby' } },
      stranded: [{ name: 'Old', problem: expect.stringContaining('2 process states') }],
    });
  });

  test('the bean stands by until mdb move gives it the processes and their timers', async () => {
    expect(await run('move', 'Old', 'Bean')).toContain('Moved 2 process states');
    await untilState(app, 'a', ({ count }) => count === 2);
    expect(JSON.parse(await run('state', 'Bean', '--json'))).toMatchObject([
      { key: 'b', state: { count: 1 } },
      { key: 'a', state: { count: 2 } },
    ]);
    expect(JSON.parse(await run('state', 'Bean', 'a'))).toEqual({ count: 2 });
    await run('timers', 'run', 'Bean', 'deadline', '--state-key', 'a');
    expect(await stage.untilEffects(1)).toEqual(['a 2']);
  });

  test('--discard lets it start afresh', async () => {
    expect(await run('move', 'Old', '--discard')).toContain('Discarded 2 process states');
    expect(await untilState(app, 'a')).toEqual({ count: 1 });
  });
});
