import type { Inbound, Transport } from '../../../container/transport/contract';
import type { BrokerModel } from '../../../descriptors/model';
import { until } from '../../support/until';
import { acknowledging, connect, envelope, listen, numbers, rawClient, startProxy, unique } from './harness';

/** What every broker must do alike. */
export function transportSuite(url: () => string, settings: Partial<BrokerModel> = {}) {
  const open = (more: Partial<BrokerModel> = {}, address = url()) => connect(address, { ...settings, ...more });
  let queue: string;
  let topic: string;
  let transport: Transport;

  beforeEach(async () => {
    queue = unique('/queue/');
    topic = unique('/topic/');
    transport = await open();
  });

  const send = (destination: string, ...texts: string[]) =>
    transport.publish(texts.map((text) => envelope(destination, text, { 'mdb-id': `${destination}#${text}` })));

  /** Everything now in the queue: a marker is sent behind it, so that there is no need to wait for silence. */
  async function remaining(destination = queue) {
    await send(destination, 'marker');
    const listener = await listen(transport, destination, acknowledging);
    await until(() => listener.texts().includes('marker'));
    return listener.texts().filter((text) => text !== 'marker');
  }

  const onArtemis = async () => (await rawClient(url())).server.includes('Artemis');

  async function roundTrip(body: string | Buffer, headers = {}) {
    await transport.publish([envelope(queue, body, headers)]);
    const [message] = await (await listen(transport, queue, acknowledging)).received(1);
    return message;
  }

  describe('messages', () => {
    test.each([
      ['text beyond ASCII', 'Grüße, 注文 한 🎉', {}],
      ['JSON with emoji', '{"note":"🎉 \\\\🎉"}', { 'content-type': 'application/json' }],
      ['JSON with emoji, escaped and not', '["🎉","\\ud83c\\udf89"]', { 'content-type': 'application/json' }],
      ['text with a NUL and blank lines', 'a\0b\r\n\r\nc:d\n\n', {}],
      ['empty text', '', {}],
      ['bytes', Buffer.from([0, 0xff, 0]), {}],
      ['bytes that would pass for text', Buffer.from('plain 🎉'), { 'content-type': 'text/plain' }],
      ['no bytes', Buffer.alloc(0), {}],
    ])('%s arrives with its content and kind', async (_, body, headers) => {
      const message = await roundTrip(body, headers);
      expect(message.body).toEqual(Buffer.from(body));
      expect(message).toMatchObject({ binary: typeof body !== 'string', destination: queue, defect: undefined });
    });

    test('headers arrive as they were sent', async () => {
      const headers = Object.fromEntries([
        ['mdb-id', 'order:1'],
        ['correlation-id', 'ID:a-1:2'],
        ['reply-to', '/queue/answers'],
        ['type', 'Order'],
        ['priority', '7'],
        ['expires', String(Date.now() + 600_000)],
        ['awkward', 'a:b\\c\nd\re'],
        ['padded', ' x '],
        ['empty', ''],
        ['größe', '注文 🎉'],
        ['hasOwnProperty', 'mine'],
        ['__proto__', 'also mine'],
      ]);
      const message = await roundTrip('x', headers);
      expect(Object.entries(message.headers)).toEqual(expect.arrayContaining(Object.entries(headers)));
      expect(message.headers.constructor).toBeUndefined();
      const ofTheDelivery = ['ack', 'subscription', 'receipt', 'content-length', 'redelivered', 'x-queue-type'];
      expect(ofTheDelivery.filter((name) => name in message.headers)).toEqual([]);
    });

    test('the timestamp is in milliseconds', async () => {
      const sent = Date.now();
      const { headers } = await roundTrip('x', { timestamp: String(sent) });
      expect(Number(headers.timestamp)).toBeGreaterThanOrEqual(sent);
      expect(Number(headers.timestamp)).toBeLessThanOrEqual(Date.now());
    });

    test('a received message can be forwarded with all its headers', async () => {
      const message = await roundTrip(Buffer.from([1, 0]), { colour: 'red' });
      const next = unique('/queue/');
      const stray = { transaction: 'gone', receipt: 'r', persistent: 'false', 'content-length': '99' };
      await transport.publish([{ ...message, destination: next, headers: { ...message.headers, ...stray } }]);
      const [copy] = await (await listen(transport, next)).received(1);
      expect(copy).toMatchObject({ body: message.body, binary: true, headers: { colour: 'red' } });
    });

    test('a queue name may have a slash', async () => {
      queue = unique('/queue/jms/');
      expect((await roundTrip('x')).body.toString()).toBe('x');
    });

    test('a large publish keeps its order', async () => {
      await send(queue, ...numbers(1200));
      expect(await remaining()).toEqual(numbers(1200));
    });

    test('concurrent publishes to one destination keep the order of the calls', async () => {
      await Promise.all(numbers(50).map((text) => send(queue, text)));
      expect(await remaining()).toEqual(numbers(50));
    });

    test('an expired message counts as accepted and is not delivered', async () => {
      await transport.publish([envelope(queue, 'stale', { expires: String(Date.now() - 1) })]);
      expect(await remaining()).toEqual([]);
    });

    test('a message expires in the broker', async () => {
      await (await listen(transport, queue)).subscription.close(); // the queue's creation must not count
      const expires = Date.now() + 300;
      await transport.publish([envelope(queue, 'brief', { expires: String(expires) })]);
      await until(() => Date.now() > expires + 500);
      expect(await remaining()).toEqual([]);
    });

    test('an oversized message is delivered with a defect, and the next one whole', async () => {
      await transport.publish([envelope(queue, 'z'.repeat(300_000)), envelope(queue, 'small')]);
      const listener = await listen(await open({ maxMessageBytes: 1000 }), queue, acknowledging);
      const [large, small] = await listener.received(2);
      expect(large.defect).toMatch(/300000 bytes.*maxMessageSize/);
      expect(large.body.toString()).toBe('z'.repeat(1000));
      expect(small).toMatchObject({ body: Buffer.from('small'), defect: undefined });
      await listener.subscription.close();
      expect(listener.interruptions).toEqual([]);
      expect(await remaining()).toEqual([]);
    });

    test('a message from a plain STOMP client is text', async () => {
      const listener = await listen(transport, topic);
      await (await rawClient(url())).send(topic, 'hello 🎉', { colour: 'red' });
      const [message] = await listener.received(1);
      expect(message).toMatchObject({ body: Buffer.from('hello 🎉'), binary: false, headers: { colour: 'red' } });
    });

    test('a plain STOMP client can read JSON with emoji', async () => {
      const client = await rawClient(url());
      await client.subscribe(topic);
      await transport.publish([envelope(topic, '["🎉"]', { 'content-type': 'application/json' })]);
      expect(JSON.parse((await until(() => client.messages[0])).body.toString())).toEqual(['🎉']);
    });
  });

  describe('acknowledgement', () => {
    test('closing gives back exactly what was not acknowledged, under the same ids', async () => {
      await send(queue, 'a', 'b', 'c');
      const first = await listen(transport, queue);
      const [a, b, c] = await first.received(3);
      b.receipt.acknowledge();
      b.receipt.acknowledge();
      await first.subscription.close();
      a.receipt.acknowledge();
      expect(first.subscription.state).toBe('closed');
      expect(first.interruptions).toEqual([]);

      const again = await (await listen(transport, queue)).received(2);
      // Artemis has no lasting id of its own, and does not count a message that is given back in good order.
      const artemis = await onArtemis();
      expect([a.redelivered, a.brokerId]).toEqual([false, artemis ? undefined : expect.any(String)]);
      expect(again.map((message) => [String(message.body), message.brokerId, message.redelivered])).toEqual([
        ['a', a.brokerId, !artemis],
        ['c', c.brokerId, !artemis],
      ]);
    });

    test('a flushed acknowledgement survives a crash', async () => {
      await send(queue, 'done', 'not done');
      const doomed = await open();
      const listener = await listen(doomed, queue);
      const [done, notDone] = await listener.received(2);
      done.receipt.acknowledge();
      await listener.subscription.flush();
      notDone.receipt.acknowledge();
      doomed.sever();
      const [back] = await (await listen(transport, queue)).received(1);
      expect(back.body.toString()).toBe('not done');
    });

    test('a consumer holds no more than its prefetch, and another gets the rest', async () => {
      await send(queue, ...numbers(20));
      // Artemis counts any larger window in bytes.
      const prefetch = (await onArtemis()) ? 1 : 4;
      const slow = await listen(transport, queue, { prefetch });
      await slow.received(prefetch);
      await (await listen(await open(), queue, acknowledging)).received(20 - prefetch);
      expect(slow.texts()).toEqual(numbers(prefetch));
    });

    test('giving a message back many times over does not make the broker give it up', async () => {
      await send(queue, 'patient');
      for (let round = 0; round < 12; round++) {
        const listener = await listen(transport, queue);
        await listener.received(1);
        await listener.subscription.close();
      }
      expect(await remaining()).toEqual(['patient']);
    });

    test('where one acknowledgement may stand for many, a slow message holds up no other and is never covered', async () => {
      await send(queue, ...numbers(60));
      const consumer = await open();
      const onMessage = (message: Inbound) => String(message.body) === '5' || message.receipt.acknowledge();
      const listener = await listen(consumer, queue, { cumulative: true, prefetch: 8, onMessage });
      await listener.received(60);
      await listener.subscription.flush();
      consumer.sever();
      const again = await listen(transport, queue, acknowledging);
      await until(() => again.texts().includes('5'));
      expect(again.texts().filter((text) => Number(text) < 5 || Number(text) > 12)).toEqual([]);
    });

    test('after a cut, the message comes again and a stale acknowledgement does nothing', async () => {
      const proxy = await startProxy(url());
      await send(queue, 'a');
      const listener = await listen(await open({}, proxy.url), queue);
      await listener.received(1);
      proxy.cut();
      const [stale, fresh] = await listener.received(2);
      stale.receipt.acknowledge();
      await listener.subscription.flush();
      expect(fresh).toMatchObject({ redelivered: true, brokerId: stale.brokerId });
      await listener.subscription.close();
      expect(listener.interruptions).toEqual([1]);
      expect(await (await listen(transport, queue)).received(1)).toHaveLength(1);
    });
  });

  describe('topics', () => {
    const shared = (durable: boolean) => ({
      topic: { name: unique('shop.Audit '), durable, shared: true },
      ...acknowledging,
    });

    test('each unshared subscriber gets a copy', async () => {
      const listeners = [await listen(transport, topic), await listen(await open(), topic)];
      await send(topic, 'news');
      for (const listener of listeners) expect(await listener.received(1)).toHaveLength(1);
    });

    test('a durable subscription keeps what was sent while it was away', async () => {
      const request = shared(true);
      await (await listen(transport, topic, request)).subscription.close();
      await send(topic, 'a', 'b', 'c');
      const listener = await listen(await open(), topic, request);
      await listener.received(3);
      expect(listener.texts()).toEqual(['a', 'b', 'c']);
    });

    test('a durable subscription can be made without taking a message, and removed', async () => {
      const request = { destination: topic, selector: 'JMSPriority = 4', ...shared(true) };
      await transport.createSubscription(request);
      await send(topic, 'kept');
      await transport.createSubscription(request);
      const first = await listen(transport, topic, request);
      expect((await first.received(1)).map(({ redelivered }) => redelivered)).toEqual([false]);
      await first.subscription.close();

      expect(await transport.removeSubscription(request)).toBe(true);
      const second = await listen(transport, topic, request);
      await send(topic, 'new');
      await second.received(1);
      expect(second.texts()).toEqual(['new']);
    });

    test('one name serves durable subscriptions to two topics', async () => {
      const [request, other] = [shared(true), unique('/topic/')];
      const [first, second] = [await listen(transport, topic, request), await listen(transport, other, request)];
      await send(topic, 'first');
      await send(other, 'second');
      await Promise.all([first.received(1), second.received(1)]);
      expect([first.texts(), second.texts()]).toEqual([['first'], ['second']]);
    });

    test('a subscription that is not durable misses what was sent while it was away', async () => {
      const request = shared(false);
      await (await listen(transport, topic, request)).subscription.close();
      // RabbitMQ refuses a message that meets the subscription's queue as it deletes itself.
      await until(() =>
        send(topic, 'missed').then(
          () => true,
          () => false,
        ),
      );
      const listener = await listen(transport, topic, request);
      await until(() => listener.subscription.state === 'active');
      await send(topic, 'seen');
      await listener.received(1);
      expect(listener.texts()).toEqual(['seen']);
    });

    test('containers that share a durable subscription get each message once, and one takes over from another', async () => {
      const request = shared(true);
      const [one, two] = [await listen(transport, topic, request), await listen(await open(), topic, request)];
      const all = () => [...one.texts(), ...two.texts()];
      await send(topic, ...numbers(10));
      await until(() => all().length >= 10);
      await one.subscription.close();
      await send(topic, 'later');
      await until(() => two.texts().includes('later'));
      expect(all().sort()).toEqual([...numbers(10), 'later']);
      await until(() => two.subscription.state === 'active');
    });

    test('containers that share a live subscription see one id for each message', async () => {
      const request = shared(false);
      const listeners = [await listen(transport, topic, request), await listen(await open(), topic, request)];
      const client = await rawClient(url());
      const artemis = await onArtemis();
      for (const text of numbers(4)) await client.send(topic, text, artemis ? { 'mdb-id': text } : {});
      await until(() => new Set(listeners.flatMap((listener) => listener.texts())).size === 4);
      for (const { subscription } of listeners) await subscription.close();
      // A copy without an id could not be recognised as a duplicate, so each such one counts by itself.
      const handled = new Set(
        listeners.flatMap(({ messages }) =>
          messages.map((message) => message.headers['mdb-id'] ?? message.brokerId ?? message),
        ),
      );
      expect(handled.size).toBe(4);
    });

    test('under a wildcard a message has its real destination', async () => {
      const listener = await listen(transport, `${topic}.*`);
      const real = `${topic}.north`;
      await send(real, 'x');
      expect((await listener.received(1))[0].destination).toBe(real);
    });

    test('a selector reads the fields of JMS', async () => {
      const selector =
        "JMSPriority > 6 AND JMSDeliveryMode = 'PERSISTENT' AND JMSTimestamp > 0 AND JMSXGroupID = 'g' AND kind = 'PERSISTENT'";
      const listener = await listen(transport, topic, { selector });
      const headers = { JMSXGroupID: 'g', kind: 'PERSISTENT', timestamp: String(Date.now()) };
      await transport.publish(['4', '7'].map((priority) => envelope(topic, priority, { ...headers, priority })));
      const [message] = await listener.received(1);
      expect(message.headers).toMatchObject({ ...headers, priority: '7', persistent: 'true' });
    });

    test('a selector compares headers as numbers, and what it rejects does not fill the window', async () => {
      const listener = await listen(transport, topic, { selector: "total > 18 AND region = 'EU'", prefetch: 2 });
      await transport.publish(numbers(21).map((total) => envelope(topic, total, { total, region: 'EU' })));
      await listener.received(2);
      expect(listener.texts()).toEqual(['19', '20']);
    });
  });

  describe('requests', () => {
    const answer = (request: Inbound) =>
      transport.publish([
        envelope(request.headers['reply-to'], `re: ${request.body}`, {
          'correlation-id': request.headers['correlation-id'],
        }),
      ]);
    const patient = () => new AbortController().signal;

    test('concurrent requests each get their own reply, in whatever order those come', async () => {
      const [requester, responder] = [await open(), await listen(transport, queue)];
      const replies = Promise.all(numbers(5).map((text) => requester.request(envelope(queue, text), patient())));
      for (const request of (await responder.received(5)).toReversed()) await answer(request);
      expect((await replies).map((reply) => reply.body.toString())).toEqual(numbers(5).map((text) => `re: ${text}`));
    });

    test('requests that reuse a correlation id are not confused', async () => {
      const answers: Promise<void>[] = [];
      await listen(transport, queue, { onMessage: (request) => answers.push(answer(request)) });
      const ask = (text: string) => transport.request(envelope(queue, text, { 'correlation-id': 'same' }), patient());
      const replies = await Promise.all(['a', 'b', 'c'].map(ask));
      await Promise.all(answers);
      expect(replies.map((reply) => reply.body.toString())).toEqual(['re: a', 're: b', 're: c']);
    });

    test('an abandoned request rejects with the reason, and a reply to a departed requester counts as accepted', async () => {
      const [requester, responder] = [await open(), await listen(transport, queue)];
      const controller = new AbortController();
      const reply = requester.request(envelope(queue, 'anyone?'), controller.signal);
      const [request] = await responder.received(1);
      controller.abort(new Error('too slow'));
      await expect(reply).rejects.toThrow('too slow');
      await requester.close();
      for (let attempt = 0; attempt < 3; attempt++) await expect(answer(request)).resolves.toBeUndefined();
    });
  });

  describe('outages', () => {
    test('five outages each show in health and in one warning, and lose nothing', async () => {
      const proxy = await startProxy(url());
      const flaky = await open({}, proxy.url);
      const listener = await listen(flaky, queue, acknowledging);
      for (const text of numbers(5)) {
        proxy.down();
        await until(() => !flaky.health().connected && listener.subscription.state === 'reconnecting');
        await expect(flaky.publish([envelope(queue, 'x')])).rejects.toMatchObject({ code: 'MDB_BROKER_UNAVAILABLE' });
        await send(queue, text);
        proxy.restore();
        await until(() => listener.texts().includes(text) && listener.subscription.state === 'active');
        await listener.subscription.flush();
        expect(flaky.health().connected).toBe(true);
      }
      expect(listener.texts()).toEqual(numbers(5));
      expect(proxy.connections).toBe(2);
      expect(flaky.logged.filter((line) => line.startsWith('warn: Lost'))).toHaveLength(5);
    });

    test('heartbeats keep an idle connection, and find out a silent one', async () => {
      const proxy = await startProxy(url());
      const idle = await open({ heartbeatMs: 1000 }, proxy.url);
      const listener = await listen(idle, queue);
      const start = Date.now();
      await until(() => Date.now() > start + 4000);
      expect(listener.interruptions).toEqual([]);
      proxy.stall();
      expect(await until(() => idle.health().error)).toMatch(/no heartbeat/);
      proxy.restore();
      await send(queue, 'after');
      await until(() => listener.texts().includes('after'));
    });
  });
}
