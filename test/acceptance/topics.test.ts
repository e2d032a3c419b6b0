import { inboxCount, names, onRabbitMq, record, sendAll, untilRelayed } from '../support/messaging';
import { effect, stage } from '../support/stage';
import { until } from '../support/until';

const subscriber = (name, settings = {}) => ({
  destination: stage.topic(),
  module: (message, ctx) => effect(ctx, `${name} ${message.text()}`),
  ...settings,
});

const sortedEffects = async (count) => (await stage.untilEffects(count)).sort();

test('each bean gets its own copy', async () => {
  const app = await stage.deploy({ Mail: subscriber('mail'), Audit: subscriber('audit') });
  await app.send(stage.topic(), 'a');
  expect(await sortedEffects(2)).toEqual(['audit a', 'mail a']);
});

test('M10: a subscriber gets what was published while it was away, unless it is not durable', async () => {
  const beans = {
    Kept: subscriber('kept'),
    Live: subscriber('live', { subscription: { durable: false } }),
  };
  await (await stage.deploy(beans)).stop();
  const publisher = await stage.deploy({});
  await sendAll(publisher, ['a', 'b', 'c'], stage.topic());
  await untilRelayed();

  await stage.deploy(beans);
  await sendAll(publisher, ['d'], stage.topic());
  expect(await sortedEffects(5)).toEqual(['kept a', 'kept b', 'kept c', 'kept d', 'live d']);
});

test.each([
  ['a durable subscription', { subscription: { name: 'shared', durable: true } }],
  ['a subscription that is not durable', { subscription: { durable: false } }],
  ['a BMT bean', { transactionType: 'Bean' }],
])('M11: replicas of %s handle each message once between them', async (_, settings) => {
  const deploy = () => stage.deploy({ News: { destination: stage.topic(), module: record, ...settings } });
  const apps = [await deploy(), await deploy()];
  await sendAll(apps[0], names('m', 12), stage.topic());
  for (const app of apps) await stage.untilSettled(app, 12);
  expect(await sortedEffects(12)).toEqual(names('m', 12).sort());
});

test('a durable subscription goes on when the replica that opened it stops', async () => {
  const deploy = (name) =>
    stage.deploy({ News: subscriber(name, { subscription: { name: 'shared', durable: true } }) });
  const [first, second] = [await deploy('first'), await deploy('second')];
  await first.stop();
  await second.send(stage.topic(), 'a');
  expect(await stage.untilEffects(1)).toEqual(['second a']);
});

test('with scope: instance each container handles every message, and its own retries', async () => {
  const deploy = (name) =>
    stage.deploy({
      Cache: subscriber(name, {
        subscription: { scope: 'instance' },
        module: (message, ctx) =>
          message.redelivered ? effect(ctx, `${name} ${message.text()}`) : ctx.setRollbackOnly(),
      }),
    });
  const [app] = [await deploy('one'), await deploy('two')];
  await sendAll(app, ['a', 'b'], stage.topic());
  expect(await sortedEffects(4)).toEqual(['one a', 'one b', 'two a', 'two b']);
});

describe('C4: a selector', () => {
  const selector = "region = 'EU' AND amount > 100";
  async function sendThree(app, destination) {
    await app.send(destination, 'far', { headers: { region: 'US', amount: 500 } });
    await app.send(destination, 'small', { headers: { region: 'EU', amount: 99 } });
    await app.send(destination, 'match', { headers: { region: 'EU', amount: 1000 } });
  }

  test('on a topic keeps other messages out of the subscription', async () => {
    const app = await stage.deploy({ Large: subscriber('large', { selector }) });
    await sendThree(app, stage.topic());
    expect([await stage.untilEffects(1), await inboxCount('done')]).toEqual([['large match'], 1]);
  });

  test('on a queue leaves other messages for others, or is refused where the broker would ignore it', async () => {
    const deploying = () => stage.deploy({ Large: { selector, module: record } });
    if (await onRabbitMq()) {
      return expect(deploying()).rejects.toMatchObject({
        code: 'MDB_UNSUPPORTED',
        message: expect.stringMatching(/Large.*selector/),
      });
    }
    await sendThree(await deploying(), stage.queue());
    expect(await stage.untilEffects(1)).toEqual(['match']);
    const rest = await stage.watch(stage.queue());
    await until(() => rest.length === 2);
    expect(rest.map((message) => message.text())).toEqual(['far', 'small']);
  });
});
