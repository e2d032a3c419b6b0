import timers from 'node:timers';
import { knex } from 'knex';
import { Pool } from 'pg';
import { deliver, failureOf } from '../../support/beans';
import { effect, onPostgres, stage } from '../../support/stage';

test('a knex instance over a pool of its own making is refused, with the remedy', async () => {
  const connectionPool = new Pool();
  stage.defer(() => connectionPool.end());
  const datasource = knex({ client: 'pg', connectionPool } as never);
  expect(await failureOf(stage.deploy({}, {}, { datasource }))).toMatchObject({
    code: 'MDB_UNSUPPORTED',
    message: expect.stringContaining('with `connection`'),
  });
});

if (onPostgres) {
  test("a statement that outlasts pg's query_timeout leaves nothing of its transaction", async () => {
    const datasource = { client: 'pg', connection: { connectionString: stage.datasource, query_timeout: 1000 } };
    const module = async ({ deliveryCount }, ctx) => {
      await effect(ctx, `debit ${deliveryCount}`);
      if (deliveryCount === 1) await ctx.db.raw('select pg_sleep(2.5)');
      await effect(ctx, `credit ${deliveryCount}`);
    };
    const { effects, dead } = await deliver(module, {}, { datasource });
    expect([effects, dead]).toEqual([['debit 2', 'credit 2'], []]);
  });

  test('statements run while a test has mocked node:timers', async () => {
    const app = await stage.deploy({});
    const mocked = jest.spyOn(timers, 'setImmediate').mockReturnValue(undefined);
    stage.defer(() => mocked.mockRestore());
    await app.transaction((ctx) => effect(ctx, 'a'));
    expect(await stage.effects()).toEqual(['a']);
  });
}
