import fc from 'fast-check';
import { activemq } from '../../../container/transport/stomp/profiles/activemq';
import type { BrokerModel } from '../../../descriptors/model';
import { until } from '../../support/until';
import { connect, envelope, listen, startPeer } from './harness';

const live = { name: 'shop.Audit', durable: false, shared: true };
const durable = { ...live, durable: true };
const unsupported = (message: RegExp) =>
  expect.objectContaining({ code: 'MDB_UNSUPPORTED', message: expect.stringMatching(message) });

async function on(server: string, settings?: Partial<BrokerModel>) {
  const peer = await startPeer({ connected: { server } });
  return { peer, transport: await connect(peer.url, settings) };
}

describe('Artemis', () => {
  const artemis = () => on('ActiveMQ-Artemis/2.45.0 ActiveMQ Artemis Messaging Engine');

  test('a queue is anycast, its window is in bytes, and its selector compares numbers', async () => {
    const { peer, transport } = await artemis();
    await listen(transport, '/queue/orders', { prefetch: 16, selector: 'total > 5' });
    expect(peer.received('SUBSCRIBE')[0].headers).toEqual({
      destination: 'orders',
      'subscription-type': 'ANYCAST',
      'consumer-window-size': '65536',
      selector: 'convert_string_expressions:total > 5',
      ack: 'client-individual',
      id: expect.any(String),
      receipt: expect.any(String),
    });
  });

  test('a durable subscription has its client id on CONNECT, the same for every container', async () => {
    const { peer, transport } = await artemis();
    await listen(transport, '/topic/news', { topic: durable });
    await listen(await connect(peer.url), '/topic/news', { topic: durable });
    const subscribe = {
      destination: 'news',
      'subscription-type': 'MULTICAST',
      'durable-subscription-name': 'shop.Audit',
    };
    const frames = [{ headers: { 'client-id': 'shop.Audit@news' } }, { headers: subscribe }];
    const named = peer.subscribers.filter((session) => session.frames[0].headers['client-id']);
    expect(named.map((session) => session.frames)).toMatchObject([frames, frames]);
  });

  test('sends name their routing type, and only bytes have a content-length', async () => {
    const { peer, transport } = await artemis();
    await transport.publish([envelope('/queue/orders', 'text', { 'reply-to': '/queue/answers' })]);
    await transport.publish([envelope('/topic/news', Buffer.from([1]))]);
    const [text, bytes] = peer.received('SEND').map(({ headers }) => headers);
    expect(text).toMatchObject({ destination: 'orders', 'destination-type': 'ANYCAST', 'reply-to': 'queue://answers' });
    expect(text).not.toHaveProperty('content-length');
    expect(bytes).toMatchObject({ 'destination-type': 'MULTICAST', 'content-length': '1', persistent: 'true' });
  });

  test('its message id is not trusted, and a Java reply address can be answered', async () => {
    const { peer, transport } = await artemis();
    const listener = await listen(transport, '/queue/orders');
    (await peer.subscriber()).deliver('x', {
      'message-id': '12,345',
      'reply-to': 'temp-queue://abc',
      _AMQ_DUPL_ID: 'd',
    });
    const [{ brokerId, headers, binary }] = await listener.received(1);
    expect([brokerId, binary, headers._AMQ_DUPL_ID]).toEqual([undefined, false, undefined]);
    await transport.publish([envelope(headers['reply-to'], 'answer')]);
    expect(peer.received('SEND')[0].headers).toMatchObject({ destination: 'abc', 'destination-type': 'ANYCAST' });
  });

  test('a request listens on an address that ends with its connection', async () => {
    const { peer, transport } = await artemis();
    const reply = transport.request(envelope('/queue/prices', 'x'), new AbortController().signal);
    const { headers } = await until(() => peer.received('SEND')[0]);
    const [subscribe] = peer.received('SUBSCRIBE');
    expect(subscribe.headers['subscription-type']).toBe('MULTICAST');
    expect(headers['reply-to']).toBe(`topic://${subscribe.headers.destination}`);
    (await peer.subscriber()).deliver('42', { 'correlation-id': headers['correlation-id'] });
    expect(String((await reply).body)).toBe('42');
  });
});

describe('RabbitMQ', () => {
  test('a selector on a queue is refused with a remedy', async () => {
    const { peer, transport } = await on('RabbitMQ/3.10.8');
    const request = { destination: '/queue/orders', selector: 'a = 1', topic: live };
    expect(() => transport.checkSubscription(request)).toThrow(unsupported(/ignores a selector.*Use a topic/));
    await expect(listen(transport, request.destination, request)).rejects.toEqual(unsupported(/selector/));
    expect(peer.received('SUBSCRIBE')).toEqual([]);
  });

  test.each(['n + 1 = 6', 'paid', "kind = 'a' AND NOT paid"])(
    '%s is refused, since text never matches it',
    async (selector) => {
      const { transport } = await on('RabbitMQ/3.10.8');
      const request = { destination: '/topic/shop', selector, topic: { ...live, forSelector: true } };
      expect(() => transport.checkSubscription(request)).toThrow(unsupported(/never match.*Compare/));
      expect(() => transport.checkSubscription({ ...request, selector: 'n > 1 + 4 AND paid = TRUE' })).not.toThrow();
    },
  );

  test('an AMQP producer’s id is the broker id, and its timestamp becomes milliseconds', async () => {
    const { peer, transport } = await on('RabbitMQ/3.10.8');
    const listener = await listen(transport, '/queue/orders');
    const session = await peer.subscriber();
    session.deliver('x', { 'amqp-message-id': 'order-1', timestamp: 1_700_000_000, 'x-message-ttl': 5 });
    session.deliver('y');
    const [identified, anonymous] = await listener.received(2);
    expect(identified).toMatchObject({ brokerId: 'order-1', headers: { timestamp: '1700000000000' } });
    expect([identified.headers['x-message-ttl'], anonymous.brokerId]).toEqual([undefined, undefined]);
  });
});

describe('an unknown broker', () => {
  test('brings a warning, is not trusted with ids, and is refused what it may not honour', async () => {
    const { peer, transport } = await on('CoilMQ/1.0');
    expect(transport.logged).toEqual([expect.stringMatching(/warn: .*CoilMQ.*broker.profile/)]);
    const destination = '/topic/news';
    expect(() => transport.checkSubscription({ destination, topic: durable })).toThrow(unsupported(/durable/));
    expect(() => transport.checkSubscription({ destination, topic: live, selector: 'a' })).toThrow(
      unsupported(/selector/),
    );
    const listener = await listen(transport, destination, { topic: live });
    (await peer.subscriber()).deliver('x');
    expect((await listener.received(1))[0].brokerId).toBeUndefined();
  });

  test('can be given a profile by hand', async () => {
    const { peer, transport } = await on('Gateway', { profile: 'activemq' });
    await listen(transport, '/queue/orders', { prefetch: 7 });
    expect(peer.received('SUBSCRIBE')[0].headers['activemq.prefetchSize']).toBe('7');
    expect(transport.logged).toEqual([]);
  });
});

test('any text comes back from ActiveMQ’s form unchanged, and that form has no byte that Java refuses', () => {
  const piece = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('\0', '\\', '🎉', '\\ud83c\\udf89', '\\u0000'));
  const property = fc.property(fc.array(piece), fc.constantFrom('text/plain', 'application/json'), (pieces, type) => {
    const message = envelope('/queue/a', pieces.join(''), { 'content-type': type });
    const profile = activemq('ActiveMQ/5.17.2', {});
    const sent = profile.encode(message, 0);
    expect(sent.body.some((byte) => byte === 0 || byte >= 0xf0)).toBe(false);
    expect(profile.decode({ command: 'MESSAGE', size: 0, ...sent })).toMatchObject({
      body: message.body,
      binary: false,
    });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
