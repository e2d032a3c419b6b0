import { effect, latch, stage } from '../support/stage';
import { until } from '../support/until';

describe('a savepoint that rolls back', () => {
  /** Runs `beside` while a savepoint is open, which then fails. */
  async function failBeside(ctx, beside) {
    const [opened, finished] = [latch(), latch()];
    const failing = ctx.db.transaction(async () => {
      await ctx.send(stage.queue('out'), 'inside');
      opened.open();
      await finished;
      throw new Error('no');
    });
    await opened;
    await beside();
    finished.open();
    await expect(failing).rejects.toThrow('no');
  }

  test('drops its own sends, and keeps one made beside it', async () => {
    const got = await stage.watch(stage.queue('out'));
    const app = await stage.deploy({});
    await app.transaction(async (ctx) => {
      await failBeside(ctx, () => ctx.send(stage.queue('out'), 'beside'));
      await ctx.send(stage.queue('out'), 'last');
    });
    await until(() => got.some((message) => message.text() === 'last'));
    expect(got.map((message) => message.text())).toEqual(['beside', 'last']);
  });

  test('dooms the transaction if it undid a write made beside it', async () => {
    const app = await stage.deploy({});
    const work = async (ctx) => {
      await effect(ctx, 'before');
      await failBeside(ctx, () => effect(ctx, 'beside'));
    };
    await expect(app.transaction(work)).rejects.toThrow(/undid a write made outside it/);
    expect(await stage.effects()).toEqual([]);
  });
});

test.each([
  ['forward', (to) => ({ module: (_, ctx) => ctx.forward(to) })],
  ['copy to deadLetterTo', (to) => ({ deadLetterTo: to, module: (_, ctx) => ctx.deadLetter('no') })],
])('two beans that %s one topic message make two messages', async (_, passingTo) => {
  const got = await stage.watch(stage.queue('out'));
  const bean = { destination: stage.topic(), ...passingTo(stage.queue('out')) };
  const app = await stage.deploy({ One: bean, Other: bean });
  await app.send(stage.topic(), 'news', { id: 'n' });
  await until(() => got.length === 2);
  expect(got.map(({ id }) => id)).toEqual(['n', 'n']);

  await app.transaction((ctx) => ctx.send(stage.queue('out'), 'fresh', { headers: got[0].headers }));
  await until(() => got.length === 3);
  expect(got[2].headers).not.toHaveProperty('mdb-route');
});

test('a transaction of ctx.outside is rolled back when its bean times out', async () => {
  const module = (_, ctx) =>
    ctx.outside.db.transaction(async (db) => {
      await effect({ db }, 'hung');
      await latch();
    });
  const app = await stage.deploy({ Orders: { timeout: 200, redelivery: { maxDeliveries: 1 }, module } });
  await app.send(stage.queue(), 'a');
  expect(await stage.untilDead(app)).toMatchObject([{ reason: expect.stringMatching(/timed out/) }]);
  await effect(app, 'later');
  expect(await stage.effects()).toEqual(['later']);
});

test('a repeat of a dead letter is dropped with a warning', async () => {
  const app = await stage.deploy({ Orders: { module: (_, ctx) => ctx.deadLetter('no') } });
  await app.send(stage.queue(), 'wrong', { id: 'a' });
  await stage.untilDead(app);
  await app.send(stage.queue(), 'wrong', { id: 'a' });
  await until(() => stage.logged(/Replay the dead letter, or purge it and send again/).length);
  expect(stage.logged(/a dead letter has its id/)).toMatchObject([{ bean: 'Orders', messageId: 'a' }]);
});

test('a BMT bean does not run a message whose twin is running in another container', async () => {
  const finish = latch();
  let runs = 0;
  const deploy = (module) => stage.deploy({ Orders: { transactionType: 'Bean', concurrency: 1, prefetch: 1, module } });
  await stage.deploy({});
  const first = await deploy(() => (runs++, finish));
  await first.send(stage.queue(), 'a', { id: 'a' });
  await until(() => runs === 1);
  await deploy((message, ctx) => effect(ctx, message));
  for (const id of ['a', 'b']) await first.send(stage.queue(), id, { id });
  const effects = await stage.untilEffects(1);
  finish.open();
  expect(effects).toEqual(['b']);
});
