import { inspectDescriptor } from '../../../descriptors';
import { fail, IN, moduleOf, start } from './kit';

test('under a list as idempotencyKey, a message is a duplicate only if every field is the same', async () => {
  const seen = [];
  const app = await start(moduleOf((message) => seen.push(message.id), { idempotencyKey: ['body.source', 'body.id'] }));
  const events = [['a', 1], ['b', 1], ['a', '1'], ['a,b', 'c'], ['a', 'b,c'], ['a']];
  for (const [source, id] of events) await app.send(IN, { source, id });
  await app.settle();
  expect(seen).toEqual(['["a","1"]', '["b","1"]', '["a,b","c"]', '["a","b,c"]']);
  expect(app).toHaveDeadLettered('Bean', 'The idempotency key body.id is missing');
});

describe('propagate', () => {
  const OUT = '/queue/out';
  const tenants = (app) => Object.fromEntries(app.sent(OUT).map((sent) => [sent.text(), sent.headers.tenant]));

  test('carries a header into every kind of send, and on through timers and asynchronous calls', async () => {
    const onMessage = async (_, ctx) => {
      await ctx.send(OUT, 'send');
      await ctx.send(OUT, 'own', { headers: { tenant: 'other' } });
      await ctx.outside.send(OUT, 'outside');
      await ctx.reply('reply');
      await ctx.forward(OUT);
      await ctx.lookup('Mailer').mail();
      await ctx.timers.set('later', { after: '1m' });
      return 'result';
    };
    const module = { onMessage, onTimeout: (_timer, ctx) => ctx.send(OUT, 'timer') };
    const Mailer = { kind: 'stateless', asynchronous: 'mail', module: { mail: (ctx) => ctx.send(OUT, 'call') } };
    const app = await start({
      ...moduleOf(onMessage, { module, sendTo: OUT }, { Mailer }),
      propagate: ['tenant', 'absent'],
    });
    await app.send(IN, 'forward', { replyTo: OUT, headers: { tenant: 'acme', secret: 's' } });
    await app.advance('1m');
    await app.send(OUT, 'unrelated');
    await app.settle();
    const following = ['send', 'outside', 'reply', 'forward', 'result', 'call', 'timer'].map((name) => [name, 'acme']);
    expect(tenants(app)).toStrictEqual({ ...Object.fromEntries(following), own: 'other', unrelated: undefined });
    const withOthers = app.sent(OUT).filter(({ headers }) => 'secret' in headers || 'absent' in headers);
    expect(withOthers.map((sent) => sent.text())).toEqual(['forward']);
  });

  test.each([
    [['a', 'a'], 'a'],
    [['a', 'b'], undefined],
  ])('in a batch of %j, a send gets %s and each result its own', async (given, shared) => {
    const onMessages = async (messages, ctx) => (await ctx.send(OUT, 'all'), messages.map((each) => each.text()));
    const keys = { module: { onMessages }, batch: { size: 2, maxWait: '1m' }, sendTo: OUT };
    const app = await start({ ...moduleOf(fail, keys), propagate: 'tenant' });
    for (const [at, tenant] of given.entries()) await app.send(IN, `m${at}`, { headers: { tenant } });
    await app.settle();
    expect(tenants(app)).toStrictEqual({ all: shared, m0: given[0], m1: given[1] });
  });
});

test('jitter spreads the waits within its share and below maxDelay, and the kit repeats them', async () => {
  const waits = async (maxDelay) => {
    const app = await start(moduleOf(fail, { redelivery: { maxDeliveries: 2, delay: '10s', maxDelay, jitter: 0.2 } }));
    for (let count = 0; count < 12; count++) await app.send(IN, 'x');
    await app.drain();
    return app
      .deliveries('Bean')
      .slice(12)
      .map(({ at }) => at);
  };
  const [spread, again, capped] = [await waits('1m'), await waits('1m'), await waits('10s')];
  expect([new Set(spread).size, again]).toEqual([12, spread]);
  expect(spread.filter((ms) => ms < 8000 || ms > 12_000)).toEqual([]);
  expect([spread[0] < 10_000, spread[11] > 10_000]).toEqual([true, true]);
  expect([new Set(capped).size, capped.filter((ms) => ms < 8000 || ms > 10_000)]).toEqual([12, []]);
});

test.each([
  [{ idempotencyKey: [] }, {}, 'idempotencyKey is an empty list'],
  [{ idempotencyKey: ['body.id', 'source'] }, {}, 'source'],
  [{ formerly: IN }, {}, 'under both destination and formerly'],
  [{ formerly: '/queue/old', destination: [IN, '/queue/b'] }, {}, 'cannot say which of them was renamed'],
  [{ formerly: '/topic/old.*' }, {}, 'is a wildcard'],
  [{ rateLimit: { max: 5, key: [] } }, {}, 'rateLimit.key is an empty list'],
  [{ rateLimit: { max: 5, key: 'tenant' } }, {}, 'tenant'],
  [{ rateLimit: { max: 5, key: 'body.a' }, batch: { size: 2 } }, {}, 'a batch starts as a whole'],
  [
    { rateLimit: { max: 5, key: 'body.a' }, destination: '/topic/a', subscription: { scope: 'instance' } },
    {},
    'one line',
  ],
  [{ redelivery: { jitter: 20 } }, {}, 'jitter'],
  [{}, { propagate: ['mdb-id'] }, 'set anew for each message'],
  [{}, { propagate: 'headers.tenant' }, 'takes names of headers'],
])('%j %j is refused', (bean, module, cause) => {
  const { problems } = inspectDescriptor({ ...moduleOf(fail, bean), ...module });
  expect(problems).toMatchObject([{ severity: 'error', cause: expect.stringContaining(cause) }]);
});
