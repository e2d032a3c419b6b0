// What ActiveMQ 5.19.10 and Artemis 2.44.0 were seen to do, and what the sources of other versions say, as scripts.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connectTransport } from '../../../container/transport/stomp';
import { systemClock } from '../../../container/util/clock';
import type { BrokerModel } from '../../../descriptors/model';
import type { PeerOptions } from '../../support/scripted-peer';
import { encodeFrame } from '../../support/stomp-client';
import { until } from '../../support/until';
import { brokerModel, closedAfterTest, connect, envelope, listen, numbers, startPeer } from './harness';

const [OLD, CURRENT, ARTEMIS] = ['ActiveMQ/5.17.2', 'ActiveMQ/5.19.10', 'ActiveMQ-Artemis/2.44.0 ActiveMQ Artemis'];
const failure = (code: string, message: RegExp) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });
const MiB = 2 ** 20;

async function on(server: string, settings?: Partial<BrokerModel>, script?: PeerOptions['script']) {
  const peer = await startPeer({ connected: { server }, script });
  return { peer, transport: await connect(peer.url, settings) };
}

describe('text on ActiveMQ', () => {
  test.each([
    ['5.18.5', 'eda0bdedb880'],
    ['6.1.3', 'eda0bdedb880'],
    ['5.18.6', 'f09f9880'],
    ['5.19.0', 'f09f9880'],
    ['6.1.4', 'f09f9880'],
    ['7.0.0-SNAPSHOT', 'f09f9880'],
  ])('%s gets an emoji as %s', async (version, hex) => {
    const { peer, transport } = await on(`ActiveMQ/${version}`);
    await transport.publish([envelope('/queue/a', '😀')]);
    const [{ headers, body }] = peer.received('SEND');
    expect([body.toString('hex'), headers['content-length']]).toEqual([hex, undefined]);
  });

  test('goes as bytes where the version is hidden and would matter', async () => {
    const { peer, transport } = await on('Gateway', { profile: 'activemq' });
    for (const text of ['plain', '😀']) await transport.publish([envelope('/queue/a', text)]);
    const sent = peer.received('SEND').map(({ headers, body }) => [String(body), headers['content-length']]);
    expect(sent).toEqual([
      ['plain', undefined],
      ['😀', '4'],
    ]);
  });

  test.each([
    ['a line feed', '\n'],
    ['nothing', ''],
  ])('is whole in spite of bare NULs, wherever TCP splits it, with %s after a frame', async (_, trailer) => {
    const { peer, transport } = await on(CURRENT, {}, ({ command }, { socket }) => {
      if (command === 'CONNECT') socket.write(`CONNECTED\nversion:1.2\nserver:${CURRENT}\n\n\0${trailer}`);
      return command === 'CONNECT';
    });
    const listener = await listen(transport, '/queue/in', { prefetch: 1000 });
    const session = await peer.subscriber();
    const text = 'a\0b\n\nc\0\nMESSAGE\nsubscription:mdb\n\nforged\0\nRECEIPT\nreceipt-id:1\n\n\0\0';
    const frame = (body: string) =>
      encodeFrame('MESSAGE', { subscription: session.received('SUBSCRIBE')[0].headers.id }, body) + trailer;
    const frames = frame(text) + frame('next');
    // Where the data stops at what looks just like a frame's end, only a timer can decide.
    const frameEnd = trailer ? /\0\n$/ : /\0\n?$/;
    const safe = [...frames].map((_, at) => at).filter((at) => !frameEnd.test(frames.slice(0, at)));
    for (const at of safe) {
      for (const part of [frames.slice(0, at), frames.slice(at)]) {
        session.socket.write(part);
        await nextTurn();
        await nextTurn();
      }
    }
    await listener.received(2 * safe.length);
    expect(listener.texts()).toEqual(safe.flatMap(() => [text, 'next']));
    expect(listener.interruptions).toEqual([]);
  });
});

describe('a send is refused at the call', () => {
  const many = (count: number) => Object.fromEntries(numbers(count).map((n) => [`h${n}`, n]));
  const large = 'x'.repeat(60_000);

  test.each([
    ['11 MiB', CURRENT, 'ActiveMQ/5.19.8', Buffer.alloc(11 * MiB), {}, /10 MiB.*maxFrameSize/],
    ['5 MiB', 'RabbitMQ/3.12.2', 'RabbitMQ/3.12.1', Buffer.alloc(5 * MiB), {}, /4 MiB/],
    ['100 headers', 'RabbitMQ/4.2.6', 'RabbitMQ/4.2.5', '', many(100), /at most 99 headers/],
    ['a large header with a large body', ARTEMIS, 'RabbitMQ/4.2.5', large, { large }, /headers are over Artemis/],
    [
      '247 KiB of headers',
      ARTEMIS,
      'RabbitMQ/4.2.5',
      '',
      { large: 'x'.repeat(247 * 1024) },
      /headers are over Artemis/,
    ],
    ['priority 10', ARTEMIS, 'RabbitMQ/4.2.5', '', { priority: '10' }, /0 to 9/],
    ['an emoji in a property', CURRENT, ARTEMIS, '', { note: '🎉' }, /"note".*emoji/],
    ['an emoji in the id', OLD, ARTEMIS, '', { 'mdb-id': '🎉' }, /its id.*emoji/],
    ['a header that the broker keeps', 'RabbitMQ/4.2.5', OLD, '', { 'user-id': '7' }, /"user-id".*another name/],
  ])('for %s on %s, and not on %s', async (_, strict, lenient, body, headers, reason) => {
    const message = envelope('/queue/a', body, headers);
    const [refusing, taking] = await Promise.all(
      [strict, lenient].map((server) => on(server, { maxMessageBytes: 16 * MiB })),
    );
    expect(() => refusing.transport.checkSendable(message)).toThrow(failure('MDB_UNSENDABLE', reason));
    taking.transport.checkSendable(message);
  });

  test('by the frame limit that the descriptor states', async () => {
    const { transport } = await on('RabbitMQ/4.2.5', { maxFrameBytes: 6 * MiB });
    transport.checkSendable(envelope('/queue/a', Buffer.alloc(5 * MiB)));
    expect(() => transport.checkSendable(envelope('/queue/a', Buffer.alloc(6 * MiB)))).toThrow(/6 MiB/);
  });
});

describe('Artemis', () => {
  test('gets the fields of JMS under its own names in a selector', async () => {
    const { peer, transport } = await on(ARTEMIS);
    const selector =
      "JMSPriority > 4 AND JMSDeliveryMode IN ('NON_PERSISTENT') AND myJMSPriority = 'JMSPriority PERSISTENT'";
    await listen(transport, '/queue/a', { selector });
    expect(peer.received('SUBSCRIBE')[0].headers.selector).toBe(
      "convert_string_expressions:AMQPriority > 4 AND AMQDurable IN ('NON_DURABLE') AND myJMSPriority = 'JMSPriority PERSISTENT'",
    );
    await expect(listen(transport, '/queue/a', { selector: "JMSDeliveryMode LIKE 'P%'" })).rejects.toEqual(
      failure('MDB_UNSUPPORTED', /JMSDeliveryMode/),
    );
  });

  test('tells text from bytes by the place of its content-length, and has its own forms of a group and a reply address', async () => {
    const { peer, transport } = await on(ARTEMIS);
    const listener = await listen(transport, '/queue/a.#');
    const session = await peer.subscriber();
    const headers = { 'message-id': '1,2', destination: 'a.b', _AMQ_GROUP_ID: 'g', 'reply-to': 'answers' };
    session.write('MESSAGE', { ...headers, 'content-length': 2 }, 'hi');
    session.write('MESSAGE', { 'content-length': 2, ...headers }, 'hi');
    expect(await listener.received(2)).toMatchObject([
      { binary: false, destination: '/queue/a.b', headers: { JMSXGroupID: 'g', 'reply-to': '/queue/answers' } },
      { binary: true },
    ]);
  });

  test('is told to unsubscribe before a close, after the last ACK, so that no delivery attempt is spent', async () => {
    const { peer, transport } = await on(ARTEMIS);
    const listener = await listen(transport, '/queue/a', { prefetch: 1 });
    const session = await peer.subscriber();
    session.deliver('x');
    (await listener.received(1))[0].receipt.acknowledge();
    await listener.subscription.close();
    expect(session.frames.map(({ command }) => command).slice(2)).toEqual(['ACK', 'UNSUBSCRIBE', 'DISCONNECT']);
    expect(session.frames[1].headers['consumer-window-size']).toBe('0');
  });

  test('hears from an idle connection even with heartbeats off', async () => {
    const peer = await startPeer({ connected: { server: ARTEMIS } });
    const clock = { ...systemClock, upkeep: (ms, act) => systemClock.upkeep(ms === 20_000 ? 1 : ms, act) };
    const broker = brokerModel(peer.url, { heartbeatMs: 0 });
    closedAfterTest(await connectTransport({ broker, clientName: 'shop', log: console, clock }));
    const { socket } = peer.sessions[0];
    const before = socket.bytesRead;
    expect(await until(() => socket.bytesRead > before + 3)).toBe(true);
  });

  test('cannot give one module a queue and a topic of one name', async () => {
    const { transport } = await on(ARTEMIS);
    await listen(transport, '/topic/x');
    await expect(listen(transport, '/queue/x')).rejects.toEqual(failure('MDB_UNSUPPORTED', /one address/));
    expect(() => transport.checkSendable(envelope('/queue/x', ''))).toThrow(failure('MDB_UNSENDABLE', /one address/));
  });

  test('is refused a topic whose address someone else has made a queue, and none of the queue’s messages is taken', async () => {
    const { peer, transport } = await on(ARTEMIS, {}, ({ command, headers }, session) => {
      if (command !== 'SUBSCRIBE') return false;
      if (headers.destination !== 'mixed')
        return 'durable-subscription-name' in headers && session.refuse('missing client-id');
      if (!headers.selector) session.deliver('for the queue');
      return false;
    });
    const onMessage = jest.fn();
    await listen(transport, '/topic/news');
    await expect(listen(transport, '/topic/mixed', { onMessage })).rejects.toEqual(
      failure('MDB_UNSUPPORTED', /\/queue\/mixed/),
    );
    expect([onMessage.mock.calls, peer.received('ACK')]).toEqual([[], []]);
  });
});

describe('mapMessages', () => {
  const converting =
    (converts: boolean): PeerOptions['script'] =>
    ({ command, headers }, session) => {
      if (command === 'SEND') session.deliver('');
      if (converts || !headers.transformation) return false;
      session.socket.destroy();
      return true;
    };

  test('asks ActiveMQ for the form that loses nothing', async () => {
    const { peer, transport } = await on(OLD, { mapMessages: true }, converting(true));
    await listen(transport, '/queue/a');
    expect(peer.received('SUBSCRIBE')[0].headers).toMatchObject({
      destination: '/queue/a',
      transformation: 'jms-map-xml',
    });
  });

  test('is refused by an ActiveMQ that would then deliver nothing', async () => {
    const { transport } = await on(OLD, { mapMessages: true }, converting(false));
    await expect(listen(transport, '/queue/a')).rejects.toEqual(failure('MDB_UNSUPPORTED', /XStream/));
  });

  test('is refused on a broker that has no converter', async () => {
    const { transport } = await on(ARTEMIS, { mapMessages: true });
    await expect(listen(transport, '/queue/a')).rejects.toEqual(
      failure('MDB_UNSUPPORTED', /remove broker.mapMessages/),
    );
  });
});
