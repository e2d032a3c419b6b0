import { effect, stage } from '../../support/stage';
import { until } from '../../support/until';
import { createDatabase, throughPgBouncer } from './postgres';
import { TABLES } from '../../support/tampering';

const ONE_ATTEMPT = { redelivery: { maxDeliveries: 1 } };
const complaints = () =>
  stage.logs.filter(({ level }) => level === 'warn' || level === 'error').map(({ message }) => message);

describe("the server's defaults", () => {
  test('with bytea_output = escape, a body passes the outbox, a retry and the dead letters unchanged', async () => {
    const { url } = await createDatabase({ bytea_output: 'escape' });
    const [body, seen] = [Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)), []];
    const module = (message) => Promise.reject(new Error(String(seen.push(message.bytes()))));
    const app = await stage.deploy({ B: { module, redelivery: { maxDeliveries: 2 } } }, { datasource: url });
    await app.send(stage.queue(), body, { id: 'a' });
    await stage.untilDead(app);
    expect([...seen, (await app.deadLetters.show('a')).body]).toEqual([body, body, body]);
  });

  test.each(['WIN1252', 'LATIN1', 'EUC_JP'])(
    'a %s database keeps any text that the container stores',
    async (encoding) => {
      const { url, db } = await createDatabase({}, `encoding '${encoding}' locale 'C' template template0`);
      const [text, recalled] = ['Łé€😀\x7f0041', []];
      const beans = {
        BŁé: {
          destination: stage.queue('Łé'),
          batch: { size: 2, maxWait: '1m' },
          ordering: { key: 'headers.name' },
          redelivery: { maxDeliveries: 2 },
          async module(message, ctx) {
            recalled.push(await ctx.lookup('Names').find(message.deliveryCount));
            throw new Error(`No customer ${message.headers.name}`);
          },
        },
        Names: {
          kind: 'stateless',
          transactionAttribute: 'RequiresNew',
          module: { find: (ctx) => ctx.once('find', () => text) },
        },
      };
      const app = await stage.deploy(beans, { datasource: url });
      for (const n of [1, 2]) await app.send(stage.queue('Łé'), text, { id: text + n, headers: { name: text + n } });
      await stage.untilDead(app, 2);
      expect(await app.deadLetters.show(`${text}1`)).toMatchObject({
        bean: 'BŁé',
        destination: stage.queue('Łé'),
        reason: `No customer ${text}1`,
        headers: { name: `${text}1` },
      });
      expect(new Set(recalled)).toEqual(new Set([text]));
      // What the encoding has is stored as before, so that older rows still match.
      expect((await db(TABLES.messages).first()).source).toMatch(/é$/);
    },
  );

  test.each(['repeatable read', 'serializable'])(
    'under %s, two containers keep a sequence with no attempt spent, and the bean keeps that level',
    async (level) => {
      const { url, db, untilEffects } = await createDatabase({ default_transaction_isolation: level });
      let runs = 0;
      const module = async (message, ctx) => {
        runs++;
        const { rows } = await ctx.db.raw("select current_setting('transaction_isolation') as level, pg_sleep(0.05)");
        await effect(ctx, message.headers.n, rows[0].level);
        await ctx.send(stage.topic(), 'x');
      };
      const beans = {
        B: { module, concurrency: 4, ordering: { key: 'headers.k', sequence: 'headers.n' }, ...ONE_ATTEMPT },
      };
      const [app] = [await stage.deploy(beans, { datasource: url }), await stage.deploy(beans, { datasource: url })];
      const numbers = Array.from({ length: 60 }, (_, index) => String(index + 1));
      for (const n of numbers) await app.send(stage.queue(), '', { headers: { k: 1, n } });
      expect(await untilEffects(60)).toEqual(numbers);
      expect([await db('effects').distinct().pluck('note'), complaints()]).toEqual([[level], []]);
      // Under serializable, the server may also refuse a commit for what the transaction has read.
      expect(runs).toBeLessThanOrEqual(level === 'serializable' ? 62 : 60);
    },
  );
});

describe("a bean's settings", () => {
  test.each([
    'set local search_path to nowhere',
    'set search_path to nowhere',
    'set local role pg_monitor',
    'set role pg_monitor',
    'set local session authorization pg_monitor',
    'set session authorization pg_monitor',
    "select set_config('role', 'pg_monitor', true)",
    "update public.effects set note = set_config('role', 'pg_monitor', true)",
    "set local client_encoding = 'LATIN1'",
    "set client_encoding = 'LATIN1'",
  ])('after `%s` it still sends, and so does the next delivery', async (setting) => {
    const { url, db } = await createDatabase();
    await db.raw("grant all on effects to public; insert into effects (id) values ('a row to update')");
    const sent = await stage.watch(stage.queue('out'));
    const module = async (message, ctx) => {
      await ctx.db.raw(setting);
      await ctx.send(stage.queue('out'), '', { headers: { name: message.id } });
    };
    const app = await stage.deploy(
      { B: { module, ...ONE_ATTEMPT } },
      { datasource: { connection: url, pool: { max: 1 } } },
    );
    for (const count of [1, 2]) {
      await app.send(stage.queue(), '', { id: `é${count}` });
      await until(() => sent.length === count);
    }
    expect(sent.map(({ headers }) => headers.name)).toEqual(['é1', 'é2']);
  });

  test.each(['role', 'session authorization'])('its %s holds after a send, and in a deferred trigger', async (kind) => {
    const { url, db, untilEffects } = await createDatabase();
    await db.raw(`grant all on effects, effects_position_seq to public; create table orders (n int); grant all on orders to public;
      create function audit() returns trigger language plpgsql as
        $$ begin insert into effects (id) values (current_user); return null; end $$;
      create constraint trigger audit after insert on orders initially deferred for each row execute function audit()`);
    const module = async (_, ctx) => {
      await ctx.db.raw(`set local ${kind} pg_monitor`);
      await ctx.send(stage.topic(), '');
      await ctx.db.raw('insert into effects (id) values (current_user); insert into orders values (1)');
    };
    const app = await stage.deploy({ B: { module } }, { datasource: url });
    await app.send(stage.queue(), '');
    expect(await untilEffects(2)).toEqual(['pg_monitor', 'pg_monitor']);
  });

  test('datasource.schema holds the mdb_ tables, and the tables of beans stay where they are', async () => {
    const { url, db, untilEffects } = await createDatabase();
    const datasource = { connection: url, schema: 'Queue "work"?' };
    const app = await stage.deploy({ B: { module: (message, ctx) => effect(ctx, message) } }, { datasource });
    await app.send(stage.queue(), 'a');
    expect(await untilEffects(1)).toEqual(['a']);
    expect(await db('pg_tables').whereLike('tablename', 'mdb%').distinct().pluck('schemaname')).toEqual([
      datasource.schema,
    ]);
  });
});

test("a knex instance keeps the descriptor's schema, so that a worker gets a web process's calls", async () => {
  const { url, db, untilEffects } = await createDatabase();
  const beans = { Mail: { kind: 'stateless' as const, asynchronous: ['post'], module: { post: effect } } };
  const module = { datasource: { connection: url, schema: 'queues' } };
  await stage.deploy(beans, module);
  const web = await stage.deploy(beans, module, { datasource: db, listeners: false });
  await web.lookup('Mail').post('ann');
  expect(await untilEffects(1)).toEqual(['ann']);
});

test('a new datasource.schema is refused to a module whose messages it would hide, and only to that', async () => {
  const { url, untilEffects } = await createDatabase();
  const beans = { B: { module: (message, ctx) => effect(ctx, message) } };
  const before = await stage.deploy(beans, { datasource: url });
  await before.send(stage.queue(), 'a');
  await untilEffects(1);
  await before.stop();
  const datasource = { connection: url, schema: 'queues' };
  await expect(stage.deploy(beans, { datasource })).rejects.toThrow('messages are in the mdb_ tables of "public"');
  await stage.deploy(beans, { datasource, name: 'other' });
});

test("a send is refused in a transaction on another database, although that has the container's tables", async () => {
  const { url, db } = await createDatabase();
  const datasource = (connection) => ({ datasource: { connection, schema: stage.name } });
  await stage.deploy({}, datasource(url));
  const app = await stage.deploy({}, datasource(stage.datasource));
  const sending = db.transaction((transaction) => app.send(stage.queue(), 'a', { transaction }));
  await expect(sending).rejects.toThrow('on another database');
});

describe('prepared statements', () => {
  test("a bean's insert follows a column's new type", async () => {
    const { url, db } = await createDatabase();
    await db.raw('create table places (zip integer)');
    const app = await stage.deploy({}, { datasource: { connection: url, pool: { max: 1 } } });
    const insert = (zip) => app.transaction((ctx) => ctx.db('places').insert({ zip }));
    for (const zip of ['1', '2', '3']) await insert(zip);
    await db.raw('alter table places alter zip type text');
    await insert('00501');
    expect(await db('places').pluck('zip')).toContain('00501');
  });

  test.each([
    ['alter table effects alter position type bigint', () => {}],
    ['select 1', (ctx) => ctx.db.raw('deallocate all')],
  ])('with `all`, a plan that has gone stale costs no attempt (%s)', async (change, inBean) => {
    const { url, db, untilEffects } = await createDatabase();
    const module = async (message, ctx) => {
      await ctx.db('effects').where({ id: '' }).pluck('position');
      await effect(ctx, message);
      if (message.text() === 'c' && runs++ === 0) await inBean(ctx);
    };
    let runs = 0;
    const datasource = { connection: url, pool: { max: 1 }, preparedStatements: 'all' };
    const app = await stage.deploy({ B: { module, ...ONE_ATTEMPT } }, { datasource });
    for (const text of 'abc') await app.send(stage.queue(), text);
    await untilEffects(3);
    await db.raw(change);
    await app.send(stage.queue(), 'd');
    expect(await untilEffects(4)).toEqual([...'abcd']);
  });
});

describe('behind PgBouncer', () => {
  test('the default settings work', async () => {
    const { url, untilEffects } = await createDatabase();
    const beans = { B: { module: (message, ctx) => effect(ctx, message), concurrency: 4, ...ONE_ATTEMPT } };
    const app = await stage.deploy(beans, { datasource: await throughPgBouncer(url) });
    await Promise.all(Array.from({ length: 50 }, (_, n) => app.send(stage.queue(), String(n))));
    expect(new Set(await untilEffects(50)).size).toBe(50);
    expect(complaints()).toEqual([]);
  });

  test("a delivery's setting stays with it, and an outside write still has its lock timeout", async () => {
    const { url, db, untilEffects } = await createDatabase();
    await db('effects').insert({ id: 'locked' });
    const module = async (message, ctx) => {
      const { rows } = await ctx.db.raw("select current_setting('app.tenant', true) as tenant");
      await ctx.db.raw("select set_config('app.tenant', 'acme', false)");
      await ctx.db('effects').update({ note: 'mine' });
      const { code } = await ctx.outside.db.raw("/* why */ update effects set note = 'other'").catch((error) => error);
      await effect(ctx, `${rows[0].tenant || 'nobody'} ${code}`);
    };
    const datasource = { connection: await throughPgBouncer(url), lockTimeout: 50 };
    const app = await stage.deploy({ B: { module } }, { datasource });
    for (const text of 'abc') await app.send(stage.queue(), text);
    expect((await untilEffects(4)).slice(1)).toEqual(Array(3).fill('nobody 55P03'));
  });

  test('a setting that would hold for only some transactions is refused', async () => {
    const connection = await throughPgBouncer((await createDatabase()).url);
    const setting = (sql) => ({ pool: { afterCreate: (client, done) => client.query(sql, done) } });
    const deploying = (settings) => stage.deploy({}, { datasource: { connection, ...settings } });
    await expect(deploying({ searchPath: ['shop'] })).rejects.toThrow(/searchPath.*ALTER ROLE/);
    await expect(deploying(setting("set app.tenant = 'a'"))).rejects.toThrow(/afterCreate's app.tenant/);
    const app = await deploying(setting("set timezone = 'Asia/Tokyo'"));
    await app.transaction((ctx) => ctx.db.raw("set timezone = 'Europe/Oslo'"));
    expect((await app.db.raw('show timezone')).rows).toEqual([{ TimeZone: 'Asia/Tokyo' }]);
  });

  test('so is a setting that a query makes outside a transaction', async () => {
    const app = await stage.deploy({}, { datasource: await throughPgBouncer((await createDatabase()).url) });
    for (const sql of ['/* tenant */ set search_path = acme', "select set_config('app.tenant', 'acme', false)"]) {
      await expect(app.db.raw(sql)).rejects.toThrow('make it inside a transaction');
      await expect(app.pool.query(sql)).rejects.toThrow('make it inside a transaction');
      await app.db.transaction((db) => db.raw(sql));
    }
  });

  test('a timeout cancels the running statement', async () => {
    const { url, db, untilEffects } = await createDatabase();
    const module = (message, ctx) =>
      message.deliveryCount === 1 ? ctx.db.raw('select pg_sleep(600)') : effect(ctx, message);
    const datasource = { connection: await throughPgBouncer(url), preparedStatements: false };
    const app = await stage.deploy({ B: { module, timeout: 1000 } }, { datasource });
    await app.send(stage.queue(), 'a');
    expect(await untilEffects(1)).toEqual(['a']);
    expect(await db('pg_stat_activity').where({ datname: stage.name, wait_event: 'PgSleep' })).toEqual([]);
  });
});

describe('a transaction that a statement ends beneath the container', () => {
  // Handed to the driver past the guard, as a data layer's own client could.
  const pastTheGuard = (ctx, sql) => ctx.db.raw('select 1').options({ text: sql });

  test.each([
    ['commit', ['first half'], /committed it/],
    ['commit; begin', ['first half'], /committed it/],
    ['commit; select 1/0', ['first half'], /committed it/],
    ['rollback', [], /rolled it back/],
  ])('`%s` makes a dead letter that says so, whatever the bean catches', async (sql, kept, reason) => {
    const module = async (_, ctx) => {
      await effect(ctx, 'first half');
      await ctx.db.transaction(() => pastTheGuard(ctx, sql)).catch(() => {});
      await effect(ctx, 'second half').catch(() => {});
    };
    const app = await stage.deploy({ B: { module } });
    await app.send(stage.queue(), 'the body', { id: 'a' });
    expect(await stage.untilDead(app)).toMatchObject([{ reason: expect.stringMatching(reason), deliveryCount: 1 }]);
    expect([String((await app.deadLetters.show('a')).body), await stage.effects()]).toEqual(['the body', kept]);
  });

  test('every message of such a batch is a dead letter, a retried one too', async () => {
    const module = {
      onMessages: ([first], ctx) =>
        first.deliveryCount > 1 || first.id === 'a' ? pastTheGuard(ctx, 'commit') : Promise.reject(new Error('once')),
    };
    const app = await stage.deploy({ B: { module, batch: { size: 2, maxWait: 300 } } });
    await app.transaction(async (ctx) => {
      for (const id of 'ab') await ctx.send(stage.queue(), '', { id });
    });
    await stage.untilDead(app, 2);
    await app.send(stage.queue(), '', { id: 'c' });
    expect(
      (await stage.untilDead(app, 3)).map(({ messageId, reason }) => messageId + /committed it/.test(reason)),
    ).toEqual(['atrue', 'btrue', 'ctrue']);
  });
});
