import fc from 'fast-check';
import { numbers } from '../support/messaging';
import { effect, stage } from '../support/stage';
import { until } from '../support/until';

const KEYS = ['a', 'b', 'c'];
const MESSAGES = KEYS.flatMap((key) => numbers(5).map((n) => ({ key, n, id: `${key}${n}` })));
const runs = {
  seed: Number(process.env.MDB_TEST_SEED ?? 1),
  numRuns: Number(process.env.MDB_TEST_RUNS ?? 5),
  endOnFailure: true,
};

const scenarios = fc.record({
  arrivals: fc
    .subarray(MESSAGES, { maxLength: 6 })
    .chain((twins) => fc.shuffledSubarray([...MESSAGES, ...twins], { minLength: MESSAGES.length + twins.length })),
  failures: fc.array(
    fc.tuple(fc.constantFrom(...MESSAGES.map(({ id }) => id)), fc.constantFrom('throw', 'rollback', 'defer')),
  ),
  restartsAt: fc.uniqueArray(fc.nat(MESSAGES.length), { maxLength: 2 }),
  concurrency: fc.integer({ min: 1, max: 4 }),
  batch: fc.option(fc.record({ size: fc.integer({ min: 2, max: 6 }), maxWait: fc.constant(5) }), { nil: undefined }),
});

let played = 0;

/** Resolves with the ids in the order that they took effect. */
async function play({ arrivals, failures, restartsAt, concurrency, batch }, ordering) {
  const [destination, name] = [stage.queue(`run${++played}`), `${stage.name}-${played}`];
  const toCome = [...failures];
  async function module(message, ctx) {
    await effect(ctx, message.id);
    const index = toCome.findIndex(([id]) => id === message.id);
    const failure = index < 0 ? undefined : toCome.splice(index, 1)[0][1];
    if (failure === 'throw') throw new Error('no');
    if (failure === 'rollback') ctx.setRollbackOnly();
    if (failure === 'defer') ctx.defer(2);
  }
  const redelivery = { delay: 2, multiplier: 1, maxDeliveries: 20 };
  const deploy = () =>
    stage.deploy({ Events: { destination, ordering, concurrency, batch, redelivery, module } }, { name });

  await stage.db('effects').delete();
  let app = await deploy();
  for (const [index, body] of arrivals.entries()) {
    await app.send(destination, body, { id: body.id });
    if (restartsAt.includes(index)) app = await app.stop().then(deploy);
  }
  await until(async () => (await stage.effects()).length >= MESSAGES.length);
  await stage.untilSettled(app, MESSAGES.length);
  expect(await app.deadLetters()).toEqual([]);
  await app.stop();
  return stage.effects();
}

const byKey = (ids) => KEYS.map((key) => ids.filter((id) => id.startsWith(key)));
const ALL = MESSAGES.map(({ id }) => id);

describe('through shuffles, duplicates, failures and restarts, each message takes effect once', () => {
  test('in the order of its numbers', () =>
    fc.assert(
      fc.asyncProperty(scenarios, async (scenario) => {
        expect(byKey(await play(scenario, { key: 'body.key', sequence: 'body.n' }))).toEqual(byKey(ALL));
      }),
      runs,
    ));

  test("in the order of its key's arrivals", () =>
    fc.assert(
      fc.asyncProperty(scenarios, async (scenario) => {
        const firstArrivals = [...new Set(scenario.arrivals.map(({ id }) => id))];
        expect(byKey(await play(scenario, { key: 'body.key' }))).toEqual(byKey(firstArrivals));
      }),
      runs,
    ));

  test('with no ordering', () =>
    fc.assert(
      fc.asyncProperty(scenarios, async (scenario) => {
        expect((await play(scenario, undefined)).sort()).toEqual(ALL);
      }),
      runs,
    ));
});
