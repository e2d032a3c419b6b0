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
