import { CrashError, exploreCrashes } from 'mdb-container/testing';
import { effects, fail, IN, moduleOf, store } from './kit';

const { MDB_TEST_DATABASE: database = '' } = process.env;
const options = database.startsWith('postgres') ? { datasource: database } : {};

describe('a session bean that commits on its own', () => {
  const charge = (ctx) => ctx.resources.gateway.charge();
  const shop = (pay) =>
    moduleOf(
      (_, ctx) => ctx.lookup('Payments').pay(),
      {},
      {
        Payments: { kind: 'stateless', transactionAttribute: 'RequiresNew', module: { pay } },
      },
    );

  function explore(descriptor) {
    let charges;
    return exploreCrashes(
      descriptor,
      (app) => app.send(IN, 'order', { id: 'o1' }),
      () => expect(charges).toBe(1),
      () => {
        charges = 0;
        return { ...options, resources: { gateway: { charge: () => ++charges } } };
      },
    );
  }

  test('is caught charging twice, with the crash point and the trace', async () => {
    const error = await explore(shop(charge)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(CrashError);
    expect(error.crashPoint).toEqual({ bean: 'Bean', state: 'committing', occurrence: 1 });
    expect(error.message).toMatch(/^The check failed after a crash as Bean entered committing[^]*Received[^]*Trace:/);
    expect(error.message).toContain('invoking > committing (crash)\n0s Bean o1 #1 committed');
  });

  test('passes once it uses ctx.once', async () => {
    const survived = await explore(shop((ctx) => ctx.once('charge', () => charge(ctx))));
    expect(survived.map(({ state }) => state).join(' ')).toBe(
      'received screening claiming invoking committing acknowledging done',
    );
  });
});

test('every occurrence is tried, and the scenario goes on through the crash', async () => {
  const survived = await exploreCrashes(
    moduleOf((message, ctx) => (message.text() === 'a' && message.deliveryCount === 1 ? fail() : store(message, ctx))),
    async (app) => {
      await app.send(IN, 'a');
      await app.transaction((ctx) => ctx.send(IN, 'b'));
      await app.settle();
      expect(await effects(app)).toEqual(['b']);
      expect(await app.deadLetters()).toEqual([]);
    },
    async (app) => expect(await effects(app)).toEqual(['b', 'a']),
    options,
  );
  const occurrences = (wanted) => survived.filter(({ state }) => state === wanted).map(({ occurrence }) => occurrence);
  expect(['invoking', 'retrying', 'committing'].map(occurrences)).toEqual([[1, 2, 3], [1], [1, 2]]);
});

test('a request in the scenario is answered after the recovery', async () => {
  const replies = [];
  const survived = await exploreCrashes(
    moduleOf((_, ctx) => ctx.reply('pong')),
    async (app) => replies.push((await app.request(IN, 'ping')).text()),
    (app) => expect(app.sent()).toHaveLength(1),
    options,
  );
  expect(survived).toHaveLength(7);
  expect(replies).toEqual(Array(8).fill('pong'));
});

test('a check that fails with no crash, or a scenario that delivers nothing, is no success', async () => {
  const send = (app) => app.send(IN, 'a');
  await expect(exploreCrashes(moduleOf(store), send, () => false)).rejects.toThrow('check failed with no crash at all');
  await expect(exploreCrashes(moduleOf(store), fail, jest.fn())).rejects.toThrow(
    'scenario failed with no crash at all',
  );
  await expect(exploreCrashes(moduleOf(store), jest.fn(), jest.fn())).rejects.toThrow('nowhere to crash');
});

test('a crash point that later runs miss is tried again, and is an error if none reaches it', async () => {
  const failingInRuns = (failing) => {
    let run = 0;
    return exploreCrashes(
      moduleOf(({ deliveryCount }) => (failing(run) && deliveryCount === 1 ? fail() : undefined)),
      (app) => (run++, app.send(IN, 'a')),
      () => true,
      options,
    );
  };
  expect(await failingInRuns((run) => run % 2 === 1)).toContainEqual({
    bean: 'Bean',
    state: 'retrying',
    occurrence: 1,
  });
  await expect(failingInRuns((run) => run === 1)).rejects.toMatchObject({ code: 'MDB_CRASH_NOT_REACHED' });
});
