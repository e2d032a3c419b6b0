import { join } from 'node:path';
import { startBroker } from '../../../container/transport/embedded';
import { proxyTo } from '../../support/resilience/outages';
import { enqueue, numbered, scripted, startMdb, writeDescriptor } from '../../support/resilience/processes';
import { effect, latch, stage } from '../../support/stage';
import { until } from '../../support/until';

const ONE_ATTEMPT = { redelivery: { maxDeliveries: 1 } };

test.each(['down', 'stall'])('a broker that goes %s shows in health, costs no attempt, and heals', async (fault) => {
  const proxy = await proxyTo(stage.broker);
  const app = await stage.deploy({ Orders: scripted(ONE_ATTEMPT) }, { broker: { url: proxy.url, heartbeat: '1s' } });
  proxy[fault]();
  await until(() => !app.health().broker.connected);
  expect(app.health()).toMatchObject({ status: 'down', ready: false, database: { connected: true } });
  await app.send(stage.queue(), 'own');
  await enqueue('foreign');

  proxy.restore();
  await stage.untilSettled(app, 2);
  await until(() => app.health().status === 'up');
  expect((await stage.effects()).sort()).toEqual(['foreign', 'own']);
});

test('a connection cut during a delivery that then commits sends no stale ACK, and the copy is a duplicate', async () => {
  const proxy = await proxyTo(stage.broker);
  const [inBean, finish] = [latch(), latch()];
  await enqueue('a');
  const module = async (message, ctx) => (inBean.open(), await finish, effect(ctx, message));
  const app = await stage.deploy({ Orders: { module } }, { broker: proxy.url }, { trace: true });
  await inBean;
  let written = '';
  proxy.onClientData = (chunk) => (written += chunk);
  proxy.cut();
  await until(() => written.includes('SUBSCRIBE') && app.health().beans.Orders.buffered === 1);

  finish.open();
  await until(() => stage.logged(/-> done/).length === 2);
  await app.stop();
  expect(stage.logged(/-> duplicate/)).toHaveLength(1);
  expect(written.match(/\bACK\n/g)).toHaveLength(1);
  expect(await stage.effects()).toEqual(['a']);
});

test('five outages in a row each end with one subscription, and lose nothing', async () => {
  const proxy = await proxyTo(stage.broker);
  const app = await stage.deploy({ Orders: scripted(ONE_ATTEMPT) }, { broker: proxy.url });
  for (const [index, text] of numbered(5).entries()) {
    proxy.down();
    await until(() => !app.health().ready);
    let written = '';
    proxy.onClientData = (chunk) => (written += chunk);
    await app.send(stage.queue(), text);
    proxy.restore();
    await stage.untilSettled(app, index + 1);
    await until(() => app.health().ready);
    const subscriptions = written.split('\0').filter((frame) => /^\s*SUBSCRIBE/.test(frame));
    // On ActiveMQ, grouped messages have a subscription of their own.
    const own = subscriptions.filter((frame) => frame.includes(stage.queue()) && !frame.includes('IS NOT NULL'));
    expect(own).toHaveLength(1);
  }
  expect(await stage.effects()).toEqual(numbered(5));
});

test('beans and the relay move to the standby when the first broker is gone for good', async () => {
  const first = await startBroker({ port: 0 });
  const app = await stage.deploy({ Orders: scripted() }, { broker: [`stomp://127.0.0.1:${first.port}`, stage.broker] });
  const sent = await stage.watch(stage.queue('out'));
  await first.close();
  await enqueue('a');
  await until(() => sent.length);
  expect(await stage.effects()).toEqual(['a']);
  expect(app.health().broker.address).toContain(new URL(stage.broker).host);
});

test('a send with no options outlives a restart of the broker', async () => {
  const file = join(stage.directory, 'broker.db');
  const before = await startBroker({ port: 0, file });
  stage.broker = `stomp://127.0.0.1:${before.port}`;
  await enqueue('a');
  await before.close();

  const after = await startBroker({ port: 0, file });
  stage.defer(() => after.close());
  stage.broker = `stomp://127.0.0.1:${after.port}`;
  await stage.deploy({ Orders: scripted() });
  expect(await stage.untilEffects(1)).toEqual(['a']);
});

test('a bean that blocks the event loop past the heartbeats takes effect once, and the log names the stall', async () => {
  const broker = { url: stage.broker, heartbeat: '1s' };
  writeDescriptor({ Orders: scripted({ ...ONE_ATTEMPT, env: { blockMs: 3500 } }) }, { broker });
  await enqueue('blocks');
  await startMdb('run').untilLogged(/event loop was blocked/);
  await enqueue('z');
  expect(await stage.untilEffects(2)).toEqual(['blocks', 'z']);
});

test('stop() during an outage ends, and the next container sends what was committed', async () => {
  const proxy = await proxyTo(stage.broker);
  const app = await stage.deploy({ Orders: scripted() }, { broker: proxy.url });
  proxy.down();
  await app.send(stage.queue(), 'a');
  await app.stop();
  expect(app.health().status).toBe('stopped');

  await stage.deploy({ Orders: scripted() });
  expect(await stage.untilEffects(1)).toEqual(['a']);
});

test('with startWithoutBroker a module deploys and sends while the broker is down, and catches up', async () => {
  const proxy = await proxyTo(stage.broker);
  proxy.down();
  await expect(stage.deploy({}, { broker: proxy.url })).rejects.toMatchObject({ code: 'MDB_BROKER_UNAVAILABLE' });
  const beans = { Orders: scripted(ONE_ATTEMPT), News: { module() {}, destination: stage.topic() } };
  const app = await stage.deploy(beans, { broker: proxy.url, startWithoutBroker: true });
  expect(app.health()).toMatchObject({ ready: false, broker: { connected: false }, database: { connected: true } });
  await app.send(stage.queue(), 'own');
  await expect(app.send(stage.queue(), 'a', { headers: { a: '\0' } })).rejects.toMatchObject({
    code: 'MDB_UNSENDABLE',
  });
  await enqueue('foreign');

  proxy.restore();
  expect((await stage.untilEffects(2)).sort()).toEqual(['foreign', 'own']);
  await until(() => app.health().status === 'up');
});

test('a module that has never reached its broker says what the broker then refuses, and stops', async () => {
  const embedded = await startBroker({ port: 0 });
  stage.defer(() => embedded.close());
  const proxy = await proxyTo(`stomp://127.0.0.1:${embedded.port}`);
  proxy.down();
  const module = { broker: { url: proxy.url, profile: 'rabbitmq' }, startWithoutBroker: true } as const;
  await (await stage.deploy({ Orders: scripted() }, module)).stop();
  const app = await stage.deploy({ Orders: scripted({ selector: 'a = 1' }) }, module);
  proxy.restore();
  await until(() => stage.logged(/Cannot subscribe to .*selector/).length);
  expect(app.health().ready).toBe(false);
});
