import {
  applicationErrors,
  badStatement,
  bmt,
  codeOf,
  Declined,
  deliver,
  failureOf,
  inListener,
  Refused,
  stateless,
} from '../support/beans';
import { effect, stage } from '../support/stage';

/** A bean whose one method runs what it is given. */
const runner = { run: (ctx, work) => work(ctx) };
const Probe = stateless(runner, { transactionAttribute: 'Mandatory' });
const hasTransaction = async (ctx) => (await codeOf(ctx.lookup('Probe').run(() => {}))) === undefined;

describe('transaction attributes', () => {
  // The caller's transaction, if any, is rolled back, so a write stays only if it was made outside that one.
  test.each([
    ['T1', 'Required', false, 'its own'],
    ['T2', 'Required', true, "the caller's"],
    ['T3', 'RequiresNew', false, 'its own'],
    ['T4', 'RequiresNew', true, 'its own'],
    ['T5', 'Supports', false, 'none'],
    ['T6', 'Supports', true, "the caller's"],
    ['T7', 'NotSupported', false, 'none'],
    ['T8', 'NotSupported', true, 'none'],
    ['T9', 'Mandatory', false, 'MDB_TRANSACTION_REQUIRED'],
    ['T10', 'Mandatory', true, "the caller's"],
    ['T11', 'Never', false, 'none'],
    ['T12', 'Never', true, 'MDB_BEAN_FAILED'],
  ])('%s: %s, called in a transaction: %s, gets %s', async (_, transactionAttribute, inTransaction, expected) => {
    const app = await stage.deploy({ Store: stateless(runner, { transactionAttribute }), Probe });
    let seen;
    const call = async (from) => {
      const code = await codeOf(
        from.lookup('Store').run(async (ctx) => {
          await effect(ctx, 'inner');
          seen = await hasTransaction(ctx);
        }),
      );
      return code ?? (!seen ? 'none' : (await stage.effects()).length ? 'its own' : "the caller's");
    };
    const rolledBack = async (ctx) => {
      const outcome = await call(ctx);
      await effect(ctx, 'outer');
      ctx.setRollbackOnly();
      return outcome;
    };
    expect(await (inTransaction ? app.transaction(rolledBack) : call(app))).toBe(expected);
    expect(await stage.effects()).toEqual(['its own', 'none'].includes(expected) ? ['inner'] : []);
    expect(seen === undefined).toBe(expected.startsWith('MDB'));
  });

  test('T13: a BMT bean runs transactions of its own in turn, whatever becomes of the caller’s', async () => {
    const work = async (ctx) => {
      expect(ctx.userTransaction.status).toBe('no-transaction');
      for (const end of ['commit', 'rollback', 'commit']) {
        await ctx.userTransaction.begin();
        await effect(ctx, end);
        await ctx.userTransaction[end]();
      }
    };
    const { effects } = await inListener(
      async (ctx) => {
        await ctx.lookup('Store').run(work);
        await effect(ctx, 'outer');
        ctx.setRollbackOnly();
      },
      {},
      { Store: stateless(runner, bmt) },
    );
    expect(effects).toEqual(['commit', 'commit']);
  });

  test('A7: a NotSupported listener passes no transaction on', async () => {
    await inListener(
      async (ctx) => expect(await hasTransaction(ctx)).toBe(false),
      { transactionAttribute: 'NotSupported' },
      { Probe },
    );
  });

  test('D1, D2: a method is Required by default, and its name beats *', async () => {
    const module = { a: hasTransaction, b: hasTransaction };
    const app = await stage.deploy({
      Plain: stateless(module),
      Mixed: stateless(module, { methods: { a: 'Required', '*': 'Never' } }),
      Probe,
    });
    expect([await app.lookup('Plain').a(), await app.lookup('Mixed').a(), await app.lookup('Mixed').b()]).toEqual([
      true,
      true,
      false,
    ]);
  });

  test.each([
    [
      'D3: two attributes for every method',
      { transactionAttribute: 'Never', methods: { '*': 'Supports' } },
      'keep one',
    ],
    ['D4: an attribute on a BMT bean', { ...bmt, transactionAttribute: 'Required' }, 'takes no transaction attribute'],
  ])('%s is refused at deploy', async (_, settings, message) => {
    await expect(stage.deploy({ Store: stateless(runner, settings) })).rejects.toThrow(message);
  });
});

describe('what a session bean throws', () => {
  const [joins, begins, none] = ['Required', 'RequiresNew', 'NotSupported'].map((transactionAttribute) => ({
    transactionAttribute,
  }));
  const raise = (Class) => () => Promise.reject(new Class('no'));
  const doomAnd = (then) => (ctx) => (ctx.setRollbackOnly(), then());
  const openAnd = (then) => async (ctx) => {
    await ctx.userTransaction.begin();
    await effect(ctx, 'open');
    return then();
  };
  const catching = (Class) => (ctx) => failureOf(ctx.lookup('Probe').run(raise(Class))).then(() => 'value');

  // Expected: what the caller gets, what stays written once the caller has tried to commit, and whether the instance is kept.
  test.each([
    [
      'E5: an application error leaves the caller’s transaction',
      joins,
      raise(Declined),
      ['Declined', 'inner,outer', true],
    ],
    ['E5: a rollback one dooms it', joins, raise(Refused), ['Refused', '', true]],
    ['E6: a system error dooms it, though caught', joins, raise(Error), ['TransactionRolledBackError', '', false]],
    ['E7: an application error commits the bean’s own', begins, raise(Declined), ['Declined', 'inner,outer', true]],
    ['E8: a rollback one undoes only that', begins, raise(Refused), ['Refused', 'outer', true]],
    ['E8: as does any after setRollbackOnly', begins, doomAnd(raise(Declined)), ['Declined', 'outer', true]],
    ['E9: a system error undoes only that', begins, raise(Error), ['BeanError', 'outer', false]],
    ['E10: with no transaction, an application error passes', none, raise(Refused), ['Refused', 'inner,outer', true]],
    ['E11: and a system error is wrapped', none, raise(Error), ['BeanError', 'inner,outer', false]],
    ['E12: under BMT, an application error passes', bmt, raise(Refused), ['Refused', 'inner,outer', true]],
    [
      'E13: and a system error rolls back what is open',
      bmt,
      openAnd(raise(Error)),
      ['BeanError', 'inner,outer', false],
    ],
    ['E14: a doomed method’s value is returned', begins, doomAnd(() => 'value'), ['value', 'outer', true]],
    ['E14: also when a callee doomed it', begins, catching(Refused), ['value', 'outer', true]],
    [
      'a swallowed statement does not pass for a success',
      begins,
      (ctx) => failureOf(badStatement(ctx)),
      ['BeanError', 'outer', true],
    ],
    ['X6: a stateless bean leaves its transaction open', bmt, openAnd(() => {}), ['BeanError', 'inner,outer', false]],
    ['X6: a singleton does', { ...bmt, kind: 'singleton' }, openAnd(() => {}), ['BeanError', 'inner,outer', true]],
    [
      'X6: one from db.transaction() counts',
      bmt,
      async (ctx) => effect({ db: await ctx.db.transaction() }, 'open'),
      ['BeanError', 'inner,outer', false],
    ],
  ])('%s', async (_, settings, behave, expected) => {
    let made = 0;
    class Store {
      number = ++made;
      async work(ctx) {
        await effect(ctx, 'inner');
        return behave(ctx);
      }
      isFirst() {
        return this.number === 1;
      }
    }
    const app = await stage.deploy({ Store: stateless(Store, settings), Probe }, { applicationErrors });
    let got;
    await failureOf(
      app.transaction(async (ctx) => {
        got = await ctx
          .lookup('Store')
          .work()
          .catch((error) => error.constructor.name);
        await effect(ctx, 'outer');
      }),
    );
    expect([got, (await stage.effects()).join(), await app.lookup('Store').isFirst()]).toEqual(expected);
  });

  test('E1, E2, E3, E4: the nearest declared class decides, and a system error is logged and kept as the cause', async () => {
    class Expired extends Declined {}
    class Stolen extends Declined {}
    class Reported extends Stolen {}
    const declared = { Declined: {}, Stolen: { rollback: true, inherited: false } };
    const app = await stage.deploy({ Store: stateless(runner) }, { applicationErrors: declared });
    const passed = [];
    for (const Class of [TypeError, Declined, Expired, Stolen, Reported]) {
      const error = new Class(Class.name);
      const got = await failureOf(
        app.lookup('Store').run((ctx) => effect(ctx, Class.name).then(() => Promise.reject(error))),
      );
      if (got === error) passed.push(Class.name);
      else expect(got.cause).toBe(error);
    }
    expect([passed, await stage.effects()]).toEqual([
      ['Declined', 'Expired', 'Stolen'],
      ['Declined', 'Expired'],
    ]);
    expect(stage.logged(/Store.run failed: (TypeError|Reported)/)).toHaveLength(2);
  });
});

describe('a CMT listener in front of a BMT session bean', () => {
  test.each([
    [
      'retries a transient failure',
      (ctx, count) => count === 1 && Promise.reject(Object.assign(new Error('deadlock'), { code: '40P01' })),
      [2, ['a']],
    ],
    ['drops bad data after one try', badStatement, [1, []]],
  ])('%s', async (_, trouble, expected) => {
    let count = 0;
    class Legacy {
      async save(ctx, id) {
        await ctx.userTransaction.begin();
        try {
          await effect(ctx, id);
          await trouble(ctx, ++count);
          await ctx.userTransaction.commit();
          return 'saved';
        } catch (error) {
          if (ctx.userTransaction.status !== 'no-transaction') await ctx.userTransaction.rollback();
          return ctx.isTransient(error) ? 'try-again' : 'bad-data';
        }
      }
    }
    class Orders {
      async onMessage(message, ctx) {
        if ((await ctx.lookup('Legacy').save(message.text())) === 'try-again') ctx.setRollbackOnly();
      }
    }
    const { effects, dead } = await deliver(Orders, { Legacy: stateless(Legacy, bmt) });
    expect([count, effects, dead]).toEqual([...expected, []]);
  });
});
