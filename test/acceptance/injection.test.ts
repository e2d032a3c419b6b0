import { record } from '../support/messaging';
import { effect, latch, stage } from '../support/stage';
import { until } from '../support/until';

/** Of no use unless someone passes it a greeting. */
class Greeter {
  constructor(private readonly greeting?: string) {}

  onMessage(message, ctx) {
    return effect(ctx, `${this.greeting} ${message.text()}`);
  }
}

const deferred = (beans) => stage.deploy(beans, {}, { start: false });

test('before the start, sends and queries work and nothing is consumed; after it the given object gets the messages', async () => {
  const app = await deferred({ Greeter: { module: Greeter } });
  await app.send(stage.queue(), 'early');
  await app.db('effects').insert({ id: 'queried' });
  await until(async () => (await stage.stored.sends(app.name)).length === 0);
  expect(app.health()).toMatchObject({ ready: false, status: 'degraded', beans: { Greeter: { buffered: 0 } } });

  await app.start({ beans: { Greeter: new Greeter('hello') } });
  expect(await stage.untilEffects(2)).toEqual(['queried', 'hello early']);
  expect(app.health()).toMatchObject({ ready: true, status: 'up' });
});

test('what is published to a topic before the first start is kept for the bean', async () => {
  const app = await deferred({ News: { module: record, destination: stage.topic() } });
  await app.send(stage.topic(), 'early');
  await until(async () => (await stage.stored.sends(app.name)).length === 0);
  await app.start();
  expect(await stage.untilEffects(1)).toEqual(['early']);
});

test('one object serves concurrent deliveries, outlives a failure, and has each callback once', async () => {
  const [calls, both] = [[], latch()];
  let running = 0;
  const bean = {
    postConstruct: () => void calls.push('postConstruct'),
    preDestroy: () => void calls.push('preDestroy'),
    async onMessage(message, ctx) {
      if (message.text() === 'flaky' && message.deliveryCount === 1) throw new Error('once');
      if (++running === 2) both.open();
      await both;
      await effect(ctx, message);
    },
  };
  const app = await deferred({ Greeter: { module: Greeter, concurrency: 4, transactionType: 'Bean' } });
  await app.start({ beans: { Greeter: bean } });
  for (const text of ['flaky', 'a', 'b']) await app.send(stage.queue(), text);
  expect((await stage.untilEffects(2)).sort()).toEqual(['a', 'b']);
  await app.stop();
  expect(calls).toEqual(['postConstruct', 'preDestroy']);
});

test.each(['stateless', 'singleton'])('a %s bean is not made or called before the start', async (kind) => {
  const made = [];
  class Rates {
    constructor(private readonly rate = 0) {}

    postConstruct() {
      made.push(this.rate);
    }

    convert(_, amount) {
      return amount * this.rate;
    }

    note(ctx) {
      return effect(ctx, `rate ${this.rate}`);
    }
  }
  const app = await deferred({ Rates: { kind, module: Rates, asynchronous: ['note'] } });
  const rates = app.lookup('Rates');
  await expect(rates.convert(3)).rejects.toThrow(/Rates.convert was called before its module has started/);
  await rates.note();

  await app.start({ beans: { Rates: new Rates(2) } });
  expect(await rates.convert(3)).toBe(6);
  expect(await stage.untilEffects(1)).toEqual(['rate 2']);
  expect(made).toEqual([2]);
});

test.each([
  [{ Greter: new Greeter() }, /no bean named Greter; did you mean Greeter\?/],
  [{ Greeter }, /beans.Greeter is not an instance/],
  [{ Greeter: undefined }, /beans.Greeter is not an instance/],
  [{ Greeter: Promise.resolve(new Greeter()) }, /beans.Greeter is not an instance/],
  [{ Greeter: { handle() {} } }, /Greeter.*has no onMessage/],
])('beans that do not fit are refused, and a start with the right ones still works: %#', async (beans, error) => {
  const app = await deferred({ Greeter: { module: Greeter } });
  await expect(app.start({ beans })).rejects.toThrow(error);
  await app.start({ beans: { Greeter: new Greeter('hi') } });
  await app.send(stage.queue(), 'there');
  expect(await stage.untilEffects(1)).toEqual(['hi there']);
});

test('an object that lacks the method of its timers is refused', async () => {
  class Reminder extends Greeter {
    onTimeout() {}
  }
  const app = await deferred({ Reminder: { module: Reminder } });
  await expect(app.start({ beans: { Reminder: new Greeter() } })).rejects.toThrow(/has no onTimeout method/);
});

test('objects are refused once the module has started, and a start after the stop is refused', async () => {
  const app = await stage.deploy({ Greeter: { module: Greeter } });
  await app.start();
  await expect(app.start({ beans: { Greeter: new Greeter('late') } })).rejects.toThrow(/has already started/);
  await app.stop();
  await expect(app.start()).rejects.toMatchObject({ code: 'MDB_STOPPED' });
});

test('a stop during the start ends it, and destroys what was made', async () => {
  const [entered, release, calls] = [latch(), latch(), []];
  const Slow = {
    async postConstruct() {
      entered.open();
      await release;
    },
    preDestroy: () => void calls.push('preDestroy'),
    work() {},
  };
  const app = await deferred({ Slow: { kind: 'singleton', module: Slow }, Greeter: { module: Greeter } });
  const started = expect(app.start()).rejects.toMatchObject({ code: 'MDB_STOPPED' });
  await entered;
  const stopped = app.stop();
  release.open();
  await Promise.all([started, stopped]);
  expect(calls).toEqual(['preDestroy']);
});
