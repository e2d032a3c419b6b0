import { IN, moduleOf, start } from './kit';

const rateLimit = { max: 2, per: '1m', key: 'headers.tenant' };

/** `starts` gets each message's id, with the minute in which it started. The id's first letter is its tenant. */
async function limited(keys = {}, act = (_message) => {}) {
  const starts = [];
  const onMessage = (message) => {
    starts.push(`${message.id}@${(app.now() - zero) / 60_000}`);
    act(message);
  };
  const app = await start(moduleOf(onMessage, { rateLimit, ...keys }));
  const zero = app.now();
  const send = async (...ids) => {
    for (const id of ids) await app.send(IN, { n: Number(id.slice(1)) }, { id, headers: { tenant: id[0] } });
    await app.settle();
  };
  return { app, starts, send };
}

test("a key's messages start in order and within its limit, and spend no attempt", async () => {
  const counts = new Set();
  const { app, starts, send } = await limited({ concurrency: 4 }, (message) => counts.add(message.deliveryCount));
  await send('a1', 'a2', 'a3', 'a4', 'a5', 'b1');
  expect(starts).toEqual(['a1@0', 'a2@0', 'b1@0']);
  await app.advance('2m');
  await send('a6', 'a7');
  await app.drain();
  expect([starts.slice(3), counts]).toEqual([['a3@1', 'a4@1', 'a5@2', 'a6@2', 'a7@3'], new Set([1])]);
  // Each that had to wait was stored once, and the first of the line was never woken too soon.
  expect(app.deliveries('Bean').filter(({ outcome }) => outcome === 'parked')).toHaveLength(4);
});

test('a pause and a restart earn no burst', async () => {
  const { app, starts, send } = await limited();
  await send('a1', 'a2', 'a3', 'a4', 'a5');
  await app.pause('Bean');
  await app.advance('10m');
  await app.restart();
  await app.resume('Bean');
  await app.drain();
  expect(starts.slice(2)).toEqual(['a3@10', 'a4@10', 'a5@11']);
});

test('a duplicate uses no start, and a retry uses one', async () => {
  const failFirst = ({ id, deliveryCount }) => {
    if (id === 'b1' && deliveryCount === 1) throw new Error('once');
  };
  const { app, starts, send } = await limited({ redelivery: { delay: '30s' } }, failFirst);
  await send('a1', 'a1', 'a1', 'a2', 'b1', 'b2');
  await app.drain();
  expect(starts).toEqual(['a1@0', 'a2@0', 'b1@0', 'b2@0', 'b1@1']);
});

test('a message that is early in its sequence uses no start', async () => {
  const { app, starts, send } = await limited({ ordering: { key: 'headers.tenant', sequence: 'body.n' } });
  await send('a4', 'a3', 'a2', 'a1');
  await app.drain();
  expect(starts).toEqual(['a1@0', 'a2@0', 'a3@1', 'a4@1']);
});

test('a message without the key is a dead letter', async () => {
  const { app } = await limited();
  await app.send(IN, 'x');
  await app.settle();
  expect(app).toHaveDeadLettered('Bean', 'The rate limit key headers.tenant is missing');
});

test('asynchronous calls are limited by an argument', async () => {
  const mailed = [];
  const module = { mail: (_ctx, to) => void mailed.push(to) };
  const Mailer = { kind: 'stateless', module, asynchronous: 'mail', rateLimit: { max: 1, per: '1m', key: 'body.0' } };
  const app = await start(moduleOf(() => {}, {}, { Mailer }));
  for (const to of ['ann', 'ann', 'bob']) await app.lookup('Mailer').mail(to);
  await app.settle();
  expect(mailed).toEqual(['ann', 'bob']);
  await app.advance('1m');
  expect(mailed).toEqual(['ann', 'bob', 'ann']);
});
