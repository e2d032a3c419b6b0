import { setImmediate as nextTurn } from 'node:timers/promises';
import type { SubscriptionRequest } from '../../../container/transport/contract';
import type { BrokerModel } from '../../../descriptors/model';
import type { PeerOptions } from '../../support/scripted-peer';
import { until } from '../../support/until';
import { acknowledging, connect, envelope, listen, numbers, startPeer } from './harness';

async function subscribed(
  request: Partial<SubscriptionRequest> = {},
  options?: PeerOptions,
  settings?: Partial<BrokerModel>,
) {
  const peer = await startPeer(options);
  const transport = await connect(peer.url, settings);
  const listener = await listen(transport, '/queue/in', request);
  return { peer, transport, listener, session: await peer.subscriber() };
}

describe('acknowledging', () => {
  test.each([
    ['1.2', { id: 'ack:1' }],
    ['1.1', { 'message-id': 'ID:1', subscription: 'mdb' }],
    ['1.0', { 'message-id': 'ID:1', subscription: 'mdb' }],
  ])('under STOMP %s is individual, and uses that version’s header', async (version, ack) => {
    const { session, listener } = await subscribed(acknowledging, { connected: { version } });
    session.deliver('x', { ack: 'ack:1', 'message-id': 'ID:1' });
    expect((await until(() => session.received('ACK')[0])).headers).toEqual(ack);
    expect(session.received('SUBSCRIBE')[0].headers.ack).toBe('client-individual');
    expect(listener.messages[0].brokerId).toBe('ID:1');
  });

  test('a quarter of the window is written at once and together', async () => {
    const { session, listener } = await subscribed({ prefetch: 40 });
    for (const text of numbers(10)) session.deliver(text);
    const messages = await listener.received(10);
    const bunches: number[] = [];
    session.socket.on('data', () => bunches.push(session.received('ACK').length));
    for (const { receipt } of messages) receipt.acknowledge();
    await until(() => bunches.length);
    expect(bunches).toEqual([10]);
  });

  test('flush waits until the broker has answered', async () => {
    const { peer, session, listener } = await subscribed();
    session.deliver('x');
    (await listener.received(1))[0].receipt.acknowledge();
    peer.script = (frame) => frame.command === 'ABORT';
    let flushed = 0;
    const flushes = [1, 2].map(() => listener.subscription.flush().then(() => flushed++));
    const last = await until(() => session.received('ABORT')[0]);
    expect([session.received('ACK').length, flushed]).toEqual([1, 0]);
    session.receipt(last);
    await Promise.all(flushes);
  });

  test('a stale acknowledgement never goes out on the next connection', async () => {
    const { peer, session, listener } = await subscribed();
    session.deliver('x');
    const [message] = await listener.received(1);
    session.socket.destroy();
    await until(() => listener.interruptions.length && listener.subscription.state === 'active');
    message.receipt.acknowledge();
    await listener.subscription.close();
    expect(peer.received('ACK')).toEqual([]);
  });

  test('a message that arrives during close is left with the broker, and disturbs no other subscription', async () => {
    const { peer, transport, listener } = await subscribed(acknowledging);
    const other = await listen(transport, '/queue/other');
    peer.script = (frame, session) => void (frame.command === 'DISCONNECT' && session.deliver('late'));
    await listener.subscription.close();
    peer.script = undefined;
    (await peer.subscriber('/queue/other')).deliver('fine');
    await other.received(1);
    expect([listener.messages, peer.received('ACK'), peer.received('NACK'), other.interruptions]).toEqual([
      [],
      [],
      [],
      [],
    ]);
  });
});

describe('frames', () => {
  test.each([
    ['with a content-length', (body: string) => `content-length:${Buffer.byteLength(body)}\r\n`],
    ['without one', () => ''],
  ])('a frame %s is the same wherever TCP splits it', async (_, length) => {
    const { session, listener } = await subscribed({ prefetch: 1000 });
    const body = 'é\r\n\r\nnot:header\n\n';
    const frame = Buffer.from(`MESSAGE\r\nack:1\r\ngröße:注文\\c🎉\r\n${length(body)}\r\n${body}\0\r\n`);
    for (let at = 1; at < frame.length; at++) {
      session.socket.write(frame.subarray(0, at));
      await nextTurn();
      await nextTurn();
      session.socket.write(frame.subarray(at));
    }
    for (const message of await listener.received(frame.length - 1)) {
      expect([String(message.body), { ...message.headers }]).toEqual([body, { größe: '注文:🎉' }]);
    }
  });

  test('the first of a repeated header wins, and an undefined escape is kept', async () => {
    const { session, listener } = await subscribed();
    session.socket.write('MESSAGE\na:1\na:2\nhasOwnProperty:1\nhasOwnProperty:2\npath:C\\temp\\\n\nx\0');
    const [{ headers, defect }] = await listener.received(1);
    expect([{ ...headers }, defect]).toEqual([{ a: '1', hasOwnProperty: '1', path: 'C\\temp\\' }, undefined]);
  });

  test.each([
    ['a huge header', `big:${'x'.repeat(3_000_000)}\n`, /headers are over the limit/],
    [
      'too many headers',
      numbers(5000)
        .map((n) => `h${n}:x\n`)
        .join(''),
      /headers are over the limit/,
    ],
    [
      'many large headers',
      numbers(100)
        .map((n) => `h${n}:${'x'.repeat(50_000)}\n`)
        .join(''),
      /headers are over the limit/,
    ],
    ['a header without a colon', 'broken\n', /no name/],
  ])('a message with %s has a defect, keeps its id and body, and can be acknowledged', async (_, lines, defect) => {
    const { session, listener } = await subscribed(acknowledging);
    session.socket.write(`MESSAGE\nfirst:kept\n${lines}mdb-id:7\nack:a7\ncontent-length:3\n\na\0b\0`);
    session.deliver('next');
    const [bad, next] = await listener.received(2);
    expect(bad).toMatchObject({ body: Buffer.from('a\0b'), headers: { first: 'kept', 'mdb-id': '7' } });
    expect(bad.defect).toMatch(defect);
    expect(JSON.stringify(bad.headers).length).toBeLessThan(300_000);
    expect(next.defect).toBeUndefined();
    expect((await until(() => session.received('ACK')[0])).headers.id).toBe('a7');
    expect(listener.interruptions).toEqual([]);
  });

  test('a body at the limit is whole, and one byte more is a defect', async () => {
    const { session, listener } = await subscribed({}, {}, { maxMessageBytes: 10 });
    for (const length of [10, 11]) session.deliver('x'.repeat(length));
    expect((await listener.received(2)).map(({ defect }) => defect)).toEqual([
      undefined,
      expect.stringMatching(/11 bytes/),
    ]);
  });

  test('a message cut off in its body is not delivered', async () => {
    const { session, listener } = await subscribed();
    session.socket.end('MESSAGE\nack:1\ncontent-length:100\n\nhalf');
    await until(() => listener.interruptions.length);
    expect(listener.messages).toEqual([]);
  });

  test('a broken frame costs the connection, not the process', async () => {
    const { session, listener } = await subscribed();
    session.socket.write('MESSAGE\ncontent-length:1\n\ntoo long\0');
    await until(() => listener.interruptions.length && listener.subscription.state === 'active');
    expect(listener.messages).toEqual([]);
  });

  test('a listener that throws is logged, and the next message is delivered', async () => {
    const onMessage = () => {
      throw new Error('oops');
    };
    const { session, listener, transport } = await subscribed({ onMessage });
    session.deliver('a');
    session.deliver('b');
    await listener.received(2);
    expect(transport.logged[0]).toMatch(/error: .*oops/);
  });
});

describe('a broker that sends more than was asked for', () => {
  test('is held to the prefetch, in order, while other subscriptions and sends go on', async () => {
    const { peer, transport, session, listener } = await subscribed({ prefetch: 4 });
    const other = await listen(transport, '/queue/other');
    for (const text of numbers(50)) session.deliver(text);
    await listener.received(4);
    (await peer.subscriber('/queue/other')).deliver('fine');
    await Promise.all([other.received(1), transport.publish([envelope('/queue/out', 'x')])]);
    expect(listener.messages).toHaveLength(4);

    for (let n = 0; n < 50; n++) {
      if (n >= listener.messages.length) await listener.received(n + 1);
      listener.messages[n].receipt.acknowledge();
      if (n === 0) await listener.subscription.flush();
    }
    expect(listener.texts()).toEqual(numbers(50));
  });

  test('is not read while 32 MiB are in memory, until messages are acknowledged or unloaded', async () => {
    const { transport, session, listener } = await subscribed({ prefetch: 100 });
    const body = Buffer.alloc(8 * 1024 * 1024);
    for (let n = 0; n < 12; n++) session.deliver(body, { 'content-length': body.length });
    const [first, second] = await listener.received(4);
    for (const text of numbers(200)) await transport.publish([envelope('/queue/out', text)]);
    expect(listener.messages).toHaveLength(4);
    expect(session.socket.writableLength).toBeGreaterThan(0);
    first.receipt.acknowledge();
    second.receipt.unload!();
    expect(await listener.received(6)).toHaveLength(6);
  });
});

test('a subscription whose receipt lies behind a backlog starts without reading it all', async () => {
  const script: PeerOptions['script'] = (frame, session) => {
    if (frame.command === 'SUBSCRIBE') for (const text of numbers(10)) session.deliver(text);
    return frame.command === 'SUBSCRIBE';
  };
  const { listener } = await subscribed({ prefetch: 2 }, { script });
  await listener.received(2);
  expect([listener.subscription.state, listener.texts()]).toEqual(['active', ['0', '1']]);
});

test('a refused subscription rejects with the reason and the remedy, even after its receipt', async () => {
  const peer = await startPeer({
    connected: { server: 'RabbitMQ/3.10.8' },
    script(frame, session) {
      if (frame.command !== 'BEGIN') return false;
      return session.refuse('not_found', "NOT_FOUND - home node 'a' of durable queue 'in' is down or inaccessible");
    },
  });
  await expect(listen(await connect(peer.url), '/queue/in')).rejects.toMatchObject({
    code: 'MDB_BROKER_REFUSED',
    message: expect.stringMatching(/\/queue\/in.*is down.*Start that node/),
  });
});
