import { readFileSync } from 'node:fs';
import { names, onRabbitMq, record, sendAll, untilRelayed } from '../support/messaging';
import { effect, onMysql, onPostgres, stage } from '../support/stage';
import { until } from '../support/until';
import { connect, envelope, listen } from '../unit/stomp/harness';

const deploy = (settings = {}) => stage.deploy({ News: { destination: stage.topic(), module: record, ...settings } });
const deploySender = () => stage.deploy({}, { name: `${stage.name}-sender` });
const brokerName = (name) => ({
  name: `${stage.name}.${name}.${stage.topic().slice('/topic/'.length)}`,
  durable: true,
  shared: true,
});
const javas = () => ({ clientId: stage.name, name: 'news', durable: true });
const untilDeleted = () => until(() => stage.logged(/Emptied and deleted/).length > 0);
const publish = (app, type, ids) =>
  app.transaction(async (ctx) => {
    for (const id of ids) await ctx.send(stage.topic(), id, { id, headers: { type } });
  });

test.each([
  ['selector', { selector: "type = 'Placed'" }, () => ({ selector: "type IN ('Placed', 'Paid')" })],
  ['topic', {}, () => ({ destination: stage.topic('other') })],
  ['durability', {}, () => ({ subscription: { durable: false } })],
])('a change of %s keeps the backlog', async (_, before, after) => {
  await (await deploy(before)).stop();
  await publish(await deploySender(), 'Placed', names('m', 40));
  await untilRelayed();
  const app = await deploy(after());
  expect((await stage.untilEffects(40)).sort()).toEqual(names('m', 40).sort());
  expect(app.health()).toMatchObject({ status: 'up', stranded: [] });
});

test('a renamed subscription keeps its order under a running producer, and the old one is deleted', async () => {
  const ordering = { key: 'headers.type' };
  await (await deploy({ ordering, subscription: { name: 'old' } })).stop();
  const [sender, sent] = [await deploySender(), names('early', 30)];
  await publish(sender, 'Placed', sent);
  await untilRelayed();

  const deploying = deploy({ ordering, subscription: { name: 'new' } });
  await until(async () => {
    sent.push(`late${sent.length}`);
    await publish(sender, 'Placed', sent.slice(-1));
    await until(async () => (await stage.effects()).includes(sent.at(-1)));
    return stage.logged(/Emptied and deleted/).length > 0;
  });
  await deploying;
  await publish(sender, 'Placed', ['last']);
  expect(await stage.untilEffects(sent.length + 1)).toEqual([...sent, 'last']);

  const old = await listen(await connect(stage.broker), stage.topic(), { topic: brokerName('old') });
  await publish(sender, 'Placed', ['marker']);
  expect(String((await old.received(1))[0].body)).toBe('marker');
});

test('in a rolling deploy that widens a selector, each event is handled once, and new ones by the new code', async () => {
  const noting = (version) => (message, ctx) => effect(ctx, message, version);
  const old = await deploy({ selector: "type = 'V1'", module: noting('old') });
  const next = await deploy({ selector: "type IN ('V1', 'V2')", module: noting('new') });
  await publish(next, 'V2', names('b', 10));
  await publish(next, 'V1', names('a', 10));
  await stage.untilEffects(20);
  expect(stage.logged(/Emptied and deleted/)).toEqual([]);
  await old.stop();
  await untilDeleted();
  expect((await stage.effects()).sort()).toEqual([...names('a', 10), ...names('b', 10)].sort());
  expect(await stage.db('effects').where({ note: 'new' }).pluck('id')).toEqual(expect.arrayContaining(names('b', 10)));
});

test('a subscription with a client id cannot change its selector, which would empty it', async () => {
  if (await onRabbitMq())
    return expect(deploy({ subscription: javas() })).rejects.toThrow(/Remove subscription.clientId/);
  await (await deploy({ subscription: javas(), selector: "kind = 'a'" })).stop();
  const changed = deploy({ subscription: javas(), selector: "kind = 'b'" });
  await expect(changed).rejects.toThrow(/News.*would empty.*Remove subscription.clientId/);
  await deploy({ subscription: javas(), selector: "kind = 'a'" });
});

// No release with format 1 ran on MySQL.
(onMysql ? test.skip : test)('a subscription that a release made under its selector keeps its backlog', async () => {
  const dump = `${__dirname}/../support/resilience/format-1.${onPostgres ? 'postgres' : 'sqlite'}.sql`;
  const connection = await stage.db.client.acquireConnection();
  for (const sql of readFileSync(dump, 'utf8').split(';\n').slice(0, -1))
    await stage.db.raw(sql).connection(connection);
  await stage.db.client.releaseConnection(connection);
  const [selector, transport] = ['amount > 100', await connect(stage.broker)];
  await transport.createSubscription({ destination: stage.topic(), selector, topic: brokerName('news') });
  await transport.publish([envelope(stage.topic(), 'kept', { 'mdb-id': 'kept', amount: '101' })]);

  await deploy({ selector, subscription: { name: 'news', durable: true } });
  expect(await stage.untilEffects(1)).toEqual(['kept']);
});

test.each([
  ['durable', {}],
  ['not durable', { subscription: { durable: false } }],
])('a bean that starts paused on a subscription that is %s holds nothing, and misses nothing', async (_, settings) => {
  const app = await deploy({ paused: true, prefetch: 2, ...settings });
  await sendAll(app, names('m', 8), stage.topic());
  await untilRelayed();
  await until(async () => (await stage.stored.count('waiting')) === (settings.subscription ? 8 : 0));
  expect(app.health().beans.News.buffered).toBe(0);
  await app.resume('News');
  expect(await stage.untilEffects(8)).toEqual(names('m', 8));
});

test('a selector compares a header with a whole number by its value', async () => {
  const app = await deploy({ selector: 'amount > 100' });
  for (const amount of ['99.5', '250.5', '3000000000']) await app.send(stage.topic(), amount, { headers: { amount } });
  expect((await stage.untilEffects(2)).sort()).toEqual(['250.5', '3000000000']);
});

test('a selector that names a header with a hyphen is refused', () =>
  expect(deploy({ selector: "ce-type = 'placed'" })).rejects.toThrow(/News.*ce-type would be a subtraction/s));
