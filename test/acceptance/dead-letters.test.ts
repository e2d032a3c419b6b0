import { z } from 'zod';
import { foreignClient, inboxCount, record, sendAll, untilInbox } from '../support/messaging';
import { effect, stage } from '../support/stage';
import { until } from '../support/until';

const condemn = (_, ctx) => ctx.deadLetter('refused');

function swallowing(act) {
  try {
    act();
  } catch {
    // The verdict is already recorded.
  }
}

test.each([
  ['deadLetter', condemn],
  ['a caught deadLetter', (_, ctx) => swallowing(() => ctx.deadLetter('refused'))],
  ['deadLetter and then defer', (_, ctx) => swallowing(() => ctx.deadLetter('refused')) ?? ctx.defer(1)],
  ['defer and then deadLetter', (_, ctx) => swallowing(() => ctx.defer(1)) ?? ctx.deadLetter('refused')],
  ['a rollback and then deadLetter', (_, ctx) => ctx.setRollbackOnly() ?? ctx.deadLetter('refused')],
])('%s rolls back and makes a dead letter at once', async (_, decide) => {
  const app = await stage.deploy({
    Orders: { module: (message, ctx) => effect(ctx, message).then(() => decide(message, ctx)) },
  });
  await app.send(stage.queue(), 'a');
  expect(await stage.untilDead(app)).toMatchObject([{ reason: 'refused', deliveryCount: 1 }]);
  expect(await stage.effects()).toEqual([]);
});

test('deadLetter under BMT rolls back the open transaction', async () => {
  const module = async (message, ctx) => {
    await ctx.userTransaction.begin();
    await effect(ctx, message);
    ctx.deadLetter('refused');
  };
  const app = await stage.deploy({ Orders: { transactionType: 'Bean', module } });
  await app.send(stage.queue(), 'a');
  expect([await stage.untilDead(app), await stage.effects()]).toMatchObject([[{ reason: 'refused' }], []]);
});

test('a body that json() cannot read is a dead letter at once, and the next message goes on', async () => {
  const order = z.object({ item: z.string() });
  const app = await stage.deploy({ Orders: { module: (message, ctx) => effect(ctx, message.json(order).item) } });
  await sendAll(app, ['{oops', Buffer.from([0x22, 0xff, 0x22]), { item: 7 }, { item: 'tea' }]);
  expect(await stage.untilEffects(1)).toEqual(['tea']);
  expect(await app.deadLetters()).toMatchObject(
    [/not JSON/, /not JSON/, /item: /].map((reason) => ({ reason: expect.stringMatching(reason), deliveryCount: 1 })),
  );
});

test('an oversized message is a dead letter that no bean sees, even when replayed', async () => {
  const app = await stage.deploy(
    { Orders: { module: record } },
    { broker: { url: stage.broker, maxMessageSize: '1KB' } },
  );
  const producer = await foreignClient();
  await producer.send(stage.queue(), 'x'.repeat(50_000));
  await producer.send(stage.queue(), 'small');
  await stage.untilEffects(1);
  expect(await app.deadLetters.replay({})).toBe(1);
  expect(await stage.untilDead(app)).toMatchObject([{ reason: expect.stringMatching(/maxMessageSize/) }]);
  expect(await stage.effects()).toEqual(['small']);
});

test('a failure is recorded whatever its text or id holds', async () => {
  const module = () => Promise.reject(new Error(`a\0b\ud800${'c'.repeat(100_000)}`));
  const app = await stage.deploy({ Orders: { idempotencyKey: 'body.id', redelivery: { maxDeliveries: 2 }, module } });
  const ids = ['i'.repeat(4096), 'nul\0', 'j'.repeat(20_000)];
  await sendAll(
    app,
    ids.map((id) => ({ id })),
  );
  await stage.untilDead(app, 3);
  for (const id of ids) {
    expect(await app.deadLetters.show(id)).toMatchObject({
      reason: expect.stringMatching(/^a.b.ccc/),
      deliveryCount: 2,
    });
  }
});

test('M8: text, bytes and headers are unchanged by a retry and a replay', async () => {
  const [text, bytes, note] = ['größe ✓', Buffer.from([0, 0xff, 0]), 'a:b\\c\nd'];
  const seen = { text: [], bytes: [] };
  const module = async (message) => {
    seen[message.id].push([message.bytes(), message.headers.note]);
    message.bytes().fill(1);
    throw new Error('no');
  };
  const app = await stage.deploy({ Orders: { redelivery: { maxDeliveries: 2 }, module } });
  await app.send(stage.queue(), text, { id: 'text', headers: { note } });
  await app.send(stage.queue(), bytes, { id: 'bytes', headers: { note } });
  await stage.untilDead(app, 2);
  await app.deadLetters.replay({ bean: 'Orders' });
  await stage.untilDead(app, 2);
  expect(seen).toEqual({ text: Array(4).fill([Buffer.from(text), note]), bytes: Array(4).fill([bytes, note]) });
});

test('deadLetterTo gets a copy that says why, and the dead letter stays', async () => {
  const copies = await stage.watch(stage.queue('dead'));
  const app = await stage.deploy({ Orders: { deadLetterTo: stage.queue('dead'), module: condemn } });
  await app.send(stage.queue(), 'a', { id: 'm1', headers: { colour: 'red' } });
  await until(() => copies.length);
  const headers = { colour: 'red', 'mdb-reason': 'refused', 'mdb-bean': 'Orders', 'mdb-source': stage.queue() };
  expect([copies[0].id, copies[0].text(), copies[0].headers]).toMatchObject(['m1', 'a', headers]);
  expect(await app.deadLetters()).toHaveLength(1);
});

test('purge takes only what it is told, and a purged id may come again', async () => {
  const app = await stage.deploy({
    Orders: { module: condemn },
    Other: { destination: stage.queue('other'), module: condemn },
  });
  await sendAll(app, ['a', 'b', 'c']);
  await sendAll(app, ['d'], stage.queue('other'));
  await stage.untilDead(app, 4);
  for (const slip of [undefined, { id: undefined }, { messageId: 'a' }]) {
    await expect(app.deadLetters.purge(slip)).rejects.toMatchObject({ code: 'MDB_BAD_ARGUMENT' });
  }
  await expect(app.deadLetters({ limit: -1 })).rejects.toMatchObject({ code: 'MDB_BAD_ARGUMENT' });

  const [oldest] = await app.deadLetters({ bean: 'Orders', limit: 1 });
  expect(await app.deadLetters.purge(oldest)).toBe(1);
  expect(await app.deadLetters.purge('b')).toBe(1);
  expect(await app.deadLetters.purge({ bean: 'Other' })).toBe(1);
  await sendAll(app, ['c', 'a']);
  await untilInbox('dead', 2);
  expect((await app.deadLetters()).map(({ messageId }) => messageId)).toEqual(['c', 'a']);
});

test('a replay from a process that does not listen reaches one that does', async () => {
  let module = condemn;
  const beans = { Orders: { module: (message, ctx) => module(message, ctx) } };
  await stage.deploy(beans);
  const web = await stage.deploy(beans, {}, { listeners: false });
  await sendAll(web, ['a']);
  await stage.untilDead(web);
  module = record;
  await web.deadLetters.replay('a');
  expect([await stage.untilEffects(1), await inboxCount('dead')]).toEqual([['a'], 0]);
});
