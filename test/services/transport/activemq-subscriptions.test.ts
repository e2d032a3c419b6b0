import { foreignClient, record, sendAll, untilRelayed } from '../../support/messaging';
import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { requireBroker } from './broker';

beforeAll(() => requireBroker('ActiveMQ'));

test('the former queue of a virtual topic is emptied, and reported since it cannot be deleted', async () => {
  const destination = `/topic/VirtualTopic.${stage.name}`;
  const deploy = (name, paused) =>
    stage.deploy({ News: { destination, paused, subscription: { name }, module: record } });
  const old = await deploy('old', true);
  await sendAll(old, ['kept'], destination);
  await untilRelayed();
  await old.stop();

  const app = await deploy('new', false);
  expect(await stage.untilEffects(1)).toEqual(['kept']);
  const { remedy } = await until(() => app.health().stranded[0]);
  expect(remedy).toMatch(/mdb move News --abandon.*delete it/);
});

test("a message that is too large becomes a dead letter, and stays whole in the broker's own", async () => {
  const [client, body] = [await foreignClient(), 'x'.repeat(5000)];
  await client.subscribe('/queue/ActiveMQ.DLQ', { selector: `test = '${stage.name}'` });
  const app = await stage.deploy(
    { Orders: { module: record } },
    { broker: { url: stage.broker, maxMessageSize: 2000 } },
  );
  await client.send(stage.queue(), body, { test: stage.name });
  await stage.untilDead(app);
  expect(String((await until(() => client.messages[0])).body)).toBe(body);
});
