import { Intake } from '../../../container/engine/consumer/intake';

function counted() {
  const live = new Set();
  const subscribe = async (request) => (live.add(request), { close: async () => live.delete(request) });
  const bean = { id: 'Orders', destinations: ['/queue/a', '/queue/b'], concurrency: 1, subscription: {} };
  return { live, intake: new Intake({ subscribe }, bean, 'shop', 'me', { onInterrupted() {} }) };
}

test('an intake that is opened twice subscribes once', async () => {
  const { live, intake } = counted();
  await Promise.all([intake.open(), intake.open()]);
  expect(live.size).toBe(2);
  await intake.close();
  expect(live.size).toBe(0);
});

test('an intake that is closed while it opens keeps no subscription, and can open again', async () => {
  const { live, intake } = counted();
  await Promise.all([intake.open(), intake.close()]);
  expect(live.size).toBe(0);
  await intake.open();
  expect(live.size).toBe(2);
});
