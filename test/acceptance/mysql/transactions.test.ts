import { badStatement, bmt, deliver, failureOf, inListener, stateless } from '../../support/beans';
import { effect, latch, onMysql, stage } from '../../support/stage';

const several = () => ({ datasource: `${stage.datasource}?multipleStatements=true` });

/** A listener that writes, runs `sql`, and swallows any failure of that. */
function running(sql) {
  const runs = [];
  const module = async (message, ctx) => {
    await effect(ctx, message);
    runs.push(await failureOf(ctx.db.raw(sql)));
    await failureOf(effect(ctx, 'after'));
  };
  return { runs, module };
}

(onMysql ? describe : describe.skip)('on MySQL', () => {
  test('a statement that is sure to commit is refused in a transaction, and only there', async () => {
    const app = await stage.deploy({});
    const refused = [
      'create table t (n int)',
      '/* why */ TRUNCATE effects',
      '# why\nlock tables effects write',
      'analyze table effects',
      '/*!50000 create table t (n int) */',
    ];
    for (const sql of refused) {
      const failure = await failureOf(app.transaction((ctx) => effect(ctx, 'a').then(() => ctx.db.raw(sql))));
      expect(failure.message).toContain('commits the open transaction');
    }
    await app.transaction(async (ctx) => {
      await ctx.db.raw('create temporary table scratch (n int)');
      await effect(ctx, 'b');
      await ctx.db.raw('drop temporary table scratch');
    });
    await app.db.raw('create table t (n int)');
    expect(await stage.effects()).toEqual(['b']);
  });

  test.each([
    ['commit', 'committed it', ['a']],
    ['rollback', 'rolled it back', []],
    ['start transaction', 'committed it', ['a']],
    ["start transaction; insert into effects (id) values ('inner'); rollback", 'committed it', ['a']],
    ['rollback and chain', 'rolled it back', []],
    ['create table effects (n int)', 'committed it', ['a']],
  ])('a procedure that runs %s makes a dead letter that says so', async (body, how, kept) => {
    await stage.db.raw(`create procedure work() begin ${body}; end`);
    const { runs, module } = running('call work()');
    const { dead, effects } = await deliver(module);
    expect([dead, effects, runs.length]).toEqual([[expect.stringContaining(how)], kept, 1]);
  });

  test('the server tells of the commit in a text of several statements', async () => {
    const { dead, effects } = await deliver(running('select 1; create table t (n int)').module, {}, several());
    expect([dead, effects]).toEqual([[expect.stringContaining('committed it')], ['a']]);
  });

  test('ROW_COUNT() tells of the last statement of the bean, also around SET and CALL', async () => {
    await stage.db('effects').insert([{ id: 'a' }, { id: 'b' }]);
    await stage.db.raw("create procedure work() update effects set note = 'called' where id = 'a'");
    await inListener(async ({ db }) => {
      await db('effects').update({ note: 'both' });
      await db.raw('set @both = row_count()');
      await db.raw('call work()');
      expect((await db.raw('select @both as updated, row_count() as called'))[0]).toEqual([{ updated: 2, called: 1 }]);
    });
  });

  test('a search that found no row does not hold up an inner transaction that inserts one', async () => {
    const Audit = stateless({ note: effect }, { transactionAttribute: 'RequiresNew' });
    const work = async (ctx) => {
      await ctx.db('effects').where({ position: 7 }).forUpdate();
      await failureOf(ctx.db.transaction(() => effect(ctx, 'undone').then(() => badStatement(ctx))));
      await ctx.lookup('Audit').note('inner');
    };
    expect((await inListener(work, {}, { Audit })).effects).toEqual(['inner']);
  });

  test('a procedure that leaves the transaction alone commits and rolls back with it', async () => {
    await stage.db.raw("create procedure work() begin insert into effects (id) values ('called'); select 7 as n; end");
    const { dead, effects } = await deliver(async ({ deliveryCount }, ctx) => {
      const [[[{ n }]]] = await ctx.db.raw('call work()');
      if (deliveryCount === 1) throw new Error('once');
      await effect(ctx, String(n));
    });
    expect([dead, effects]).toEqual([[], ['called', '7']]);
  });

  test("a bean's query cannot hold several statements unless the datasource allows it", async () => {
    await inListener(async (ctx) => {
      await effect(ctx, 'a');
      expect((await failureOf(ctx.db.raw('select 1; select 2'))).code).toBe('ER_PARSE_ERROR');
    });
  });

  test.each([
    ['is thrown', (db, work) => work(db)],
    ['is swallowed with a savepoint', (db, work) => failureOf(db.transaction(work))],
  ])('a deadlock that %s costs no attempt, and nothing runs outside the transaction', async (_, around) => {
    await stage.db('effects').insert([{ id: 'first' }, { id: 'second' }]);
    const holds = { 1: latch(), 2: latch() };
    let runs = 0;
    const module = async (message, ctx) => {
      const [mine, theirs] = message.text() === '1' ? [1, 2] : [2, 1];
      runs++;
      await ctx.db('effects').where({ position: mine }).update({ note: 'held' });
      holds[mine].open();
      await holds[theirs];
      await around(ctx.db, (db) => db('effects').where({ position: theirs }).update({ note: 'held' }));
      await effect(ctx, message);
    };
    const app = await stage.deploy({ Orders: { module, concurrency: 2, redelivery: { maxDeliveries: 1 } } });
    for (const text of ['1', '2']) await app.send(stage.queue(), text);
    await stage.untilSettled(app, 2);
    expect([await app.deadLetters(), (await stage.effects()).slice(2).sort(), runs]).toEqual([[], ['1', '2'], 3]);
  });

  test("the container's own statements hold no gap against another delivery", async () => {
    const [entered, finish] = [latch(), latch()];
    const module = async (message, ctx) => {
      await ctx.send(stage.queue('out'), 'x');
      if (message.text() === 'slow') await (entered.open(), finish);
      await effect(ctx, message);
    };
    const ordering = { key: 'headers.line' };
    const app = await stage.deploy({ Orders: { module, concurrency: 2, ordering } });
    await app.send(stage.queue(), 'slow', { headers: { line: 'slow' } });
    await entered;
    for (const line of 'abcdef') await app.send(stage.queue(), line, { headers: { line } });
    expect(await stage.untilEffects(6).finally(finish.open)).toHaveLength(6);
  });

  test("an inner transaction that waits for its caller's lock times out, which is transient", async () => {
    await stage.db('effects').insert({ id: 'a' });
    const touch = (db) => db('effects').where({ position: 1 }).update({ note: 'touched' });
    const work = async (ctx) => {
      await touch(ctx.db);
      const failure = await failureOf(touch(ctx.outside.db));
      expect([failure.code, ctx.isTransient(failure)]).toEqual(['ER_LOCK_WAIT_TIMEOUT', true]);
    };
    await inListener(work, {}, {}, { datasource: { connection: stage.datasource, lockTimeout: 50 } });
  });

  test('a killed connection is transient, and the next transaction works', async () => {
    const { effects } = await inListener(async (ctx) => {
      const killed = ctx.db.transaction(async (trx) => {
        const [[{ id }]] = await trx.raw('select connection_id() as id');
        await effect(ctx, 'lost');
        await stage.db.raw(`kill ${id}`);
        await effect(ctx, 'lost too');
      });
      expect(ctx.isTransient(await failureOf(killed))).toBe(true);
      await ctx.db.transaction(() => effect(ctx, 'next'));
    }, bmt);
    expect(effects).toEqual(['next']);
  });

  describe('a table that cannot roll back', () => {
    test.each([
      ['a failed delivery', (db, work) => work(db)],
      ['a savepoint', (db, work) => failureOf(db.transaction(work))],
    ])('is named at deploy, and %s that wrote to it is a dead letter', async (_, around) => {
      await stage.db.raw('create table legacy (n int) engine = MyISAM');
      const { dead } = await deliver((_, ctx) =>
        around(ctx.db, (db) =>
          db('legacy')
            .insert({ n: 1 })
            .then(() => Promise.reject(new Error('failed'))),
        ),
      );
      expect(stage.logged(/cannot roll back: legacy \(MyISAM\)/)).toHaveLength(1);
      expect([dead, await stage.db('legacy')]).toEqual([[expect.stringContaining('cannot roll back')], [{ n: 1 }]]);
    });

    test("is refused if it is one of the container's", async () => {
      await (await stage.deploy({})).stop();
      await stage.db.raw('alter table mdb_containers engine = MyISAM');
      expect((await failureOf(stage.deploy({}))).message).toMatch(/mdb_containers \(MyISAM\).*ENGINE = InnoDB/);
    });
  });
});
