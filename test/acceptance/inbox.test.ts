import {
  foreignClient,
  inboxCount,
  onArtemis,
  onRabbitMq,
  record,
  sendAll,
  tapBroker,
  untilInbox,
} from '../support/messaging';
import { effect, latch, onSqlite, stage } from '../support/stage';
import { until } from '../support/until';

test('idempotencyKey takes the place of the id, and a message without it is a dead letter', async () => {
  const module = (message, ctx) => effect(ctx, `${message.id}: ${message.json().note}`);
  const app = await stage.deploy({ Orders: { idempotencyKey: 'body.order.id', module } });
  await app.send(stage.queue(), { note: 'no key' }, { id: '7' });
  await sendAll(app, [
    { order: { id: 7 }, note: 'first' },
    { order: { id: '7' }, note: 'again' },
    { order: { id: 0 }, note: 'other' },
  ]);
  expect(await stage.untilEffects(2)).toEqual(['7: first', '0: other']);
  expect(await app.deadLetters()).toMatchObject([{ reason: 'The idempotency key body.order.id is missing' }]);
});

test('ids of 4 KB that differ at their ends are different messages', async () => {
  const app = await stage.deploy({ Orders: { module: record } });
  for (const end of ['a', 'a', 'b']) await app.send(stage.queue(), end, { id: 'i'.repeat(4096) + end });
  expect(await stage.untilEffects(2)).toEqual(['a', 'b']);
});

test('an id is scoped by the bean and the destination', async () => {
  const app = await stage.deploy({
    Orders: { destination: [stage.queue(), stage.queue('b')], module: record },
    Other: { destination: stage.queue('c'), module: record },
  });
  for (const name of ['in', 'b', 'c']) await app.send(stage.queue(name), name, { id: 'same' });
  expect((await stage.untilEffects(3)).sort()).toEqual(['b', 'c', 'in']);
});

test("a foreign message has the broker's id where that is stable, and otherwise earns one warning", async () => {
  const ids = [];
  const module = (message, ctx) =>
    message.redelivered ? effect(ctx, message) : ids.push(message.id) && ctx.setRollbackOnly();
  const app = await stage.deploy({ Orders: { module } });
  const producer = await foreignClient();
  for (const text of ['same', 'same']) await producer.send(stage.queue(), text);
  await stage.untilSettled(app, 2);
  expect(await stage.effects()).toEqual(['same', 'same']);
  const warnings = stage.logged(/no stable id.*idempotencyKey/).length;
  expect([ids.map((id) => typeof id), warnings]).toEqual(
    (await onRabbitMq()) || (await onArtemis()) ? [['undefined', 'undefined'], 1] : [['string', 'string'], 0],
  );
});

test.each(['commits', 'rolls back'])(
  'of twins in two containers, where the first %s, one takes effect',
  async (fate) => {
    const broker = await tapBroker();
    const finish = latch();
    let calls = 0;
    const module = async (message, ctx) => {
      const first = ++calls === 1;
      await finish;
      await effect(ctx, message);
      if (first && fate === 'rolls back') ctx.setRollbackOnly();
    };
    const deploy = () => stage.deploy({ Orders: { prefetch: 1, module } }, { broker: broker.url });
    const apps = [await deploy(), await deploy()];
    stage.defer(finish.open);
    await sendAll(apps[0], ['twin', 'twin']);
    await until(() => calls > 0 && apps.every((app) => app.health().beans.Orders.inFlight === 1));
    if (!onSqlite) expect(calls).toBe(1);

    finish.open();
    await until(() => broker.acks === 2);
    await stage.untilSettled(apps[0]);
    expect(await stage.effects()).toEqual(['twin']);
  },
);

test('a duplicate sends nothing', async () => {
  const sent = await stage.watch(stage.queue('out'));
  const app = await stage.deploy({ Orders: { sendTo: stage.queue('out'), module: (message) => message.text() } });
  await sendAll(app, ['a', 'a', 'b']);
  await until(() => sent.length >= 2);
  expect(sent.map((message) => message.text())).toEqual(['a', 'b']);
});

test('a renamed bean that keeps its id keeps its duplicates and dead letters', async () => {
  const before = await stage.deploy({
    Orders: { module: (message, ctx) => (message.id === 'bad' ? ctx.deadLetter('no') : effect(ctx, message)) },
  });
  await sendAll(before, ['a', 'bad']);
  await stage.untilDead(before);
  await before.stop();

  const after = await stage.deploy({ Sales: { id: 'Orders', module: record } });
  await sendAll(after, ['a', 'b']);
  await stage.untilEffects(2);
  expect(await after.deadLetters()).toMatchObject([{ bean: 'Sales' }]);
  await after.deadLetters.replay({ bean: 'Sales' });
  expect(await stage.untilEffects(3)).toEqual(['a', 'b', 'bad']);
});

test('only finished messages are pruned, and the last of them stays on record', async () => {
  const module = ({ id }, ctx) =>
    id === 'dead' ? ctx.deadLetter('no') : id === 'waits' ? ctx.defer('1h') : effect(ctx, id);
  const app = await stage.deploy({ Orders: { module } }, { retention: '1ms' });
  await sendAll(app, ['dead', 'waits', 'a', 'b', 'c']);
  await stage.untilEffects(3);
  await untilInbox('done', 1);
  expect([await inboxCount('dead'), await inboxCount('waiting')]).toEqual([1, 1]);
  expect(await app.lastProcessed('Orders')).toMatchObject({ messageId: 'c' });

  await sendAll(app, ['a']);
  expect(await stage.untilEffects(4)).toEqual(['a', 'b', 'c', 'a']);
});
