import { onPostgres, stage } from '../../support/stage';
import { prismaOn } from './clients';
import { barrier, deploySteps, fail, items } from './support';

(onPostgres ? describe : describe.skip)('Prisma', () => {
  test('its global hook is there only once it has the pool, and while a module is deployed', async () => {
    const hooked = () => 'PRISMA_INSTRUMENTATION' in globalThis;
    const app = await stage.deploy({});
    await app.pool.query('select 1');
    const without = hooked();
    prismaOn(app.pool, stage.name);
    const within = hooked();
    await app.stop();
    expect([without, within, hooked()]).toEqual([false, true, false]);
  });

  test('arrays that two deliveries give to $transaction in one tick each run in their own delivery', async () => {
    const { app, deliver } = await deploySteps({ concurrency: 2 });
    const prisma = prismaOn(app.pool, stage.name);
    const together = barrier(2);
    const write = async (id) => {
      await together();
      await prisma.$transaction([1, 2].map((n) => prisma.item.create({ data: { id: id + n } })));
    };
    await deliver(
      () => write('undone').then(fail),
      () => write('kept'),
    );
    expect(await items()).toEqual(['kept1', 'kept2']);
  });

  test('an extension that would let two deliveries be merged fails one, and the remedy works', async () => {
    const { app, deliver } = await deploySteps({ concurrency: 2 });
    const step = (id, hold) => {
      const findUnique = async ({ args, query }) => (await hold(), query(args));
      return async () => {
        await prisma.item.create({ data: { id } });
        const extended = prisma.$extends({ query: { item: { findUnique } } });
        expect(await extended.item.findUnique({ where: { id } })).toMatchObject({ id });
      };
    };
    const prisma = prismaOn(app.pool, stage.name);
    const [first, second] = [barrier(2), barrier(2)];
    const remedied = () => second().then(() => new Promise(setImmediate));
    await deliver(step('a', first), step('b', first));
    expect(await deliver(step('c', remedied), step('d', remedied))).toEqual([expect.stringContaining('setImmediate')]);
    expect(await items()).toEqual([expect.stringMatching(/a|b/), 'c', 'd']);
  });

  test("the application's own tracing of Prisma goes on, and calls stay apart", async () => {
    const { app, deliver } = await deploySteps({ concurrency: 2 });
    const prisma = prismaOn(app.pool, stage.name);
    const spans = [];
    const runInChildSpan = (span, work) => (spans.push(span.name ?? span), work());
    const helper = { ...globalThis['PRISMA_INSTRUMENTATION'].helper, runInChildSpan };
    globalThis['V7_PRISMA_INSTRUMENTATION'] = { helper };
    stage.defer(() => delete globalThis['V7_PRISMA_INSTRUMENTATION']);
    const together = barrier(2);
    const step = (id) => async () => {
      await prisma.item.create({ data: { id } });
      await together();
      await prisma.item.findUniqueOrThrow({ where: { id } });
    };
    expect(await deliver(step('a'), step('b'))).toEqual([]);
    expect(spans.filter((name) => name === 'operation')).toHaveLength(4);
  });
});
