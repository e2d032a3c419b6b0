import { until } from '../../support/until';
import { acknowledging, connect, envelope, listen, numbers, rawClient, unique } from '../../unit/stomp/harness';
import { brokerUrl, requireBroker } from './broker';

beforeAll(() => requireBroker('ActiveMQ'));

const open = () => connect(brokerUrl());
const shared = () => ({ topic: { name: unique('shop.Audit.'), durable: true, shared: true } });
const overfill = (queue: string) => numbers(30).map(() => envelope(queue, 'x'.repeat(10_000)));

test('a second container stands by for a durable subscription', async () => {
  const [topic, request] = [unique('/topic/'), shared()];
  const listeners = [await listen(await open(), topic, request), await listen(await open(), topic, request)];
  expect(listeners.map(({ subscription }) => subscription.state)).toEqual(['active', 'standby']);
});

test('containers work side by side on a virtual topic, and each module gets every message', async () => {
  const [topic, request, transport] = [unique('/topic/VirtualTopic.'), { ...shared(), prefetch: 2 }, await open()];
  const replicas = [await listen(transport, topic, request), await listen(await open(), topic, request)];
  const otherModule = await listen(transport, topic, shared());
  await transport.publish(numbers(4).map((text) => envelope(topic, text)));
  await Promise.all([...replicas.map((replica) => replica.received(2)), otherModule.received(4)]);
  expect(replicas.flatMap((replica) => replica.texts()).sort()).toEqual(numbers(4));
});

test('a selector on a queue leaves the other messages there', async () => {
  const [queue, transport] = [unique('/queue/'), await open()];
  await transport.publish(['9', '10'].map((total) => envelope(queue, total, { total })));
  const large = await listen(transport, queue, { selector: 'total >= 10' });
  await large.received(1);
  const rest = await listen(transport, queue);
  await rest.received(1);
  expect([large.texts(), rest.texts()]).toEqual([['10'], ['9']]);
});

// Batches ask for no receipt per message, and rely on this.
test('the broker commits nothing of a transaction in which it could not store one message', async () => {
  const [queue, transport, client] = [unique('/queue/'), await open(), await rawClient(brokerUrl())];
  const transaction = { transaction: 't' };
  client.write('BEGIN', transaction);
  client.write('SEND', { ...transaction, destination: queue, persistent: 'true' }, 'first');
  client.write('SEND', { ...transaction, destination: '/remote-temp-queue/ID:gone-1:1:1' }, 'unstorable');
  client.write('COMMIT', { ...transaction, receipt: 'commit' });
  const answer = await until(() => client.frames.find(({ headers }) => headers['receipt-id'] === 'commit'));
  expect(answer.command).toBe('ERROR');
  await transport.publish([envelope(queue, 'marker')]);
  expect(String((await (await listen(transport, queue)).received(1))[0].body)).toBe('marker');
});

test('a queue under flow control holds up no other, and takes the rest once it is read', async () => {
  const [full, transport] = [unique('/queue/blocks-when-full.'), await open()];
  let accepted = 0;
  const filling = (async () => {
    for (const message of overfill(full)) await transport.publish([message]).then(() => accepted++);
  })();
  await until(() => accepted >= 9);
  for (const text of numbers(40)) await transport.publish([envelope(unique('/queue/'), text)]);
  expect(accepted).toBeLessThan(12);
  const listener = await listen(transport, full, acknowledging);
  await filling;
  expect(await listener.received(30)).toHaveLength(30);
});

test('a batch too large for the queue’s memory gets through when it is tried again', async () => {
  const small = unique('/queue/blocks-when-full.');
  const transport = await connect(brokerUrl(), { heartbeatMs: 1000, connectTimeoutMs: 1000 });
  const listener = await listen(transport, small, acknowledging);
  const send = () => transport.publish(overfill(small));
  await expect(send()).rejects.toMatchObject({ code: 'MDB_SEND_REFUSED' });
  await until(() =>
    send().then(
      () => true,
      () => false,
    ),
  );
  await listener.received(30);
});

test('the largest headers that pass the check are accepted', async () => {
  const [queue, transport] = [unique('/queue/'), await open()];
  const headers = { ...Object.fromEntries(numbers(987).map((n) => [`h${n}`, n])), long: 'x'.repeat(10_196) };
  expect(() => transport.checkSendable(envelope(queue, '', { ...headers, more: '' }))).toThrow(/at most/);
  expect(() => transport.checkSendable(envelope(queue, '', { long: `${headers.long}x` }))).toThrow(/limit/);
  await transport.publish([envelope(queue, 'a', headers), envelope(queue, 'b', headers)]);
  expect((await (await listen(transport, queue)).received(2))[1].headers).toMatchObject(headers);
});
