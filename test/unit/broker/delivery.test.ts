import { until } from '../../support/until';
import { bodies, broker, Client, subscriber } from './client';

const Q = '/queue/q';
const T = '/topic/t';
let running, producer, now;

beforeEach(async () => {
  now = 1000;
  running = await broker({ now: () => now });
  producer = await Client.connect(running);
});

const stats = (name = Q) => running.stats().queues[name];
const flags = (messages) => messages.map(({ text, headers }) => text + (headers.redelivered ? '!' : ''));

describe.each(['/queue/', '/topic/'])('a wildcard in %s', (kind) => {
  const names = ['shop', 'shop.a', 'shop.a.paid', 'shops.a', 'till.paid'];

  test.each([
    ['shop.*', ['shop.a']],
    ['*.*', ['shop.a', 'shops.a', 'till.paid']],
    ['shop.>', ['shop', 'shop.a', 'shop.a.paid']],
    ['shop.#', ['shop', 'shop.a', 'shop.a.paid']],
    ['#.paid', ['shop.a.paid', 'till.paid']],
  ])('%s stands for %j', async (pattern, matching) => {
    const client = await subscriber(running, kind + pattern);
    for (const name of names) for (const to of ['/queue/', '/topic/']) await producer.send(to + name, name);
    await client.request('BEGIN', { transaction: 'all delivered' });
    expect(client.all('MESSAGE').map(({ headers }) => headers.destination)).toEqual(
      matching.map((name) => kind + name),
    );
  });

  test('of over 100 parts is refused', () =>
    expect(subscriber(running, kind + '#.'.repeat(100) + 'a')).rejects.toThrow(/over 100 parts/));
});

test('a wildcard takes what its queues hold already, and gives each its own messages back', async () => {
  for (const name of ['a', 'b']) await producer.send(`/queue/stock.${name}`, name);
  const client = await subscriber(running, '/queue/stock.*');
  await client.ack((await client.messages(2))[0]);
  await client.request('UNSUBSCRIBE', { id: 's' });
  expect([stats('/queue/stock.a').ready, stats('/queue/stock.b').ready]).toEqual([0, 1]);
});

describe('a queue', () => {
  test('M1, M2: passes on the headers of the message, but not those of the SEND', async () => {
    const custom = { 'correlation-id': 'c', 'a:b': 'x:\\\r\nü ', hasOwnProperty: '1', ['__proto__']: '2' };
    const forged = { 'message-id': 'mine', redelivered: 'true', subscription: 'other', ack: '99' };
    await producer.request('BEGIN', { transaction: 't' });
    await producer.send(Q, 'a', { ...custom, ...forged, transaction: 't' });
    await producer.request('COMMIT', { transaction: 't' });
    const [{ headers }] = await (await subscriber(running, Q)).messages(1);
    const own = { 'message-id': expect.stringMatching(/^ID:/), subscription: 's', ack: '1', timestamp: '1000' };
    expect({ ...headers }).toEqual({ ...custom, ...own, destination: Q, persistent: 'true' });
  });

  test('gives its consumers turns', async () => {
    const [first, second] = [await subscriber(running, Q), await subscriber(running, Q)];
    for (const text of 'abcd') await producer.send(Q, text);
    expect([bodies(await first.messages(2)).join(''), bodies(await second.messages(2)).join('')].sort()).toEqual([
      'ac',
      'bd',
    ]);
  });

  test.each([
    [{ 'prefetch-count': '2' }, 2],
    [{ 'activemq.prefetchSize': '3' }, 3],
    [{}, 1000],
  ])('with %j holds back all but %i messages until one is acknowledged', async (headers, window) => {
    await producer.sendAll(Q, 'x'.repeat(window + 5));
    const consumer = await subscriber(running, Q, headers);
    const [first] = await consumer.messages(window);
    expect(stats()).toEqual({ ready: 5, unacknowledged: window, consumers: 1 });
    await consumer.ack(first);
    await consumer.messages(window + 1);
    expect(running.stats()).toMatchObject({ dispatched: window + 1, idle: true, queues: { [Q]: { ready: 4 } } });
  });

  test.each([
    ['auto', 0],
    ['client', 1],
    ['client-individual', 2],
  ])('under ack:%s, acknowledging the second of three leaves %i', async (ack, unacknowledged) => {
    await producer.sendAll(Q, 'abc');
    const consumer = await subscriber(running, Q, { ack });
    const [, second] = await consumer.messages(3);
    if (ack !== 'auto') await consumer.ack(second);
    expect(stats()).toMatchObject({ ready: 0, unacknowledged });
  });

  test.each([
    ['a lost connection', (client) => client.socket.resetAndDestroy()],
    ['DISCONNECT', (client) => client.request('DISCONNECT')],
    ['UNSUBSCRIBE', (client) => client.request('UNSUBSCRIBE', { id: 's' })],
  ])('M3: after %s, takes unacknowledged messages back at the head, in order and flagged', async (_, leave) => {
    await producer.sendAll(Q, 'abcdef');
    const first = await subscriber(running, Q, { 'prefetch-count': '3' });
    const before = await first.messages(3);
    await first.ack(before[1]);
    await first.messages(4);
    await leave(first);
    await until(() => stats().consumers === 0);
    const after = await (await subscriber(running, Q)).messages(5);
    expect(flags(after)).toEqual(['a!', 'c!', 'd!', 'e', 'f']);
    expect(after[0].headers['message-id']).toBe(before[0].headers['message-id']);
  });

  test('redelivers after NACK, unless told not to requeue', async () => {
    await producer.send(Q, 'a');
    const consumer = await subscriber(running, Q);
    await consumer.request('NACK', { id: (await consumer.messages(1))[0].headers.ack });
    const messages = await consumer.messages(2);
    await consumer.request('NACK', { id: messages[1].headers.ack, requeue: 'false' });
    expect(flags(messages)).toEqual(['a', 'a!']);
    expect(stats()).toMatchObject({ ready: 0, unacknowledged: 0 });
  });

  test('ignores an ACK that comes after UNSUBSCRIBE', async () => {
    await producer.send(Q, 'a');
    const consumer = await subscriber(running, Q);
    const [message] = await consumer.messages(1);
    await consumer.request('UNSUBSCRIBE', { id: 's' });
    await consumer.ack(message);
    expect(stats().ready).toBe(1);
  });

  test('M5: delivers by priority, then by arrival', async () => {
    for (const [text, priority] of ['a0', 'b4', 'c9', 'd4', 'e9']) await producer.send(Q, text, { priority });
    await producer.send(Q, 'f');
    expect(bodies(await (await subscriber(running, Q)).messages(6)).join('')).toBe('cebdfa');
  });

  test('M4: drops what has expired by the injected clock, with or without a consumer', async () => {
    for (const [text, expires] of Object.entries({ a: '2000', b: '0', c: '3000', d: '3001' })) {
      await producer.send(Q, text, { expires });
    }
    now = 2000;
    expect(stats().ready).toBe(3);
    now = 3000;
    expect(bodies(await (await subscriber(running, Q)).messages(2))).toEqual(['b', 'd']);
  });

  test('C4: leaves what a selector does not match to others, and gives no message to two', async () => {
    await producer.send(Q, 'early', { qty: '1' });
    const big = await subscriber(running, Q, { selector: 'qty > 10' });
    const huge = await subscriber(running, Q, { selector: 'qty > 100' });
    for (const qty of ['5', '50', '500']) await producer.send(Q, qty, { qty });
    await until(() => big.all('MESSAGE').length + huge.all('MESSAGE').length === 2);
    expect(running.stats()).toMatchObject({ idle: true, dispatched: 2, queues: { [Q]: { ready: 2 } } });
    expect(bodies(await (await subscriber(running, Q)).messages(2))).toEqual(['early', '5']);
    expect(bodies([...big.all('MESSAGE'), ...huge.all('MESSAGE')]).sort()).toEqual(['50', '500']);
  });
});

describe('a transaction', () => {
  test.each([
    ['COMMIT', { in: 0, out: 1 }],
    ['ABORT', { in: 1, out: 0 }],
  ])('M9: takes effect only as %s decides', async (command, expected) => {
    await producer.send(Q, 'in');
    const worker = await subscriber(running, Q);
    const state = () => ({ in: stats().unacknowledged, out: stats('/queue/out')?.ready ?? 0 });
    await worker.request('BEGIN', { transaction: 't' });
    await worker.ack((await worker.messages(1))[0], { transaction: 't' });
    await worker.send('/queue/out', 'out', { transaction: 't' });
    expect(state()).toEqual({ in: 1, out: 0 });
    await worker.request(command, { transaction: 't' });
    expect(state()).toEqual(expected);
  });
});

describe('a topic', () => {
  const shared = { 'subscription-name': 'n' };
  const durable = { ...shared, durable: 'true' };

  test('C4: copies a message, under one id, to each subscription whose selector matches', async () => {
    const [all, gold] = [await subscriber(running, T), await subscriber(running, T, { selector: "tier = 'gold'" })];
    for (const tier of ['tin', 'gold']) await producer.send(T, tier, { tier });
    const [[, copy], [other]] = [await all.messages(2), await gold.messages(1)];
    expect(other.text).toBe('gold');
    expect(other.headers).toMatchObject({ destination: T, 'message-id': copy.headers['message-id'] });
  });

  test.each([
    ['plain', {}, ['back']],
    ['shared', shared, ['back']],
    ['durable', durable, ['away', 'back']],
  ])('M10: a %s subscription keeps messages for an absent subscriber only if durable', async (_, headers, expected) => {
    await (await subscriber(running, T, headers)).request('DISCONNECT');
    await producer.send(T, 'away');
    const returned = await subscriber(running, T, headers);
    await producer.send(T, 'back');
    expect(bodies(await returned.messages(expected.length))).toEqual(expected);
  });

  test('M11: those who give one name divide the messages, and take over from one who leaves', async () => {
    const [first, second] = [await subscriber(running, T, shared), await subscriber(running, T, shared)];
    await producer.sendAll(T, 'abcd');
    expect(bodies([...(await first.messages(2)), ...(await second.messages(2))]).sort()).toEqual([...'abcd']);
    first.socket.destroy();
    expect(bodies(await second.messages(4)).sort()).toEqual([...'abcd']);
  });

  test('M11: a subscription in use cannot be joined with another topic or selector', async () => {
    await subscriber(running, T, durable);
    await expect(subscriber(running, '/topic/other', durable)).rejects.toThrow('in use with another topic');
    await expect(subscriber(running, T, { ...durable, selector: 'a = 1' })).rejects.toThrow('in use');
  });

  test('M12: an idle durable subscription is replaced when reopened with another selector', async () => {
    await (await subscriber(running, T, durable)).request('DISCONNECT');
    await producer.send(T, 'old', { a: '1' });
    const changed = await subscriber(running, T, { ...durable, selector: 'a = 1' });
    await producer.send(T, 'new', { a: '1' });
    expect(bodies(await changed.messages(1))).toEqual(['new']);
  });

  test('UNSUBSCRIBE deletes a durable subscription only if it names it, and nobody else uses it', async () => {
    const [first, second] = [await subscriber(running, T, durable), await subscriber(running, T, durable)];
    await expect(first.request('UNSUBSCRIBE', { id: 's', ...durable })).rejects.toThrow('while it has consumers');
    await second.request('UNSUBSCRIBE', { id: 's' });
    expect(stats('/durable-subscription/n')).toMatchObject({ consumers: 0 });
    await second.request('UNSUBSCRIBE', { id: 's', ...durable });
    expect(running.stats().queues).toEqual({});
  });
});

test('a temporary queue lasts as long as its connection, and a late reply is receipted and dropped', async () => {
  const requester = await subscriber(running, '/temp-queue/r');
  await producer.send('/temp-queue/r', 'reply');
  expect(bodies(await requester.messages(1))).toEqual(['reply']);
  await expect(subscriber(running, '/temp-queue/r')).rejects.toThrow('belongs to another connection');
  await requester.request('DISCONNECT');
  await producer.send('/temp-queue/r', 'late');
  expect(running.stats().queues).toEqual({});
});
