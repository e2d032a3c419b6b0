import { names, record, sendAll, tapBroker } from '../support/messaging';
import { deferredConstraint } from '../support/beans';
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

  test('A5: an application error that does not roll back commits, unless the transaction is doomed', async () => {
    class Declined extends Error {}
    const app = await stage.deploy(
      {
        Orders: {
          redelivery: { maxDeliveries: 2 },
          async module(message, ctx) {
            await effect(ctx, message);
            if (message.id === 'doomed') ctx.setRollbackOnly();
            throw new Declined('declined');
          },
        },
      },
      { applicationErrors: { Declined: { rollback: false } } },
    );
    await sendAll(app, ['kept', 'doomed']);
    expect(await stage.untilDead(app)).toMatchObject([{ messageId: 'doomed', deliveryCount: 2 }]);
    expect(await stage.effects()).toEqual(['kept']);
  });

  test('A12: a commit that the database refuses spends an attempt and sends nothing', async () => {
    const orphan = await deferredConstraint();
    const sent = await stage.watch(stage.queue('out'));
    const app = await stage.deploy({
      Orders: {
        async module({ deliveryCount }, ctx) {
          await ctx.send(stage.queue('out'), `try ${deliveryCount}`);
          if (deliveryCount === 1) await orphan(ctx);
        },
      },
    });
    await app.send(stage.queue(), 'a');
    await until(() => sent.length);
    expect(sent.map((message) => message.text())).toEqual(['try 2']);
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

  test('A9: is acknowledged when it rolls back its own transaction and returns', async () => {
    const broker = await tapBroker();
    const module = jest.fn(async (message, ctx) => {
      await ctx.userTransaction.begin();
      await effect(ctx, message);
      await ctx.userTransaction.rollback();
    });
    const app = await stage.deploy(
      { Audit: { transactionType: 'Bean', module: { onMessage: module } } },
      { broker: broker.url },
    );
    await app.send(stage.queue(), 'a');
    await until(() => broker.acks === 1);
    expect([module.mock.calls.length, await stage.effects(), await app.deadLetters()]).toEqual([1, [], []]);
  });

  test('A10: with acknowledge: onSuccess, its message comes back after a throw', async () => {
    const app = await stage.deploy({
      Audit: {
        transactionType: 'Bean',
        acknowledge: 'onSuccess',
        async module({ deliveryCount }, ctx) {
          await effect(ctx, `try ${deliveryCount}`);
          if (deliveryCount === 1) throw new Error('no');
        },
      },
    });
    await app.send(stage.queue(), 'a');
    await stage.untilSettled(app);
    expect([await stage.effects(), await app.deadLetters()]).toEqual([['try 1', 'try 2'], []]);
  });
});

test('a NotSupported listener that throws keeps its writes, is acknowledged, and leaves a copy', async () => {
  const broker = await tapBroker();
  const module = (message, ctx) => effect(ctx, message).then(() => Promise.reject(new Error('no')));
  const app = await stage.deploy({ Audit: { transactionAttribute: 'NotSupported', module } }, { broker: broker.url });
  await app.send(stage.queue(), 'a');
  await until(() => broker.acks === 1);
  expect([await stage.effects(), await app.deadLetters()]).toMatchObject([['a'], [{ reason: 'no' }]]);
});

describe('flow control', () => {
  test('as many deliveries overlap as the concurrency, buffering is bounded, and a second container gets a share', async () => {
    const finish = latch();
    const bean = { concurrency: 4, module: (message, ctx) => finish.then(() => effect(ctx, message)) };
    const apps = [await stage.deploy({ Orders: bean }), await stage.deploy({ Orders: bean })];
    stage.defer(finish.open);
    await sendAll(apps[0], names('m', 80));
    const loads = () => apps.map((app) => app.health().beans.Orders);
    await until(() => loads().every(({ inFlight, buffered }) => inFlight + buffered >= 32));
    expect(loads()).toMatchObject([1, 2].map(() => ({ inFlight: 4, buffered: 28 })));

    finish.open();
    expect((await stage.untilEffects(80)).sort()).toEqual(names('m', 80).sort());
  });

  test('a paused bean leaves its messages to other consumers, and gives back those that it had taken', async () => {
    const finish = latch();
    const module = (message, ctx) => finish.then(() => record(message, ctx));
    const app = await stage.deploy({ Orders: { concurrency: 1, module } });
    await sendAll(app, names('m', 4));
    await until(() => app.health().beans.Orders.buffered === 3).finally(() => app.pause('Orders').finally(finish.open));
    await sendAll(app, ['m5']);
    const others = await stage.watch(stage.queue());
    await until(() => others.length === 4);
    expect(others.map((message) => message.text()).sort()).toEqual(['m2', 'm3', 'm4', 'm5']);
    expect([await stage.effects(), app.health().beans.Orders.buffered]).toEqual([['m1'], 0]);
  });
});
