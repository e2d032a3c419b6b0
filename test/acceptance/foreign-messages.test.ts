import { gzipSync } from 'node:zlib';
import { foreignClient, numbers, record } from '../support/messaging';
import { ScriptedPeer } from '../support/scripted-peer';
import { effect, latch, stage } from '../support/stage';
import { until } from '../support/until';

test('a packed body in a declared charset gives its long integer as the idempotency key, within maxMessageSize', async () => {
  const Orders = {
    idempotencyKey: 'body.account',
    module: (message, ctx) => effect(ctx, `${message.id} ${message.json().city} ${message.persistent}`),
  };
  const app = await stage.deploy({ Orders }, { broker: { url: stage.broker, maxMessageSize: '1KB' } });
  const producer = await foreignClient();
  const headers = { 'content-type': 'application/json;charset=ISO-8859-1', 'content-encoding': 'gzip' };
  const send = (json, more = {}) =>
    producer.send(stage.queue(), gzipSync(Buffer.from(json, 'latin1')), { ...headers, ...more });
  await send(`{"account":1,"city":"${'x'.repeat(2000)}"}`);
  await send('{"account":1234567890123456789,"city":"Köln"}');
  await send('{"account":1234567890123456788,"city":"Köln"}');
  expect(await stage.untilEffects(2)).toEqual(['1234567890123456789 Köln true', '1234567890123456788 Köln true']);
  expect(await stage.untilDead(app)).toMatchObject([{ reason: expect.stringContaining('maxMessageSize') }]);
});

test('a new body under a received message’s headers is not declared as the old one was', async () => {
  const out = await stage.watch(stage.queue('out'));
  await stage.deploy({
    Relay: { module: (message, ctx) => ctx.send(stage.queue('out'), message.text(), { headers: message.headers }) },
  });
  const headers = { 'content-type': 'text/plain;charset=ISO-8859-1', 'content-encoding': 'gzip' };
  await (await foreignClient()).send(stage.queue(), gzipSync(Buffer.from('Köln', 'latin1')), headers);
  expect((await until(() => out[0])).text()).toBe('Köln');
});

describe('a message group', () => {
  const sendGroup = async (app, group, count) => {
    for (const n of numbers(count)) await app.send(stage.queue(), `${group}${n}`, { headers: { JMSXGroupID: group } });
  };

  test('keeps its order at any concurrency, through a retry, and holds up no other', async () => {
    const otherDone = latch();
    const module = async (message, ctx) => {
      if (message.text() === 'a1' && message.deliveryCount < 3) throw new Error('not yet');
      if (message.text() === 'a1') await otherDone;
      await record(message, ctx);
    };
    const app = await stage.deploy({ Orders: { concurrency: 4, module } });
    await sendGroup(app, 'a', 4);
    await sendGroup(app, 'b', 2);
    expect(await stage.untilEffects(2).finally(otherDone.open)).toEqual(['b1', 'b2']);
    expect((await stage.untilEffects(6)).slice(2)).toEqual(['a1', 'a2', 'a3', 'a4']);
  });

  test('keeps its order through a restart, however long a retry waits', async () => {
    const module = (message, ctx) => (message.text() === 'a1' ? ctx.setRollbackOnly() : record(message, ctx));
    const Orders = { redelivery: { delay: '1h', maxDelay: '1h' }, module };
    const first = await stage.deploy({ Orders });
    await sendGroup(first, 'a', 2);
    await sendGroup(first, 'b', 1);
    await stage.untilEffects(1);
    await first.stop();
    await sendGroup(await stage.deploy({ Orders }), 'c', 1);
    expect(await stage.untilEffects(2)).toEqual(['b1', 'c1']);
  });

  test('waits for a message that is deferred, and deferred again', async () => {
    const module = (message, ctx) =>
      message.text() === 'a1' && message.deferCount < 2 ? ctx.defer('100ms') : record(message, ctx);
    await sendGroup(await stage.deploy({ Orders: { concurrency: 4, module } }), 'a', 3);
    expect(await stage.untilEffects(3)).toEqual(['a1', 'a2', 'a3']);
  });

  test.each([0, 1])(
    'goes on with a warning when a message is deferred for long, after %i short waits',
    async (short) => {
      const module = (message, ctx) =>
        message.text() === 'a1' ? ctx.defer(message.deferCount < short ? '10ms' : '1h') : record(message, ctx);
      await sendGroup(await stage.deploy({ Orders: { module } }), 'a', 2);
      expect(await stage.untilEffects(1)).toEqual(['a2']);
      expect(stage.logged(/its group goes on without it/)).toHaveLength(1);
    },
  );

  test('goes on after a dead letter', async () => {
    const module = (message, ctx) => (message.text() === 'a1' ? ctx.setRollbackOnly() : record(message, ctx));
    await sendGroup(await stage.deploy({ Orders: { redelivery: { maxDeliveries: 2 }, module } }), 'a', 2);
    expect(await stage.untilEffects(1)).toEqual(['a2']);
  });
});

async function onScriptedActiveMq(Stock) {
  const peer = await ScriptedPeer.start();
  stage.defer(() => peer.close());
  const app = await stage.deploy({ Stock }, { broker: peer.url });
  return { peer, app, session: await peer.subscriber() };
}

describe('under a wildcard', () => {
  const note = (message, ctx) => effect(ctx, message.destination);
  const from = (session, name) => session.deliver('x', { 'mdb-id': 'same', destination: `/queue/stock.${name}` });

  test.each([
    ['one by one', {}],
    ['in batches', { batch: { size: 3, maxWait: 5 } }],
  ])('one id on two destinations is two messages, and each has its duplicates, %s', async (_, bean) => {
    const { session } = await onScriptedActiveMq({ ...bean, destination: '/queue/stock.*', module: note });
    for (const name of ['north', 'south', 'south', 'north']) from(session, name);
    await until(() => session.received('ACK').length === 4);
    expect(await stage.effects()).toEqual(['/queue/stock.north', '/queue/stock.south']);
  });

  test('two containers that get the two at the same moment handle both', async () => {
    const both = latch();
    let started = 0;
    const module = async (message, ctx) => {
      if (++started === 2) both.open();
      await both;
      await note(message, ctx);
    };
    const Stock = { destination: '/queue/stock.*', module };
    const { peer } = await onScriptedActiveMq(Stock);
    await stage.deploy({ Stock }, { broker: peer.url });
    const ungrouped = peer.subscribers.filter(({ frames }) => frames[1].headers.selector === 'JMSXGroupID IS NULL');
    ungrouped.forEach((session, at) => from(session, ['north', 'south'][at]));
    await until(() => peer.received('ACK').length === 2);
    expect((await stage.effects()).sort()).toEqual(['/queue/stock.north', '/queue/stock.south']);
  });

  test('a dead letter names the real destination', async () => {
    const { app, session } = await onScriptedActiveMq({
      destination: '/queue/stock.*',
      module: (_, ctx) => ctx.deadLetter('no'),
    });
    for (const name of ['north', 'south']) from(session, name);
    expect((await stage.untilDead(app, 2)).map(({ destination }) => destination)).toEqual([
      '/queue/stock.north',
      '/queue/stock.south',
    ]);
  });
});

test.each([
  ['is handled', () => {}, {}, 'ACK'],
  ['is a dead letter at once', (message) => void message.json(), {}, 'NACK'],
  ['is read as text', (message) => void message.text(), {}, 'NACK'],
  ['is forwarded', (_, ctx) => ctx.forward('/queue/out'), {}, 'NACK'],
  ['is a dead letter after a retry', (_, ctx) => ctx.setRollbackOnly(), { maxDeliveries: 2 }, 'NACK'],
  ['is handled after a retry', (message, ctx) => message.redelivered || ctx.setRollbackOnly(), {}, 'ACK'],
  ['must wait too long to stay unacknowledged', (_, ctx) => ctx.defer('1m'), {}, 'NACK'],
])(
  'an empty message that %s earns a warning, and is kept by ActiveMQ unless it was handled',
  async (_, module, redelivery, answer) => {
    const { session } = await onScriptedActiveMq({ module, redelivery });
    session.deliver('');
    expect((await until(() => session.frames.find(({ command }) => /ACK/.test(command)))).command).toBe(answer);
    expect(stage.logged(/empty body.*MapMessage/)).toHaveLength(1);
  },
);
