import { RecentDeliveries, RECENT_LIMITS } from '../../../container/tools/console/recent-deliveries';
import { ReceivedMessage } from '../../../beans/message';
import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { startConsole } from './support';

function untilHistory(admin, count) {
  return until(async () => {
    const history = await admin.history();
    return history.length >= count && history;
  });
}

const fail = () => Promise.reject(new Error('Gateway down'));

test('a failing message shows each attempt, the guards that decided, and why it died', async () => {
  const admin = await startConsole();
  const app = await admin.deploy({ module: fail });
  await app.send(stage.queue(), 'kettle', { id: 'order-1' });
  const [first, last] = await untilHistory(admin, 2);
  expect(first).toMatchObject({ outcome: 'rolled-back', why: expect.stringMatching(/^Attempt 1 failed/) });
  expect(last).toMatchObject({
    outcome: 'dead-lettered',
    messageId: 'order-1',
    deliveryCount: 2,
    body: 'kettle',
    reason: 'Gateway down',
    error: expect.stringContaining('recent-deliveries.test.ts'),
    why: expect.stringMatching(/last attempt/),
  });
  expect(last.steps.map(({ state, via }) => via + state).slice(-5)).toEqual([
    'invoking',
    '[failed]rollingBack',
    'DEAD_LETTERdeadLettering',
    'acknowledging',
    'done',
  ]);
});

test('bytes show as hex, and a large body by its start', async () => {
  const admin = await startConsole();
  const app = await admin.deploy({ module() {}, concurrency: 1 });
  await app.send(stage.queue(), Buffer.from([0xff, 0]));
  await app.send(stage.queue(), 'x'.repeat(100_000));
  expect(await untilHistory(admin, 2)).toMatchObject([
    { body: 'ff00', encoding: 'hex' },
    { body: `${'x'.repeat(4096)}…`, size: 100_000 },
  ]);
});

describe('the recent deliveries', () => {
  function record(history, count, { headers = {}, reason = undefined } = {}) {
    const observer = history.observer('shop');
    const past = { id: 'a', redelivered: false, deliveryCount: 1, deferCount: 0, firstReceivedAt: 0 };
    const messages = [new ReceivedMessage({ destination: '/queue/a', headers, body: Buffer.from('a') }, past)];
    for (let index = 0; index < count; index++) {
      const delivery = {
        bean: 'Orders',
        messages,
        states: ['received'],
        startedAt: 0,
        outcome: 'committed',
        ending: 'returned',
        reason,
      };
      observer.entered(delivery, 'received');
      observer.finished(delivery);
    }
  }

  test('keeps the latest deliveries, and a failure through a flood of successes', () => {
    const history = new RecentDeliveries();
    record(history, 1, { reason: 'It failed' });
    record(history, 1000);
    const latest = Array.from({ length: RECENT_LIMITS.count }, (_, index) => 1001 - index);
    expect(history.list().map(({ number }) => number)).toEqual([...latest, 1]);
  });

  test('keeps fewer when they are large', () => {
    const history = new RecentDeliveries();
    const headers = Object.fromEntries(Array.from({ length: 99 }, (_, index) => [index, '€'.repeat(1000)]));
    record(history, RECENT_LIMITS.count, { headers });
    const sizes = history.list().map(({ number }) => Buffer.byteLength(JSON.stringify(history.find(number))));
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThanOrEqual(RECENT_LIMITS.bytes);
    expect(sizes.length).toBeLessThan(RECENT_LIMITS.count);
  });
});
