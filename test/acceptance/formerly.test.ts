import { names, record, sendAll } from '../support/messaging';
import { stage } from '../support/stage';
import { until } from '../support/until';

const bean = { onMessage: record };
const before = () => ({ Orders: { module: bean, destination: stage.queue('old') } });
const renamed = (keys = {}) => ({
  module: bean,
  destination: stage.queue('new'),
  formerly: stage.queue('old'),
  ...keys,
});

/** Sends the ids and then a new one, and awaits that one's effect. */
async function sendTo(app, destination, ids, last) {
  await sendAll(app, [...ids, last], destination);
  await until(async () => (await stage.effects()).includes(last));
}

test.each([['Orders'], ['Renamed']])(
  '%s knows the ids from before the rename, also without formerly later',
  async (name) => {
    const old = await stage.deploy(before());
    await sendTo(old, stage.queue('old'), [], 'a');
    await old.stop();
    const during = await stage.deploy({ [name]: renamed() });
    await sendTo(during, stage.queue('new'), ['a'], 'b');
    await sendTo(during, stage.queue('old'), ['a', 'b'], 'c');
    await during.stop();
    const after = await stage.deploy({ [name]: renamed({ formerly: [] }) });
    await sendTo(after, stage.queue('new'), ['a', 'b', 'c'], 'd');
    expect(await stage.effects()).toEqual(['a', 'b', 'c', 'd']);
  },
);

test('in a rolling deploy, a message that comes under both names at once runs once', async () => {
  const old = await stage.deploy({ Orders: { ...before().Orders, concurrency: 4 } });
  const app = await stage.deploy({ Orders: renamed({ concurrency: 4 }) });
  const ids = names('m', 20);
  await Promise.all([sendAll(old, ids, stage.queue('old')), sendAll(app, ids, stage.queue('new'))]);
  await sendTo(app, stage.queue('old'), [], 'x');
  await sendTo(app, stage.queue('new'), [], 'y');
  await Promise.all([stage.untilSettled(old, 22), stage.untilSettled(app, 22)]);
  expect((await stage.effects()).sort()).toEqual([...ids, 'x', 'y'].sort());
});

test('a bean that has listened on both names knows the ids of each under the other', async () => {
  const both = await stage.deploy({ Orders: { module: bean, destination: [stage.queue('old'), stage.queue('new')] } });
  await sendTo(both, stage.queue('old'), [], 'a');
  await sendTo(both, stage.queue('new'), [], 'b');
  await both.stop();
  const app = await stage.deploy({ Orders: renamed() });
  await sendTo(app, stage.queue('new'), ['a', 'b'], 'c');
  await sendTo(app, stage.queue('old'), ['a', 'b', 'c'], 'd');
  expect(await stage.effects()).toEqual(['a', 'b', 'c', 'd']);
});

test('a renamed topic is still read, and its other beans keep their own ids', async () => {
  const [was, now] = [stage.topic('old'), stage.topic('new')];
  const Audit = { destination: was, module: { onMessage: (message, ctx) => record(`audit ${message.id}`, ctx) } };
  const old = await stage.deploy({ Audit, Orders: { module: bean, destination: was } });
  await sendTo(old, was, [], 'a');
  await stage.untilSettled(old, 2);
  await old.stop();
  await sendAll(await stage.deploy({}), ['b'], was);
  const app = await stage.deploy({ Audit, Orders: { module: bean, destination: now, formerly: was } });
  await stage.untilEffects(4);
  await sendTo(app, now, ['a', 'b'], 'c');
  expect((await stage.effects()).sort()).toEqual(['a', 'audit a', 'audit b', 'b', 'c']);
});
