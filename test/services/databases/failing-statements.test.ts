import { prepare } from '../../../container/app/blueprint';
import { Container } from '../../../container/app/container';
import { applicationOf } from '../../../container/app/facade';
import { systemClock } from '../../../container/util/clock';
import { effect, stage } from '../../support/stage';
import { until } from '../../support/until';

/** Each error, and how many runs of the statement meet it. Four outlast the tries that a message has. */
const FAULTS = {
  'a lost connection': { code: 'ECONNRESET', times: 1 },
  'a serialisation failure': { code: '40001', times: 2 },
  'a permanent error': { code: '22000', times: 4 },
};

/** Records the container's statements, and fails the chosen one after running those before it in its round trip. */
function tamperWith(database) {
  const tampering = { seen: new Set<string>(), plan: undefined, struck: 0 };
  const connect = database.connect.bind(database);
  database.connect = async (lane, access) => {
    const connection = await connect(lane, access);
    const run = connection.run.bind(connection);
    connection.run = async (statements) => {
      const { plan } = tampering;
      for (const { sql } of statements) tampering.seen.add(sql);
      const index = plan?.times > 0 ? statements.findIndex(({ sql }) => sql === plan.sql) : -1;
      if (index < 0) return run(statements);
      plan.times--;
      tampering.struck++;
      if (index > 0) await run(statements.slice(0, index));
      if (plan.code === 'ECONNRESET') connection.interrupt();
      throw Object.assign(new Error(`injected ${plan.code}`), { code: plan.code });
    };
    return connection;
  };
  return tampering;
}

async function deployShop() {
  const work = async (message, ctx) => {
    await ctx.lookup('Steps').step();
    await effect(ctx, message.id);
    await ctx.send(stage.queue('out'), '', { id: `${message.id} sent` });
    if (message.text() === 'retry' && message.deliveryCount === 1) throw new Error('not yet');
    if (message.text() === 'defer' && message.deferCount === 0) ctx.defer(1);
    if (message.text() === 'dead') ctx.deadLetter('as asked');
  };
  const note = (message, ctx) => effect(ctx, message.id);
  const listeners = {
    plain: { module: work, deadLetterTo: stage.queue('copies') },
    out: { module: note },
    batch: { module: note, batch: { size: 2, maxWait: 20 } },
    numbered: {
      module: note,
      ordering: { key: 'headers.round', sequence: 'headers.n', gapPolicy: 'skip', gapTimeout: 300 },
    },
    arrival: { module: note, ordering: { key: 'headers.round' } },
    bmt: { module: note, transactionType: 'Bean' },
  };
  const beans = Object.entries(listeners).map(([name, bean]) => [
    name,
    { ...bean, destination: stage.queue(name), redelivery: { delay: 1 } },
  ]);
  const step = (ctx) => ctx.once('step', () => 1);
  beans.push(['Steps', { kind: 'stateless', transactionAttribute: 'RequiresNew', module: { step } }]);
  const { name, broker, datasource, logger } = stage;
  const module = { name, broker: { url: broker, heartbeat: 0 }, datasource, beans: Object.fromEntries(beans) };
  const clock = { ...systemClock, upkeep: (ms, act) => systemClock.upkeep(ms / 10, act) };
  const container = await Container.start(await prepare(module, {}), { clock, logger });
  stage.defer(() => container.stop());
  const producer = await stage.deploy({}, { name: 'producer', datasource: 'sqlite::memory:' });
  return {
    app: applicationOf(() => container),
    producer,
    tampering: tamperWith(container.runtime.datasource.database),
  };
}

/** Sends a message down each path, and resolves with how often each took effect or is a dead letter. */
async function playRound(producer, round) {
  const sends = [
    ...['ok', 'retry', 'defer', 'dead'].map((text) => ['plain', text]),
    ...[2, 1].map((n) => ['numbered', '', n]),
    ...['batch', 'batch', 'arrival', 'bmt'].map((bean) => [bean, '']),
  ];
  const ids = sends.map((_, index) => `${round}.${index}`);
  await producer.transaction(async (ctx) => {
    for (const [index, [bean, text, n]] of sends.entries())
      await ctx.send(stage.queue(bean), text, { id: ids[index], headers: { round, n } });
  });
  return until(async () => {
    const done = await stage.db('effects').where('id', 'like', `${round}.%`).pluck('id');
    const dead = await (await stage.stored.of(stage.name)).deadLetters.list({ search: `${round}.` });
    const finished = await stage.stored.finished();
    const expected = [...ids, ...ids.slice(0, 4).flatMap((id) => (done.includes(id) ? [`${id} sent`] : []))];
    const states = new Map([
      ...finished.map((id) => [id, 'done']),
      ...dead.map(({ messageId }) => [messageId, 'dead']),
    ]);
    if (!expected.every((id) => ['done', 'dead'].includes(states.get(id)))) return undefined;
    const effects = await stage.db('effects').where('id', 'like', `${round}.%`).pluck('id');
    if (effects.length !== done.length) return undefined;
    return expected.map((id) => ({ id, state: states.get(id), effects: effects.filter((one) => one === id).length }));
  });
}

test.each(Object.entries(FAULTS))(
  "each of the container's statements meets %s, and every message ends once or as a dead letter",
  async (_, fault) => {
    const { app, producer, tampering } = await deployShop();
    await playRound(producer, 'first');
    const statements = [...tampering.seen];
    expect(statements.length).toBeGreaterThan(20);

    const missed = [];
    for (const [round, sql] of statements.entries()) {
      Object.assign(tampering, { plan: { sql, ...fault }, struck: 0 });
      const ends = await playRound(producer, round).catch((cause) => Promise.reject(new Error(sql, { cause })));
      if (tampering.struck === 0) missed.push(sql);
      // A BMT bean's work stays whatever becomes of its message.
      const wrong = ends.filter(({ id, state, effects }) =>
        state === 'done' ? effects !== 1 : effects > Number(id === `${round}.9`),
      );
      const dead = ends.filter(({ id, state }) => state === 'dead' && id !== `${round}.3`);
      expect({ sql, wrong }).toEqual({ sql, wrong: [] });
      if (fault.code !== '22000') expect({ sql, dead }).toEqual({ sql, dead: [] });
    }
    tampering.plan = undefined;
    // Some statements, such as those of pruning, do not come round in every round.
    expect(missed.length).toBeLessThan(statements.length / 2);
    await until(() => app.health().status === 'up');
    expect(stage.logged(/broke off/)).toEqual([]);
  },
  300_000,
);
