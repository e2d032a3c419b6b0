import { names, untilInbox } from '../support/messaging';
import { mdb, scripted, writeDescriptor } from '../support/resilience/processes';
import { effect, stage } from '../support/stage';
import { tamper } from '../support/tampering';
import { until } from '../support/until';

const bean = { onMessage: (message, ctx) => effect(ctx, message) };
const limited = (max, per, keys = {}) => ({ module: bean, rateLimit: { max, per, key: 'headers.tenant' }, ...keys });

/** The first letter of each id is its tenant. */
const send = (app, ids) =>
  app.transaction(async (ctx) => {
    for (const id of ids) await ctx.send(stage.queue(), id, { id, headers: { tenant: id[0] } });
  });

test('two containers share the limit of each key, and the messages that wait hold up no other key', async () => {
  const beans = { Orders: limited(3, '1h', { concurrency: 3, prefetch: 4 }) };
  const [app] = [await stage.deploy(beans), await stage.deploy(beans)];
  await send(app, [...names('a', 30), 'b1']);
  await untilInbox('waiting', 27);
  expect((await stage.untilEffects(4)).map(([tenant]) => tenant).sort()).toEqual(['a', 'a', 'a', 'b']);
});

test('a line that one container leaves is worked off in order by the next', async () => {
  const old = await stage.deploy({ Orders: limited(1, '300ms') });
  await send(old, names('a', 6));
  await until(async () => (await stage.stored.count('waiting')) + (await stage.effects()).length === 6);
  await old.stop();
  await stage.deploy({ Orders: limited(1, '20ms') });
  expect(await stage.untilEffects(6)).toEqual(names('a', 6));
});

test.each([
  ['no limit', { rateLimit: undefined }],
  ['batches', { rateLimit: undefined, batch: { size: 5 } }],
  ['another key', { rateLimit: { max: 1, per: '1h', key: 'headers.mdb-id' } }],
])('what waits for a key runs in order under a descriptor with %s', async (_, change) => {
  const old = await stage.deploy({ Orders: limited(1, '1h') });
  await send(old, names('a', 4));
  await untilInbox('waiting', 3);
  await old.stop();
  await tamper.makeMessagesDue();
  await stage.deploy({ Orders: { module: bean, ...change } });
  expect(await stage.untilEffects(4)).toEqual(names('a', 4));
});

test("mdb move takes a key's starts and its line to a bean that is already deployed", async () => {
  const old = await stage.deploy({ Orders: limited(2, '1h') });
  await send(old, names('a', 4));
  await untilInbox('waiting', 2);
  await stage.untilEffects(2);
  await old.stop();
  const app = await stage.deploy({ Intake: limited(3, '1h') });
  writeDescriptor({ Intake: scripted({ rateLimit: limited(3, '1h').rateLimit }) });
  expect(await mdb('move', 'Orders', 'Intake')).toMatchObject({ code: 0 });
  await tamper.makeMessagesDue();
  await stage.untilEffects(3);
  await send(app, ['a5', 'b1']);
  expect(await stage.untilEffects(4)).toEqual(['a1', 'a2', 'a3', 'b1']);
  await untilInbox('waiting', 2);
});
