import { once } from 'node:events';
import { deployWithBacklog, inboxCount, names, sendAll, tapBroker, untilInbox } from '../support/messaging';
import { effect, latch, stage } from '../support/stage';
import { until } from '../support/until';
import { tamper } from '../support/tampering';

const failing = () => Promise.reject(new Error('no'));
const failingBad = (message, ctx) => (message.id.startsWith('bad') ? failing() : effect(ctx, message));

describe('back-off', () => {
  test('each wait is the multiplier times the last, up to maxDelay, and setRollbackOnly counts as an attempt', async () => {
    const calls = [];
    const app = await stage.deploy({
      Orders: {
        redelivery: { maxDeliveries: 4, delay: 40, multiplier: 3, maxDelay: 150 },
        async module(message, ctx) {
          await effect(ctx, message);
          ctx.setRollbackOnly();
          calls.push(Date.now());
        },
      },
    });
    await app.send(stage.queue(), 'a');

    expect(await stage.untilDead(app)).toMatchObject([{ reason: 'setRollbackOnly was called', deliveryCount: 4 }]);
    expect([calls.length, await stage.effects()]).toEqual([4, []]);
    [40, 120, 150].forEach((wait, index) => expect(calls[index + 1] - calls[index]).toBeGreaterThanOrEqual(wait));
    const announced = stage.logged(/come back in/).map(({ message }) => Number(/in (\d+) ms/.exec(message)[1]));
    expect(announced.map((wait, index) => wait <= [41, 121, 151][index])).toEqual([true, true, true]);
  });

  test('good messages commit while a bad one before them waits', async () => {
    const good = names('good', 10);
    await deployWithBacklog({ Orders: { redelivery: { delay: '20s' }, module: failingBad } }, ['bad', ...good]);
    expect(await stage.untilEffects(10)).toEqual(good);
    expect(stage.logged(/rolled back/)).toHaveLength(1);
  });

  test('M3: the count of deliveries lasts through a restart', async () => {
    const first = await stage.deploy({
      Orders: {
        redelivery: { delay: 300 },
        module: () => {
          void first.stop();
          return failing();
        },
      },
    });
    await first.send(stage.queue(), 'a');
    await untilInbox('waiting', 1);
    await first.stop();
    const second = await stage.deploy({
      Orders: { module: (message, ctx) => effect(ctx, `try ${message.deliveryCount}`) },
    });
    await stage.untilSettled(second);
    expect(await stage.effects()).toEqual(['try 2']);
  });
});

describe("the broker's copy of a waiting message", () => {
  test('stays unacknowledged until the message commits', async () => {
    const broker = await tapBroker();
    const retry = latch();
    const module = (message) => (message.id === 'good' ? undefined : message.redelivered ? retry : failing());
    const app = await stage.deploy({ Orders: { concurrency: 2, module } }, { broker: broker.url });
    stage.defer(retry.open);
    await sendAll(app, ['bad']);
    await untilInbox('waiting', 1);
    await sendAll(app, ['good']);
    await until(() => broker.acks > 0);
    await untilInbox('done', 1);
    expect(broker.acks).toBe(1);

    retry.open();
    await until(() => broker.acks === 2);
  });

  test('is let go at once when the wait is over 30 s', async () => {
    const broker = await tapBroker();
    const app = await stage.deploy(
      { Orders: { redelivery: { delay: '1m' }, module: failing } },
      { broker: broker.url },
    );
    await app.send(stage.queue(), 'a');
    await until(() => broker.acks === 1, 20_000);
    expect(await inboxCount('waiting')).toBe(1);
  });

  test('is let go when waiting messages fill half the window, so that good ones get through', async () => {
    const broker = await tapBroker();
    const bean = { prefetch: 4, redelivery: { delay: '25s' }, module: failingBad };
    const app = await stage.deploy({ Orders: bean }, { broker: broker.url });
    await sendAll(app, [...names('bad', 10), 'good']);
    expect(await stage.untilEffects(1)).toEqual(['good']);
    await app.stop();
    await until(() => broker.acks >= 9);
    expect([broker.acks, await inboxCount('waiting')]).toEqual([9, 10]);
  });
});

describe('timeouts', () => {
  const outlasting = (given) => async (message, ctx) => {
    given.push(ctx.timeout);
    const timedOut = once(ctx.signal, 'abort');
    await effect(ctx, message);
    await timedOut;
  };

  test('the time doubles up to maxTimeout, and then the message is a dead letter', async () => {
    const given = [];
    const app = await stage.deploy({ Orders: { timeout: 15, maxTimeout: 150, module: outlasting(given) } });
    await app.send(stage.queue(), 'a');
    expect(await stage.untilDead(app)).toMatchObject([{ reason: expect.stringMatching(/150 ms/), deliveryCount: 5 }]);
    expect([given, await stage.effects()]).toEqual([[15, 30, 60, 120, 150], []]);
  });

  test('a message that always times out leaves no rows, and the queue moves on', async () => {
    const slow = outlasting([]);
    const module = (message, ctx) => (message.id === 'slow' ? slow(message, ctx) : undefined);
    const app = await stage.deploy({ Orders: { timeout: 200, redelivery: { maxDeliveries: 2 }, module } });
    await sendAll(app, ['slow', 'quick']);
    await stage.untilSettled(app, 2);
    expect(await app.deadLetters()).toMatchObject([{ messageId: 'slow', deliveryCount: 2 }]);
    expect([await stage.effects(), await inboxCount('done')]).toEqual([[], 1]);
  });
});

test('a delivery whose mark was taken away gives way, and the message has one effect', async () => {
  const module = async (message, ctx) => {
    if (message.deliveryCount === 1) throw new Error('no');
    await effect(ctx, message);
  };
  let robbed = false;
  class Orders {
    onMessage = module;
    // The instance is made after the mark and before the claim.
    async postConstruct() {
      if (!robbed) robbed = (await tamper.removeMarks()) > 0;
    }
  }
  const app = await stage.deploy({ Orders: { module: Orders } });
  await app.send(stage.queue(), 'a');
  await stage.untilSettled(app);
  expect([robbed, await stage.effects()]).toEqual([true, ['a']]);
});
