import { stage } from '../../support/stage';
import { until } from '../../support/until';

const SIZE = 256 * 2 ** 20;

// The embedded broker, and the check that a sender makes for it, stop at 64 MB.
jest.mock('../../../container/transport/embedded/limits', () => {
  const actual = jest.requireActual('../../../container/transport/embedded/limits');
  return { ...actual, LIMITS: { ...actual.LIMITS, bodyBytes: 2 ** 28, backlogBytes: 2 ** 30 } };
});

// As hex, such a body is longer than Node's longest string, and pg would throw where nothing can catch it.
test('a body of the largest maxMessageSize passes the outbox, a retry and the dead letters unchanged', async () => {
  const body = Buffer.alloc(SIZE, 'an order');
  const arrivedWhole = [];
  const module = (message) => {
    arrivedWhole.push(body.equals(message.bytes()));
    throw new Error('Too much to read');
  };
  const app = await stage.deploy(
    { B: { module, redelivery: { maxDeliveries: 2 } } },
    { broker: { url: stage.broker, maxMessageSize: '256MB', heartbeat: 0 } },
  );
  await app.send(stage.queue(), body, { id: 'a' });
  await until(() => app.deadLetters.count(), 150_000);
  expect([...arrivedWhole, body.equals((await app.deadLetters.show('a')).body)]).toEqual([true, true, true]);
});
