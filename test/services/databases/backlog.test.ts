import { claimed, IDS, withBacklog } from '../../support/backlog';
import { effect, stage } from '../../support/stage';
import { until } from '../../support/until';
import { TABLES } from '../../support/tampering';

// With a backlog, a message's COMMIT travels with the BEGIN and the claim of the next. Their fates must stay apart.

const refuse = (table, when, condition) =>
  stage.db.raw(`create function refuse() returns trigger language plpgsql as $$ begin raise 'refused'; end $$;
    create constraint trigger refuse after insert on ${table} deferrable initially ${when}
    for each row when (${condition}) execute function refuse()`);

test.each([
  ['the COMMIT', 'effects', 'deferred', "new.id = 'm13'"],
  ['a statement before the COMMIT', TABLES.outbox, 'immediate', "new.destination like '%m13'"],
])('when %s fails, the next message keeps its place and its attempt', async (_, ...trigger) => {
  await (await stage.deploy({})).stop();
  await refuse(...trigger);
  const app = await withBacklog(async (message, ctx) => {
    await effect(ctx, message);
    await ctx.send(stage.queue(message.id), '');
  });
  await stage.untilSettled(app, IDS.length);
  expect(await stage.effects()).toEqual(IDS.filter((id) => id !== 'm13'));
  expect((await app.deadLetters()).map(({ messageId }) => messageId)).toEqual(['m13']);
});

test("when the next message's claim fails, the commit before it stands", async () => {
  await (await stage.deploy({})).stop();
  await refuse(TABLES.seen, 'immediate', `new.message_id = 'm13' and new.stamp < ${Number.MAX_SAFE_INTEGER}`);
  const app = await withBacklog((message, ctx) => effect(ctx, message));
  await stage.untilSettled(app, IDS.length);
  expect(await stage.effects()).toEqual(IDS.filter((id) => id !== 'm13'));
  expect((await app.deadLetters()).map(({ messageId }) => messageId)).toEqual(['m13']);
});

test('a duplicate that is next in line does not run', async () => {
  const app = await withBacklog((message, ctx) => effect(ctx, message), { ids: IDS.toSpliced(4, 0, 'm11') });
  await stage.untilSettled(app, IDS.length);
  expect(await stage.effects()).toEqual(IDS);
});

test("the next message does not inherit the last one's local settings", async () => {
  const app = await withBacklog(async (message, ctx) => {
    await effect(ctx, message);
    await ctx.db.raw("set local search_path = 'nowhere'");
  });
  await stage.untilSettled(app, IDS.length);
  expect(await stage.effects()).toEqual(IDS);
});

test('a stop during a commit leaves the next message unclaimed, for another container', async () => {
  await stage.db.raw(`create function hold() returns trigger language plpgsql as
      $$ begin perform pg_advisory_xact_lock(hashtext('${stage.name}')); return null; end $$;
    create constraint trigger hold after insert on effects initially deferred for each row execute function hold()`);
  const holder = await stage.db.transaction();
  await holder.raw('select pg_advisory_xact_lock(hashtext(?))', [stage.name]);
  const app = await withBacklog((message, ctx) => effect(ctx, message));
  await until(() => app.health().beans.Orders.buffered === IDS.length - 2);
  const stopped = app.stop();
  await until(() => app.health().beans.Orders.state === 'stopped');
  await holder.commit();
  await stopped;
  expect(await claimed()).toEqual(['m10']);

  await stage.deploy({ Orders: { module: (message, ctx) => effect(ctx, message) } });
  expect((await stage.untilEffects(IDS.length)).sort()).toEqual(IDS);
});
