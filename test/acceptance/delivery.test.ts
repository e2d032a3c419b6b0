import { effect, latch, stage } from '../support/stage';
import { until } from '../support/until';

describe('a CMT listener', () => {
  test('A2: its receipt, writes and sends commit together, and the sends leave only then', async () => {
    const sent = await stage.watch(stage.queue('out'));
    const [inBean, finish] = [latch(), latch()];
    const app = await stage.deploy({
      Orders: {
        async module(message, ctx) {
          await effect(ctx, message);
          await ctx.send(stage.queue('out'), { id: message.text() });
          inBean.open();
          await finish;
        },
      },
    });
    await app.send(stage.queue(), 'a');
    await inBean;
    expect([await stage.effects(), sent]).toEqual([[], []]);

    finish.open();
    await until(() => sent.length);
    expect(sent.map((message) => message.json())).toEqual([{ id: 'a' }]);
    expect(await stage.effects()).toEqual(['a']);
  });

  test.each([
    ['A3: calls setRollbackOnly', (ctx) => ctx.setRollbackOnly()],
    ['A4: throws', () => Promise.reject(new Error('no'))],
  ])('%s, so its work vanishes and the message comes back', async (_, fail) => {
    const sent = await stage.watch(stage.queue('out'));
    const seen = [];
    const app = await stage.deploy({
      Orders: {
        async module(message, ctx) {
          seen.push([message.id, message.deliveryCount, message.redelivered]);
          await effect(ctx, `try ${message.deliveryCount}`);
          await ctx.send(stage.queue('out'), `try ${message.deliveryCount}`);
          if (message.deliveryCount < 3) await fail(ctx);
        },
      },
    });
    await app.send(stage.queue(), 'a', { id: 'm1' });
    await until(() => sent.length);

    expect(seen).toEqual([
      ['m1', 1, false],
      ['m1', 2, true],
      ['m1', 3, true],
    ]);
    expect(await stage.effects()).toEqual(['try 3']);
    expect(sent.map((message) => message.text())).toEqual(['try 3']);
  });

  test('a message that always fails ends as a dead letter, which can be replayed', async () => {
    let broken = true;
    const app = await stage.deploy({
      Orders: {
        redelivery: { maxDeliveries: 2 },
        async module(message, ctx) {
          await effect(ctx, message);
          if (broken) throw new Error('out of stock');
        },
      },
    });
    await app.send(stage.queue(), 'a', { id: 'm1', headers: { colour: 'red' } });

    expect(await stage.untilDead(app)).toMatchObject([
      { bean: 'Orders', messageId: 'm1', reason: 'out of stock', deliveryCount: 2 },
    ]);
    const shown = await app.deadLetters.show('m1');
    expect([shown.body.toString(), shown.headers.colour]).toEqual(['a', 'red']);

    broken = false;
    expect(await app.deadLetters.replay('m1')).toBe(1);
    expect(await stage.untilEffects(1)).toEqual(['a']);
    expect(await app.deadLetters()).toEqual([]);
  });

  test('a second message with the same id has no effect', async () => {
    const app = await stage.deploy({ Orders: { module: (message, ctx) => effect(ctx, message) } });
    for (const [text, id] of [
      ['first', 'm1'],
      ['again', 'm1'],
      ['other', 'm2'],
    ])
      await app.send(stage.queue(), text, { id });
    expect(await stage.untilEffects(2)).toEqual(['first', 'other']);
  });
});

describe('a BMT listener', () => {
  test('is acknowledged when it throws, keeps what it committed, and leaves a copy with the dead letters', async () => {
    let calls = 0;
    const app = await stage.deploy({
      Audit: {
        transactionType: 'Bean',
        async module(_, ctx) {
          calls++;
          await ctx.userTransaction.begin();
          await effect(ctx, 'committed');
          await ctx.userTransaction.commit();
          await ctx.userTransaction.begin();
          await effect(ctx, 'open');
          throw new Error('no');
        },
      },
    });
    await app.send(stage.queue(), 'a');

    expect(await stage.untilDead(app)).toMatchObject([{ reason: 'no', deliveryCount: 1 }]);
    await stage.untilSettled(app);
    expect([calls, await stage.effects()]).toEqual([1, ['committed']]);
  });
});

describe('the container', () => {
  test('delivers in batches, in sequence, through a session bean, with a delay', async () => {
    const app = await stage.deploy({
      Orders: {
        batch: { size: 10 },
        ordering: { key: 'body.k', sequence: 'body.n' },
        module: (message, ctx) => ctx.lookup('Store').save(`${message.json().k}${message.json().n}`),
      },
      Store: { kind: 'stateless', module: { save: effect } },
    });
    await app.send(stage.queue(), { k: 'a', n: 3 });
    await app.send(stage.queue(), { k: 'b', n: 1 });
    await app.send(stage.queue(), { k: 'a', n: 2 });
    await until(async () => (await app.gaps('Orders'))[0]?.missing[0].to === 1);
    await app.send(stage.queue(), { k: 'a', n: 1 }, { delay: 30 });

    expect(await stage.untilEffects(4)).toEqual(['b1', 'a1', 'a2', 'a3']);
    expect(await app.gaps('Orders')).toEqual([]);
    expect(stage.logged(/unavailable/)).toEqual([]);
  });
});
