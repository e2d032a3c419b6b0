import { codeOf, deliver, failureOf, inListener, stateless } from '../support/beans';
import { effect, latch, stage } from '../support/stage';
import { until } from '../support/until';

/** A bean class that notes each call with its instance's number. */
function traced(trace, behave = (_call, _instance) => {}) {
  let made = 0;
  return class {
    number = ++made;
    constructor() {
      trace.push(`new ${this.number}`);
    }
    async note(call) {
      trace.push(`${call} ${this.number}`);
      await behave(call, this.number);
      return this.number;
    }
    postConstruct() {
      return this.note('postConstruct');
    }
    onMessage() {
      return this.note('onMessage');
    }
    work() {
      return this.note('work');
    }
    preDestroy() {
      return this.note('preDestroy');
    }
  };
}

const failing = (when) => (call, instance) => {
  if (`${call} ${instance}` === when) throw new Error('broken');
};

describe('a listener instance', () => {
  test('L1, L4: is constructed, initialised, given messages and destroyed, in that order', async () => {
    const trace = [];
    const { app } = await deliver(traced(trace));
    await app.stop();
    expect(trace).toEqual(['new 1', 'postConstruct 1', 'onMessage 1', 'preDestroy 1']);
  });

  test('L2, L3: serves one message at a time, while other instances serve others', async () => {
    const allBusy = latch();
    const busy = new Set();
    let [overlaps, most] = [0, 0];
    class Orders {
      async onMessage() {
        if (busy.has(this)) overlaps++;
        most = Math.max(most, busy.add(this).size);
        if (busy.size === 3) allBusy.open();
        await allBusy;
        busy.delete(this);
      }
    }
    const app = await stage.deploy({ Orders: { module: Orders, concurrency: 3 } });
    for (let n = 0; n < 9; n++) await app.send(stage.queue(), 'a');
    await stage.untilSettled(app, 9);
    expect([overlaps, most]).toEqual([0, 3]);
  });

  test('L5: is discarded after a system error, with no preDestroy', async () => {
    const trace = [];
    const { app } = await deliver(traced(trace, failing('onMessage 1')));
    await app.stop();
    expect(trace.slice(2)).toEqual(['onMessage 1', 'new 2', 'postConstruct 2', 'onMessage 2', 'preDestroy 2']);
  });

  test('L6: a failing preDestroy is logged, and the application still stops', async () => {
    const { app } = await deliver(traced([], failing('preDestroy 1')));
    await app.stop();
    expect(stage.logged(/preDestroy failed: broken/)).toHaveLength(1);
  });

  test('L6: one whose postConstruct fails is logged and discarded, and the message goes to the next', async () => {
    const trace = [];
    const { dead } = await deliver(
      traced(trace, (call, n) => [failing('onMessage 1'), failing('postConstruct 2')].forEach((fail) => fail(call, n))),
    );
    expect(trace.slice(3)).toEqual(['new 2', 'postConstruct 2', 'new 3', 'postConstruct 3', 'onMessage 3']);
    expect([dead, stage.logged(/An instance could not be made: broken/).length]).toEqual([[], 1]);
  });

  test('L7: ejbCreate and ejbRemove stand for postConstruct and preDestroy', async () => {
    const trace = [];
    const names = ['ejbCreate', 'onMessage', 'ejbRemove'];
    const { app } = await deliver({ module: Object.fromEntries(names.map((name) => [name, () => trace.push(name)])) });
    await app.stop();
    expect(trace).toEqual(names);
  });
});

describe('a session bean', () => {
  test('L8: gives each of two callers an instance of its own, and reuses them', async () => {
    const [trace, finish] = [[], latch()];
    const app = await stage.deploy({ Store: stateless(traced(trace, (call) => call === 'work' && finish)) });
    const calls = [app.lookup('Store').work(), app.lookup('Store').work()];
    await until(() => trace.includes('work 2'));
    finish.open();
    expect(await Promise.all(calls)).toEqual([1, 2]);
    expect(await app.lookup('Store').work()).toBeLessThan(3);
  });

  test('L6: the caller is told when postConstruct fails, and the next call gets a new instance', async () => {
    const app = await stage.deploy({ Store: stateless(traced([], failing('postConstruct 1'))) });
    expect(await failureOf(app.lookup('Store').work())).toMatchObject({
      code: 'MDB_BEAN_FAILED',
      cause: { message: 'broken' },
    });
    expect(await app.lookup('Store').work()).toBe(2);
  });

  test('L9: a singleton starts at deploy, outlives a system error and is destroyed once', async () => {
    const trace = [];
    const app = await stage.deploy({ Cache: { kind: 'singleton', module: traced(trace, failing('work 1')) } });
    expect(trace).toEqual(['new 1', 'postConstruct 1']);
    for (let n = 0; n < 2; n++) expect(await codeOf(app.lookup('Cache').work())).toBe('MDB_BEAN_FAILED');
    await app.stop();
    expect(trace.slice(2)).toEqual(['work 1', 'work 1', 'preDestroy 1']);
  });

  test('L9: a singleton that fails to start is gone', async () => {
    const app = await stage.deploy({ Cache: { kind: 'singleton', module: traced([], failing('postConstruct 1')) } });
    expect(await failureOf(app.lookup('Cache').work())).toMatchObject({
      code: 'MDB_NO_SUCH_BEAN',
      cause: { message: 'broken' },
    });
  });

  test('in a singleton with no lock, one call can release another', async () => {
    const opened = latch();
    const app = await stage.deploy({
      Door: { kind: 'singleton', lock: 'none', module: { wait: () => opened.then(() => 'in'), open: opened.open } },
    });
    expect(await Promise.all([app.lookup('Door').wait(), app.lookup('Door').open()])).toEqual(['in', undefined]);
  });

  test('an unknown bean, an unknown method, a callback and endless recursion are refused by name', async () => {
    const app = await stage.deploy({
      Store: stateless({ preDestroy() {}, loop: (ctx) => ctx.lookup('Store').loop() }),
    });
    expect(() => app.lookup('Stor')).toThrow('no session bean named Stor; it has: Store');
    await expect(app.lookup('Store').save()).rejects.toThrow('Store has no business method save');
    await expect(app.lookup('Store').preDestroy()).rejects.toThrow('no business method');
    await expect(app.lookup('Store').loop()).rejects.toThrow('200 calls deep');
  });
});

describe('what a bean is given', () => {
  test('D9: each bean has its own env over the module’s, and cannot write to it', async () => {
    const Store = stateless({ env: (ctx) => ctx.env }, { env: { limit: 2 } });
    await inListener(
      async (ctx) => {
        expect(ctx.env).toEqual({ limit: 1, region: 'eu' });
        expect(await ctx.lookup('Store').env()).toEqual({ limit: 2, region: 'eu' });
        expect(() => (ctx.env.limit = 5)).toThrow(/read only/);
      },
      { env: { limit: 1 } },
      { Store },
      { env: { limit: 0, region: 'eu' } },
    );
  });

  test('resources are made once and disposed in reverse, and a supplied one is left alone', async () => {
    const trace = [];
    const resource = (name) => () => (trace.push(`make ${name}`), { name, close: () => trace.push(`close ${name}`) });
    const { app, effects } = await deliver(
      (_, ctx) => effect(ctx, ['a', 'b', 'c'].map((name) => ctx.resources[name].name).join()),
      {},
      { resources: { a: resource('a'), b: resource('b'), c: resource('c') } },
      { resources: { c: { name: 'fake', close: () => trace.push('close fake') } } },
    );
    await app.stop();
    expect([effects, trace]).toEqual([['a,b,fake'], ['make a', 'make b', 'close b', 'close a']]);
  });
});
