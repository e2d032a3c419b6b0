import { prepare } from '../../container/app/blueprint';
import { Container } from '../../container/app/container';
import { applicationOf } from '../../container/app/facade';
import { embedded } from '../../container/transport/stomp/profiles/embedded';
import { systemClock } from '../../container/util/clock';
import {
  foreignClient,
  names,
  numbers,
  onRabbitMq,
  record,
  sendAll,
  untilInbox,
  untilRelayed,
} from '../support/messaging';
import { moduleOf } from '../support/resilience/processes';
import { effect, latch, onEmbeddedBroker, stage } from '../support/stage';
import { TcpProxy } from '../support/tcp-proxy';
import { until } from '../support/until';
import { tamper } from '../support/tampering';

/** Its upkeep runs only when the test says so. */
async function start(beans, module = {}) {
  const clock = { ...systemClock, upkeep: (ms, act) => (ms === 1000 ? () => {} : systemClock.upkeep(ms, act)) };
  const container = await Container.start(await prepare(moduleOf(beans, module), {}), { clock, logger: stage.logger });
  stage.defer(() => container.stop());
  return { container, app: applicationOf(() => container) };
}

describe('in arrival order, a container that takes over from a stalled one waits', () => {
  const labels = names('a', 12);

  /** The first container's messages stay on their way to it, and its peer takes it for dead. */
  async function stallAndTakeOver() {
    const module = (message, ctx) => effect(ctx, message.json().label);
    const beans = { Accounts: { destination: stage.queue(), ordering: { key: 'body.key' }, prefetch: 4, module } };
    const proxy = await TcpProxy.start(stage.broker);
    stage.defer(() => proxy.close());
    const stalled = await start(beans, { broker: proxy.url });
    proxy.stall();
    const { container, app } = await start(beans);
    await sendAll(
      app,
      labels.map((label) => ({ key: 'a', label })),
    );
    await untilRelayed();
    for (let beats = 0; beats < 10; beats++) await round(container);
    expect([await stage.effects(), app.health().beans.Accounts.state]).toEqual([[], 'standby']);
    expect(stage.logged(/Another connection holds the subscription/)).toHaveLength(1);
    return { proxy, stalled: stalled.container, container };
  }

  async function round({ upkeep, consumers }) {
    await upkeep.runNow();
    for (const consumer of consumers) await consumer.adjustIntake();
  }

  test('until the broker has dropped that connection', async () => {
    // Artemis has no such lock.
    if (/Artemis/i.test((await foreignClient()).frames[0].headers.server)) return;
    (await stallAndTakeOver()).proxy.down();
    expect(await stage.untilEffects(12)).toEqual(labels);
  });

  (onEmbeddedBroker ? test : test.skip)(
    'on a broker with no lock, until the other is back and has let go',
    async () => {
      const { lock } = embedded;
      stage.defer(() => (embedded.lock = lock));
      embedded.lock = undefined;
      const { proxy, stalled, container } = await stallAndTakeOver();
      proxy.restore();
      for (let beats = 0; beats < 3; beats++) for (const each of [stalled, container]) await round(each);
      expect(await stage.untilEffects(12)).toEqual(labels);
    },
  );
});

test('a host whose clock jumps ahead skips no gap, and neither hurries nor expires a send', async () => {
  const ordering = { key: 'body.key', sequence: 'body.n', gapTimeout: '1m', gapPolicy: 'skip' };
  const beans = {
    Steps: { ordering, module: (message, ctx) => effect(ctx, `step ${message.json().n}`) },
    Other: { destination: stage.queue('other'), module: record },
  };
  const app = await stage.deploy(beans);
  await sendAll(app, [{ key: 'a', n: 2 }]);
  await untilInbox('waiting', 1);
  await app.send(stage.queue('other'), 'early', { delay: '1m' });
  await app.send(stage.queue('other'), 'in time', { delay: '1s', ttl: '1m' });
  await app.stop();

  const { now } = Date;
  const skewed = jest.spyOn(Date, 'now').mockImplementation(() => now() + 3_600_000);
  stage.defer(() => skewed.mockRestore());
  const fast = await stage.deploy(beans);
  skewed.mockImplementation(() => now() + 7_200_000);
  expect(Math.abs((await fast.transaction((ctx) => ctx.now())).getTime() - now())).toBeLessThan(30_000);
  expect(await stage.untilEffects(1)).toEqual(['in time']);
  await sendAll(fast, [{ key: 'a', n: 1 }]);
  expect(await stage.untilEffects(3)).toEqual(['in time', 'step 1', 'step 2']);
});

describe('with scope: instance, the waiting copy of a container that has stopped', () => {
  const deploy = (name) =>
    stage.deploy({
      Cache: {
        destination: stage.topic(),
        subscription: { scope: 'instance' },
        redelivery: { delay: 100, maxDeliveries: 1000 },
        module: (_, ctx) => (name === 'failing' ? ctx.setRollbackOnly() : effect(ctx, name)),
      },
    });

  async function leaveCopy(app) {
    await sendAll(app, ['a'], stage.topic());
    await untilInbox('waiting', 1);
    await app.stop();
  }

  test('does not run in a peer that has had its own', async () => {
    await deploy('peer');
    await leaveCopy(await deploy('failing'));
    await untilInbox('waiting', 0);
    expect(await stage.untilEffects(1)).toEqual(['peer']);
  });

  test('runs in its replacement', async () => {
    await leaveCopy(await deploy('failing'));
    await deploy('replacement');
    expect(await stage.untilEffects(1)).toEqual(['replacement']);
  });
});

describe('beans on one queue', () => {
  const workers = (count, settings = {}) =>
    Object.fromEntries(names('Worker', count).map((name) => [name, { module: record, ...settings }]));

  test.each([
    ['in transactions', {}],
    ['in batches', { batch: { size: 3 } }],
    ['under BMT', { transactionType: 'Bean' }],
  ])('commit a repeated message once between them, %s', async (_, settings) => {
    const app = await stage.deploy(workers(3, settings));
    await sendAll(app, [...names('m', 4).flatMap((id) => [id, id, id]), ...names('last', 3)]);
    await stage.untilSettled(app, 7);
    expect((await stage.effects()).sort()).toEqual([...names('last', 3), ...names('m', 4)]);
  });

  test('know the ids that one of them finished before the others came', async () => {
    const old = await stage.deploy({ Worker2: { module: record } });
    await sendAll(old, ['a']);
    await stage.untilSettled(old);
    await old.stop();
    const app = await stage.deploy(workers(3, { concurrency: 1 }));
    await sendAll(app, ['a', 'a', 'a', ...names('last', 3)]);
    await stage.untilSettled(app, 4);
    expect((await stage.effects()).sort()).toEqual(['a', ...names('last', 3)]);
  });

  test('keep their ids apart where their selectors divide the messages', async () => {
    if (await onRabbitMq()) return;
    const bean = (step) => ({ selector: `step = '${step}'`, idempotencyKey: 'headers.order', module: record });
    const app = await stage.deploy({ Paid: bean('paid'), Shipped: bean('shipped') });
    for (const step of ['paid', 'shipped']) await app.send(stage.queue(), step, { headers: { step, order: 7 } });
    expect((await stage.untilEffects(2)).sort()).toEqual(['paid', 'shipped']);
  });
});

test('an idle round of upkeep makes as many queries with 30 beans as with one, and at most 10', async () => {
  const queries = async (count) => {
    const beans = numbers(count).map((n) => [
      `Bean${n}`,
      { destination: stage.queue(`q${n}`), module: record, ordering: { key: 'body.key' } },
    ]);
    const module = { name: `${stage.name}-${count}` };
    await start(Object.fromEntries(beans), module);
    // The second stands by for every bean.
    const { container } = await start(Object.fromEntries(beans), module);
    await container.upkeep.runNow();
    await container.relay.flush();
    const connect = jest.spyOn(container.runtime.datasource.database, 'connect');
    await container.upkeep.runNow();
    await container.relay.flush();
    return connect.mock.calls.length;
  };
  const one = await queries(1);
  expect([one > 0 && one <= 10, await queries(30)]).toEqual([true, one]);
});

test('health counts the messages that wait for their key', async () => {
  const finish = latch();
  const app = await stage.deploy({ Accounts: { ordering: { key: 'body.key' }, module: () => finish } });
  await sendAll(
    app,
    numbers(5).map(() => ({ key: 'a' })),
  );
  await until(() => app.health().beans.Accounts.buffered === 4).finally(finish.open);
  expect(app.health().beans.Accounts.inFlight).toBe(1);
});

test('a replayed batch is bounded by bytes', async () => {
  const sizes = [];
  const onMessages = (messages, ctx) =>
    messages[0].bytes().length > 1 ? void sizes.push(messages.length) : ctx.deadLetter('no');
  const app = await stage.deploy({ Scans: { batch: { size: 100 }, module: { onMessages } } });
  await sendAll(app, [...'abcdefg']);
  await stage.untilDead(app, 7);
  await tamper.replaceBodies([...'abcdefg'], Buffer.alloc(6 << 20));
  await app.deadLetters.replay({});
  await untilInbox('done', 7);
  expect(sizes).toEqual([6, 1]);
});
