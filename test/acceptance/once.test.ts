import { badStatement, bmt, codeOf, deliver, failureOf, inListener, stateless } from '../support/beans';
import { effect, stage } from '../support/stage';

const demarcated = async (ctx, work, end = 'commit') => {
  await ctx.userTransaction.begin();
  const result = await work();
  await ctx.userTransaction[end]();
  return result;
};

/** Calls `charge` from a listener that rolls back its first delivery. `work` writes a row and returns its number. */
async function redelivered(settings, charge) {
  let runs = 0;
  const results = [];
  const work = (ctx) => async () => {
    const run = ++runs;
    await effect(ctx, `run ${run}`);
    return run;
  };
  const { effects, dead } = await deliver(
    async (message, ctx) => {
      results.push(await ctx.lookup('Payments').charge());
      if (message.deliveryCount === 1) ctx.setRollbackOnly();
    },
    { Payments: stateless({ charge: (ctx) => charge(ctx, work(ctx)) }, settings) },
  );
  expect(dead).toEqual([]);
  return [results, effects];
}

const plain = (ctx, work) => ctx.once('charge', work);

test.each([
  ['in a RequiresNew bean', { transactionAttribute: 'RequiresNew' }, plain],
  ['in a NotSupported bean', { transactionAttribute: 'NotSupported' }, plain],
  ['in a BMT bean with no transaction', bmt, plain],
  ['inside a userTransaction', bmt, (ctx, work) => demarcated(ctx, () => ctx.once('charge', work))],
  ['around a userTransaction', bmt, (ctx, work) => ctx.once('charge', () => demarcated(ctx, work))],
  ['around db.transaction', bmt, (ctx, work) => ctx.once('charge', () => ctx.db.transaction(work))],
  [
    'around a commit and then a rollback',
    bmt,
    (ctx, work) =>
      ctx.once('charge', async () => {
        const result = await demarcated(ctx, work);
        return demarcated(ctx, () => result, 'rollback');
      }),
  ],
])('%s, the result is replayed on redelivery', async (_, settings, charge) => {
  expect(await redelivered(settings, charge)).toEqual([[1, 1], ['run 1']]);
});

test('in the listener’s own transaction, where its record would roll back with the work, it is refused', async () => {
  const work = jest.fn();
  await inListener(async (ctx) => expect(await codeOf(ctx.once('a', work))).toBe('MDB_ILLEGAL_STATE'));
  expect(work).not.toHaveBeenCalled();
});

test.each([
  ['inside', (ctx, work) => demarcated(ctx, () => ctx.once('charge', work), 'rollback')],
  ['around', (ctx, work) => ctx.once('charge', () => demarcated(ctx, work, 'rollback'))],
  [
    'around, after a failed statement,',
    (ctx, work) =>
      ctx.once('charge', () => demarcated(ctx, () => work().finally(() => failureOf(badStatement(ctx))), 'rollback')),
  ],
])('%s a userTransaction that rolls back, nothing is remembered', async (_, charge) => {
  expect(await redelivered(bmt, charge)).toEqual([[1, 2], []]);
});

test('several steps may run at once', async () => {
  const [[first, second], effects] = await redelivered(bmt, (ctx, work) => {
    const quick = ctx.once('a', work);
    return Promise.all([quick, ctx.once('b', () => quick.then(work))]);
  });
  expect([second, effects.sort()]).toEqual([first, ['run 1', 'run 2']]);
});

test('a throw records nothing and undoes the work, and the first caller gets what JSON makes of the result', async () => {
  const { effects } = await inListener(async (ctx) => {
    expect(
      (await failureOf(ctx.once('a', () => effect(ctx, 'lost').then(() => Promise.reject(new Error('no')))))).message,
    ).toBe('no');
    expect(await ctx.once('a', () => new Date(0))).toBe('1970-01-01T00:00:00.000Z');
    expect(await ctx.once('b', () => {})).toBeUndefined();
  }, bmt);
  expect(effects).toEqual([]);
});

test('a name that has given a result in this delivery is refused, also on a replay, so that no work is skipped', async () => {
  const twice = async (ctx, work) => [await ctx.once('charge', work), await codeOf(ctx.once('charge', work))];
  const refused = [1, 'MDB_ILLEGAL_STATE'];
  expect(await redelivered(bmt, twice)).toEqual([[refused, refused], ['run 1']]);
});

test('a step whose transaction has rolled back may be tried again', async () => {
  const retry = async (ctx, work) => {
    await demarcated(ctx, () => ctx.once('charge', work), 'rollback');
    return ctx.once('charge', work);
  };
  const { effects } = await inListener((ctx) => retry(ctx, () => effect(ctx, 'a')), bmt);
  expect(effects).toEqual(['a']);
});

test("a result that JSON would empty is refused and its work undone, and a driver's own result is taken", async () => {
  const { effects } = await inListener(async (ctx) => {
    const prices = () => effect(ctx, 'lost').then(() => new Map([['bolt', 3]]));
    await expect(ctx.once('prices', prices)).rejects.toThrow('result is a Map');
    await ctx.once('insert', () => effect(ctx, 'kept'));
    await ctx.once('update', () => ctx.db.raw("update effects set note = 'seen'"));
    expect(await ctx.once('all', () => Promise.all([1, undefined]))).toEqual([1, null]);
  }, bmt);
  expect(effects).toEqual(['kept']);
});

test('work that ends the transaction around it, or leaves one open, is refused', async () => {
  await inListener(async (ctx) => {
    expect(await codeOf(ctx.once('a', ctx.userTransaction.begin))).toBe('MDB_ILLEGAL_STATE');
    await ctx.userTransaction.begin();
    expect(await codeOf(ctx.once('b', ctx.userTransaction.commit))).toBe('MDB_ILLEGAL_STATE');
  }, bmt);
});

test('beside a transaction that it cannot join, it is refused', async () => {
  await inListener(async (ctx) => {
    const trx = await ctx.db.transaction();
    expect(await codeOf(ctx.once('a', () => effect({ db: trx }, 'a')))).toBe('MDB_ILLEGAL_STATE');
    await trx.rollback();
  }, bmt);
});

test('each message has its own record, and outside a delivery the work just runs', async () => {
  let runs = 0;
  const Counter = stateless({ next: (ctx) => ctx.once('next', () => ++runs) }, bmt);
  const { app } = await deliver((_, ctx) => ctx.lookup('Counter').next(), { Counter });
  await app.send(stage.queue(), 'b');
  await stage.untilSettled(app, 2);
  expect([await app.lookup('Counter').next(), await app.lookup('Counter').next()]).toEqual([3, 4]);
});

test('it needs a function, and outside a delivery its result still goes through JSON', async () => {
  const app = await stage.deploy({});
  expect(await codeOf(app.transaction((ctx) => ctx.once('a', undefined)))).toBe('MDB_BAD_ARGUMENT');
  expect(await app.transaction((ctx) => ctx.once('a', () => new Date(0)))).toBe('1970-01-01T00:00:00.000Z');
});
