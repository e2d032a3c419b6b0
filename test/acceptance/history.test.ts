import { failureOf } from '../support/beans';
import { mdb, writeDescriptor } from '../support/resilience/processes';
import { stage } from '../support/stage';
import { until } from '../support/until';

const brief = (entries) =>
  entries.map(
    ({ messageId, bean, outcome, deliveryCount, causedBy }) =>
      `${causedBy} > ${messageId} ${bean} #${deliveryCount} ${outcome}`,
  );

/** An order is charged at the second attempt, and its receipt is a dead letter. */
function deployShop(module = {}, overrides = {}) {
  const beans = {
    Orders: {
      async module({ id }, ctx) {
        ctx.log.info('Taken');
        await ctx.send(stage.queue('charges'), { cents: 1 }, { id: `charge-${id}` });
      },
    },
    Charges: {
      destination: stage.queue('charges'),
      async module({ id, deliveryCount }, ctx) {
        await ctx.send(stage.queue('receipts'), 'paid', { id: `receipt-${id}` });
        if (deliveryCount === 1) throw new Error('the gateway is busy');
      },
    },
    Receipts: { destination: stage.queue('receipts'), module: (_, ctx) => ctx.deadLetter('no address') },
  };
  return stage.deploy(beans, module, overrides);
}

const OUTCOMES = [
  'null > 4711 Orders #1 committed',
  '4711 > charge-4711 Charges #2 committed',
  'charge-4711 > receipt-charge-4711 Receipts #1 dead-lettered',
];

test('any id of a conversation finds all of it and nothing else, from another container and the command line', async () => {
  const app = await deployShop();
  await app.send(stage.queue(), '', { id: '4711' });
  await app.send(stage.queue(), '', { id: '14711', correlationId: 'cart-9' });
  await stage.untilDead(app, 2);
  await app.stop();

  const later = await deployShop({}, { listeners: false });
  for (const id of ['4711', 'charge-4711', 'receipt-charge-4711'])
    expect(brief(await later.history(id))).toEqual(OUTCOMES);
  expect(await later.history('14711')).toEqual(await later.history('cart-9'));
  expect(await later.history('cart-9')).toMatchObject(Array(3).fill({ conversation: 'cart-9', at: expect.any(Date) }));
  const { history } = await stage.stored.of(stage.name);
  expect([await later.history('711'), await history.eventsOfConversation('cart-9', 1)]).toEqual([[], []]);
  expect(
    stage
      .logged(/Taken|gateway|no address/)
      .map(({ conversation }) => conversation)
      .sort(),
  ).toEqual([...Array(3).fill('4711'), ...Array(3).fill('cart-9')]);

  writeDescriptor({});
  const [json, unknown] = await Promise.all([mdb('history', 'charge-4711', '--json'), mdb('history', 'other')]);
  expect(brief(JSON.parse(json.stdout))).toEqual(OUTCOMES);
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('retention') });
});

test('history: full keeps every attempt and every send that committed, until the retention has passed', async () => {
  const app = await deployShop({ history: 'full' });
  await app.send(stage.queue(), 'two teas', { id: '4711', headers: { shop: 'north' } });
  await stage.untilDead(app);
  const entries = await app.history('receipt-charge-4711');
  expect(brief(entries)).toEqual([
    'null > 4711 null #0 sent',
    OUTCOMES[0],
    '4711 > charge-4711 Orders #0 sent',
    '4711 > charge-4711 Charges #1 rolled-back',
    OUTCOMES[1],
    'charge-4711 > receipt-charge-4711 Charges #0 sent',
    OUTCOMES[2],
  ]);
  expect(entries[1]).toMatchObject({ headers: { shop: 'north' }, body: Buffer.from('two teas') });
  expect(entries[3]).toMatchObject({
    reason: 'the gateway is busy',
    error: expect.stringContaining('history.test.ts'),
    states: ['received', 'screening', 'claiming', 'invoking', 'rollingBack', 'retrying'],
  });

  await app.stop();
  const later = await deployShop({ retention: '1ms' });
  await until(async () => (await later.history(entries[0].conversation)).every(({ body }) => !body));
});

test('sends carry their cause and conversation out of every kind of call', async () => {
  const out = stage.queue('out');
  const arrived = await stage.watch(out);
  const module = {
    async onMessage(message, ctx) {
      await ctx.outside.send(out, 'outside');
      await ctx.lookup('Helper').tell();
      await ctx.send(out, 'copied headers', { headers: message.headers });
      await ctx.send(out, 'correlated', { correlationId: 'other' });
      await ctx.forward(out);
    },
    afterCommit: (_, ctx) => ctx.send(out, 'afterCommit'),
  };
  const Helper = {
    kind: 'stateless',
    transactionAttribute: 'RequiresNew',
    module: { tell: (ctx) => ctx.send(out, 'inner') },
  };
  const app = await stage.deploy({ B: { module }, Helper });
  await app.send(stage.queue(), 'forwarded', { id: 'm', headers: { 'mdb-cause': 'earlier', 'mdb-conversation': 'c' } });
  await until(() => arrived.length === 6);
  expect(arrived.map(({ headers }) => [headers['mdb-cause'], headers['mdb-conversation']])).toEqual(
    Array(6).fill(['m', 'c']),
  );
});

test('batches, waiting messages and ids that no header can carry are found', async () => {
  const id = ` ${'long '.repeat(300)}\0`;
  const app = await stage.deploy({
    First: {
      idempotencyKey: 'body.id',
      transactionType: 'Bean',
      module: (_, ctx) => Promise.all(['a', 'b'].map((part) => ctx.send(stage.queue('parts'), '', { id: part }))),
    },
    Parts: {
      destination: stage.queue('parts'),
      batch: { size: 2, maxWait: '1m' },
      sendTo: stage.queue('later'),
      module: ({ id }) => (id === 'a' ? id : null),
    },
    Later: { destination: stage.queue('later'), module: (_, ctx) => ctx.defer('1h') },
  });
  await app.send(stage.queue(), { id });
  const entries = await until(async () => (await app.history(id)).length === 4 && app.history(id));
  expect(entries.map(({ bean, outcome }) => `${bean} ${outcome}`).sort()).toEqual([
    'First acknowledged',
    'Later deferred',
    'Parts committed',
    'Parts committed',
  ]);
});

test('history: off stores no causes, and says so when asked', async () => {
  const app = await deployShop({ history: 'off' });
  await app.send(stage.queue(), '', { id: '4711' });
  await stage.untilDead(app);
  expect(await (await stage.stored.of(stage.name)).history.outcomesOfConversation('4711', 1)).toEqual([]);
  expect((await failureOf(app.history('4711'))).message).toMatch(/set `history` to/);
});
