import { deploy } from 'mdb-container';
import { record, sendAll } from '../support/messaging';
import { effect, stage } from '../support/stage';

function shop(bean) {
  const { name, broker, datasource } = stage;
  return {
    name,
    broker,
    datasource,
    env: { region: 'EU' },
    beans: { Orders: { destination: stage.queue(), ...bean } },
  };
}

test('a web process writes a row and a message together, and another container consumes it', async () => {
  const [descriptor, db, logger, orders] = [shop({ module: record }), stage.connect(), stage.logger, stage.queue()];
  stage.defer(() => db.destroy());

  const app = await deploy(descriptor, { datasource: db, listeners: false, logger });
  await app.transaction(async (ctx) => {
    await ctx.db('effects').insert({ id: 'placed' });
    await ctx.send(orders, 'handled');
  });
  await app.stop();

  expect(await db('effects').pluck('id')).toEqual(['placed']);
  await stage.deploy({ Orders: { module: record } });
  expect(await stage.untilEffects(2)).toEqual(['placed', 'handled']);
});

test('overrides replace resources, env entries and beans', async () => {
  const descriptor = { ...shop({ module: record }), resources: { gateway: () => 'real' } };
  const app = await deploy(descriptor, {
    logger: stage.logger,
    resources: { gateway: 'fake' },
    env: { region: 'US' },
    beans: { Orders: { onMessage: (_, ctx) => effect(ctx, `${ctx.resources.gateway} ${ctx.env.region}`) } },
  });
  stage.defer(() => app.stop());
  await sendAll(app, ['a']);
  expect(await stage.untilEffects(1)).toEqual(['fake US']);
});

test('after stop, health says so and every other call is refused', async () => {
  const app = await stage.deploy({ Orders: { module: record } });
  expect(app.health()).toMatchObject({ status: 'up', ready: true, beans: { Orders: { state: 'running' } } });
  await Promise.all([app.stop(), app.stop()]);
  expect(app.health()).toMatchObject({ status: 'stopped', ready: false });
  const calls = [
    app.send(stage.queue(), 'a'),
    app.request(stage.queue(), 'a'),
    app.deadLetters(),
    app.gaps(),
    app.pause('Orders'),
  ];
  const outcomes = await Promise.allSettled(calls);
  expect(outcomes).toMatchObject(calls.map(() => ({ reason: { code: 'MDB_STOPPED' } })));
});
