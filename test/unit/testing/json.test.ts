import fc from 'fast-check';
import { dataJson, exactJson, parseExactJson } from '../../../beans/json';
import { IN, moduleOf, start } from './kit';

class Order {
  id = 7;
  total = () => 3;
}

class Money {
  #cents = 250;
  cents() {
    return this.#cents;
  }
}

/** A module that notes what reaches a listener, an asynchronous method and a timer. */
async function startRelay() {
  const seen: Record<string, unknown> = {};
  const module = {
    later: (_, value) => void (seen.call = value),
    remind: (ctx, info) => ctx.timers.set('k', { after: 1, info }),
    onTimeout: (_, { info }) => void (seen.timer = info),
    step: (ctx, value) => ctx.once('step', () => value),
    refusalOf: (ctx, way, value) => ways[way](ctx, value).catch(({ message }) => message),
  };
  const ways = {
    send: (ctx, value) => ctx.send(IN, value),
    call: (ctx, value) => ctx.lookup('Relay').later(value),
    timer: module.remind,
    once: module.step,
  };
  const Relay = { kind: 'stateless', module, asynchronous: 'later' };
  const app = await start(moduleOf((message) => void (seen.send = message.json()), {}, { Relay }));
  return { app, seen, relay: app.lookup('Relay'), ways: Object.keys(ways) };
}

test('what JSON would empty or change is refused on every way, with its place', async () => {
  const { relay, ways } = await startRelay();
  for (const [value, kind] of [
    [new Set(['bolt']), 'a Set'],
    [new Map([['bolt', 3]]), 'a Map'],
    [NaN, 'NaN'],
    [-Infinity, '-Infinity'],
    [1n, 'a bigint'],
    [new Error('no'), 'an Error'],
    [/a/, 'a RegExp'],
    [Promise.resolve(1), 'a Promise'],
    [Buffer.from('a'), 'a Buffer'],
    [new Date(NaN), 'an invalid Date'],
    [new Money(), 'a Money'],
    [() => 1, 'a function'],
    [undefined, 'undefined'],
  ]) {
    for (const way of ways) expect(await relay.refusalOf(way, { lines: [value] })).toContain(`.lines[0] is ${kind},`);
  }
});

test('a large number arrives as a number on every way', async () => {
  const { app, seen, relay } = await startRelay();
  const value = { amounts: [1e18, -(2 ** 60), 1e21, 2 ** 53 - 1], text: '1000000000000000000' };
  await Promise.all([app.send(IN, value), relay.later(value), relay.remind(value)]);
  await app.drain();
  expect({ ...seen, once: await relay.step(value) }).toEqual({ send: value, call: value, timer: value, once: value });
});

test("a send carries a Date as ISO text, and an instance as its fields or its toJSON's result", async () => {
  const { app, seen } = await startRelay();
  await app.send(IN, { at: new Date(0), order: new Order(), link: new URL('a:b'), absent: undefined });
  await app.settle();
  expect(seen.send).toEqual({ at: '1970-01-01T00:00:00.000Z', order: { id: 7 }, link: 'a:b' });
  await expect(app.send(IN, { toJSON: () => new Set() })).rejects.toMatchObject({ code: 'MDB_UNSENDABLE' });
});

test('any plain data is read back as it was written', () => {
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      const expected = JSON.parse(JSON.stringify(value));
      for (const write of [exactJson, dataJson]) expect(parseExactJson(write(value, 'It'))).toEqual(expected);
    }),
    { seed: 1, numRuns: 500 },
  );
});
