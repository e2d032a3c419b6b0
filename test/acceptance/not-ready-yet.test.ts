import { record } from '../support/messaging';
import { effect, stage } from '../support/stage';

describe('defer', () => {
  test.each(['Container', 'Bean'])(
    'under %s management, brings the message back with no attempt spent',
    async (transactionType) => {
      const seen = [];
      const app = await stage.deploy({
        Orders: {
          transactionType,
          redelivery: { maxDeliveries: 1 },
          async module(message, ctx) {
            seen.push({ ...message, at: Date.now() });
            if (message.deferCount < 2) ctx.defer('30ms');
            await effect(ctx, message);
          },
        },
      });
      await app.send(stage.queue(), 'a');
      await stage.untilEffects(1);
      const { firstReceivedAt } = seen[0];
      expect(seen).toMatchObject([0, 1, 2].map((deferCount) => ({ deferCount, deliveryCount: 1, firstReceivedAt })));
      expect(seen[2].at - seen[0].at).toBeGreaterThanOrEqual(60);
    },
  );

  test('rolls back, and beats an error even when it is caught', async () => {
    const module = async (message, ctx) => {
      await effect(ctx, `${message.deferCount} deferrals`);
      try {
        if (message.deferCount === 0) ctx.defer(1);
      } catch {
        throw new Error('no');
      }
    };
    const app = await stage.deploy({ Orders: { redelivery: { maxDeliveries: 1 }, module } });
    await app.send(stage.queue(), 'a');
    expect(await stage.untilEffects(1)).toEqual(['1 deferrals']);
  });

  test.each([0, '1h'])('for %s at a time ends as a dead letter at maxAge', async (duration) => {
    let calls = 0;
    const module = (_, ctx) => ++calls && ctx.defer(duration);
    const app = await stage.deploy({ Orders: { redelivery: { maxAge: 200 }, module } });
    await app.send(stage.queue(), 'a');
    const [{ reason, diedAt, firstReceivedAt }] = await stage.untilDead(app);
    expect(reason).toMatch(/maxAge of 200ms/);
    expect(diedAt - firstReceivedAt).toBeGreaterThanOrEqual(200);
    expect(calls).toBeLessThan(25);
  });
});

describe('forward', () => {
  test('passes the message on under its id, with its headers', async () => {
    const app = await stage.deploy({
      Router: { module: (_, ctx) => ctx.forward(stage.queue('next'), { headers: { via: 'router' } }) },
      Next: {
        destination: stage.queue('next'),
        module: (message, ctx) =>
          effect(ctx, [message.id, message.text(), message.headers.colour, message.headers.via].join()),
      },
    });
    await app.send(stage.queue(), 'a', { id: 'm1', headers: { colour: 'red' } });
    expect(await stage.untilEffects(1)).toEqual(['m1,a,red,router']);
  });

  test.each([
    ['forward', (_, ctx) => ctx.forward(stage.queue())],
    ['send', (message, ctx) => ctx.send(stage.queue(), message.json(), { id: message.id })],
  ])("a %s to the bean's own queue is no duplicate, and ends at maxHops", async (_, passOn) => {
    const module = (message, ctx) => record(message, ctx).then(() => passOn(message, ctx));
    const app = await stage.deploy({ Orders: { idempotencyKey: 'body.id', redelivery: { maxHops: 3 }, module } });
    await app.send(stage.queue(), { id: 'm1' });
    expect(await stage.untilDead(app)).toMatchObject([{ messageId: 'm1', reason: expect.stringMatching(/maxHops/) }]);
    expect(await stage.effects()).toHaveLength(3);
  });

  test('between two beans ends at maxHops', async () => {
    const bouncing = (from, to) => ({
      destination: stage.queue(from),
      redelivery: { maxHops: 3 },
      module: (_, ctx) => effect(ctx, from).then(() => ctx.forward(stage.queue(to))),
    });
    const app = await stage.deploy({ Ping: bouncing('ping', 'pong'), Pong: bouncing('pong', 'ping') });
    await app.send(stage.queue('ping'), 'a');
    expect(await stage.untilDead(app)).toMatchObject([{ bean: 'Pong' }]);
    expect(await stage.effects()).toEqual(['ping', 'pong', 'ping']);
  });
});
