import { names, record, sendAll } from '../../support/messaging';
import { rabbitmqNodes } from '../../support/rabbitmq-nodes';
import { effect, stage } from '../../support/stage';
import { until } from '../../support/until';
import { acknowledging, connect, envelope, listen, numbers, unique } from '../../unit/stomp/harness';

const cluster = rabbitmqNodes(3);
const [first, second] = cluster.nodes;
const urls = cluster.nodes.map(({ url }) => url);

beforeAll(async () => {
  await cluster.start();
  await first.ctl('await_online_nodes', '3');
});
afterEach(() => first.start());
afterAll(() => cluster.remove());

test('by default, queues, topics and arrival order all go on without the node that they were made on', async () => {
  const ordering = { key: 'headers.persistent' };
  const noting = (name) => (message, ctx) => effect(ctx, `${name} ${message.text()}`);
  const app = await stage.deploy(
    {
      Ordered: { ordering, module: record },
      Durable: { destination: stage.topic(), module: noting('durable') },
    },
    { broker: urls },
  );
  const sender = await stage.deploy({}, { name: `${stage.name}-sender`, broker: urls.toReversed() });
  await sendAll(sender, ['before']);
  await stage.untilEffects(1);

  await first.kill();
  const later = names('m', 20);
  await sendAll(sender, later);
  await sendAll(sender, later, stage.topic());
  await until(async () => (await stage.effects()).length === 41, 60_000);

  const effects = await stage.effects();
  expect(effects.filter((id) => !id.startsWith('durable'))).toEqual(['before', ...later]);
  expect(app.health().beans.Ordered.state).toBe('running');
});

// Any other quorum queue gives 10 to 19 to the dead consumer when its node is back, and then delivers those first.
test('a queue with a single active consumer stays in order when a lost node comes back', async () => {
  const [queue, transport] = [unique('/queue/'), await connect(urls, { queueType: 'existing' })];
  await cluster.declareSingleActive(queue);
  await transport.publish(numbers(30).map((text) => envelope(queue, text)));
  const request = { prefetch: 10, exclusive: { name: unique('lock'), holderStalledWithin: () => false } };
  const holder = await listen(transport, queue, request);
  await holder.received(10);

  await first.kill();
  await until(() => holder.messages.length === 20, 60_000);
  await first.start();
  await holder.subscription.close();

  const successor = await listen(transport, queue, { ...request, ...acknowledging });
  await until(() => successor.messages.length === 30, 60_000);
  expect(holder.texts()).toEqual([...numbers(10), ...numbers(10)]);
  expect(successor.texts()).toEqual(numbers(30));
});

test('a classic queue refuses sends while its node is down, and has them all afterwards', async () => {
  const [queue, classic] = [unique('/queue/'), { queueType: 'classic' } as const];
  const senders = [await connect(second.url, classic), await connect(second.url, { queueType: 'existing' })];
  await (await connect(first.url, classic)).publish([envelope(queue, 'made')]);
  const send = (text) => senders.map((sender) => sender.publish([envelope(queue, text)]));
  await Promise.all(send('before'));

  await first.kill();
  for (const round of ['at once', 'later']) {
    const outcomes = await Promise.allSettled(send(round));
    expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  }

  await first.start();
  await Promise.all(send('after'));
  const listener = await listen(senders[0], queue);
  await listener.received(5);
  expect(listener.texts()).toEqual(['made', 'before', 'before', 'after', 'after']);
});

test('a subscription that is not durable goes on through another node', async () => {
  const [topic, transport] = [unique('/topic/'), await connect(urls, { connectTimeoutMs: 2000 })];
  const listener = await listen(transport, topic, { topic: { name: 'live', durable: false, shared: true } });
  await first.kill();
  await until(() => listener.interruptions.length > 0 && listener.subscription.state === 'active', 60_000);
  // RabbitMQ 4.2 delivers it, but refuses the sender for the sake of the queue that is still on the lost node.
  await transport.publish([envelope(topic, 'after')]).catch(() => {});
  await listener.received(1);
  expect(listener.texts()).toEqual(['after']);
});
