import { deliver, failureOf, stateless } from '../support/beans';
import { effect, stage } from '../support/stage';

/** Puts its name before the names of whatever runs inside it. */
const named = (name) => ({ aroundInvoke: async ({ proceed }) => `${name} ${await proceed()}` });
const target = () => 'target';

test('N1: interceptors run from the module’s, through the bean’s and the method’s, to the bean’s own', async () => {
  const settings = { interceptors: [named('class1'), named('class2')], methodInterceptors: { a: [named('method')] } };
  const app = await stage.deploy(
    { Store: stateless({ a: target, b: target, ...named('own') }, settings) },
    { interceptors: [named('default')] },
  );
  expect(await app.lookup('Store').a()).toBe('default class1 class2 method own target');
  expect(await app.lookup('Store').b()).toBe('default class1 class2 own target');
});

test('N2, N3: a level can be excluded, and listed again in another order', async () => {
  const [outer, inner] = [named('default'), named('class')];
  const methodInterceptors = {
    a: { excludeClassInterceptors: true },
    b: { excludeDefaultInterceptors: true, excludeClassInterceptors: true, interceptors: [inner, outer] },
  };
  const app = await stage.deploy(
    {
      Store: stateless({ a: target, b: target }, { interceptors: [inner], methodInterceptors }),
      Bare: stateless({ a: target }, { excludeDefaultInterceptors: true }),
    },
    { interceptors: [outer] },
  );
  expect([await app.lookup('Store').a(), await app.lookup('Store').b(), await app.lookup('Bare').a()]).toEqual([
    'default target',
    'class default target',
    'target',
  ]);
});

test('N4: an interceptor may skip the method, or call it again with other arguments, and its data lasts one call', async () => {
  const calls = [];
  const counting = ({ data, proceed }) => ((data.count = (data.count ?? 0) + 1), proceed());
  const retrying = (invocation) => {
    if (invocation.args[0] === 'skip') return `skipped ${invocation.data.count}`;
    return invocation.proceed().catch(() => ((invocation.args = ['good']), invocation.proceed()));
  };
  const save = (_, value) => {
    calls.push(value);
    if (value === 'bad') throw new Error('no');
    return value;
  };
  const store = (await stage.deploy({ Store: stateless({ save }, { interceptors: [counting, retrying] }) })).lookup(
    'Store',
  );
  expect([await store.save('bad'), await store.save('skip'), calls]).toEqual(['good', 'skipped 1', ['bad', 'good']]);
});

test('N5: one that dooms or throws counts as the listener, and is discarded with it', async () => {
  const instances = [];
  class Guard {
    async aroundInvoke({ args: [message], proceed }, ctx) {
      instances.push(this);
      await proceed();
      if (message.deliveryCount === 1) ctx.setRollbackOnly();
      if (message.deliveryCount === 2) throw new Error('no');
    }
  }
  const module = (message, ctx) => effect(ctx, `try ${message.deliveryCount}`);
  const { effects } = await deliver({ module, interceptors: [Guard], redelivery: { maxDeliveries: 3 } });
  expect([effects, instances.map((instance) => instances.indexOf(instance))]).toEqual([['try 3'], [0, 0, 2]]);
});

test('N5: a session bean’s caller gets an interceptor’s system error wrapped', async () => {
  const app = await stage.deploy({
    Store: stateless(
      { save: effect },
      { interceptors: [({ proceed }) => proceed().then(() => Promise.reject(new Error('no')))] },
    ),
  });
  expect(await failureOf(app.lookup('Store').save('a'))).toMatchObject({
    code: 'MDB_BEAN_FAILED',
    cause: { message: 'no' },
  });
  expect(await stage.effects()).toEqual([]);
});

test('the interceptors of one call share one invocation, also when one of them proceeds twice at once', async () => {
  const seen = new Set();
  const splitting = (invocation) => {
    seen.add(invocation);
    return Promise.all(invocation.args[0].map((part) => ((invocation.args = [part]), invocation.proceed())));
  };
  const doubling = async (invocation) => {
    seen.add(invocation);
    await new Promise(setImmediate);
    invocation.args = [invocation.args[0] * 2];
    return invocation.proceed();
  };
  const app = await stage.deploy({
    Store: stateless({ save: (_, value) => value }, { interceptors: [splitting, doubling, named('last')] }),
  });
  expect([await app.lookup('Store').save([1, 2]), seen.size]).toEqual([['last 2', 'last 4'], 1]);
  await app.lookup('Store').save([]);
  expect(seen.size).toBe(2);
});

test('an interceptor’s lifecycle callbacks reach the bean, whose own run once, with or without proceed', async () => {
  const trace = [];
  const injecting = {
    ...named('a'),
    postConstruct: (_, { target }) => (target.rate = 7),
    preDestroy: (_, { target, method }) => trace.push(`${method} ${target.rate}`),
  };
  const wrapping = {
    ...named('b'),
    async postConstruct(_, invocation) {
      await invocation.proceed();
      trace.push('after');
    },
  };
  class Store {
    rate;
    postConstruct() {
      trace.push(`made ${this.rate}`);
    }
    save() {}
  }
  const app = await stage.deploy({ Store: stateless(Store, { interceptors: [wrapping, injecting] }) });
  await app.lookup('Store').save();
  await app.stop();
  expect(trace).toEqual(['made 7', 'after', 'preDestroy 7']);
});

test('callbacks are called under the names that the descriptor gives, or else under the usual name', async () => {
  const trace = [];
  const noting = (...names) => Object.fromEntries(names.map((name) => [name, () => void trace.push(name)]));
  class Audit {
    audit = named('audit').aroundInvoke;
  }
  class Meter {
    start = noting('start').start;
  }
  const module = { target, guard: named('guard').aroundInvoke, ...noting('open', 'warm', 'preDestroy') };
  const callbacks = { postConstruct: ['open', 'warm'], preDestroy: 'close', aroundInvoke: 'guard' };
  const app = await stage.deploy(
    { Store: stateless(module, { callbacks, interceptors: [Audit, Meter] }) },
    { interceptorCallbacks: { Audit: { aroundInvoke: 'audit' }, Meter: { postConstruct: 'start' } } },
  );
  expect(await app.lookup('Store').target()).toBe('audit guard target');
  await app.stop();
  expect(trace).toEqual(['start', 'open', 'warm', 'preDestroy']);
});
