import { basename, join } from 'node:path';
import { compileSelector } from '../../../container/transport/selector';
import { readDescriptor } from '../../../descriptors';
import { containing, folderWith, inspect } from './support';

const withBean = (keys, module = {}) => ({
  'mdb.json': JSON.stringify({ name: 'shop', ...module, beans: { Orders: { destination: '/queue/orders', ...keys } } }),
});
const fileNames = (chain) => chain.map(({ path }) => basename(path));

test('D1: a bean with only a destination gets every default', () => {
  const { model, beans, folder, errors, warnings } = inspect(withBean({}));
  expect([errors, warnings]).toEqual([[], []]);
  expect(beans.Orders).toMatchObject({
    kind: 'message-driven',
    id: 'Orders',
    transactionType: 'Container',
    transactionAttribute: 'Required',
    concurrency: 1,
    timeoutMs: 30_000,
    maxTimeoutMs: 300_000,
    acknowledge: 'always',
    startPaused: false,
    subscription: { durable: false, scope: 'module' },
    redelivery: {
      maxDeliveries: 6,
      delayMs: 1000,
      multiplier: 2,
      maxDelayMs: 300_000,
      jitter: 0,
      maxAgeMs: 604_800_000,
      maxHops: 100,
    },
  });
  expect(model).toMatchObject({
    broker: { urls: ['embedded://127.0.0.1:61613'], heartbeatMs: 10_000, maxMessageBytes: 16 * 2 ** 20 },
    datasource: { dialect: 'sqlite', knex: { connection: { filename: join(folder, 'shop.db') } }, lockTimeoutMs: 5000 },
    migrate: 'auto',
    shutdownTimeoutMs: 30_000,
    retentionMs: 604_800_000,
  });
});

test('a module with no name is refused, and told the one that its folder gave it', () => {
  const { folder, errors } = inspect({ 'mdb.yaml': 'beans:' });
  expect(errors).toEqual([expect.stringMatching(`has no name.*"${basename(folder)}"`)]);
});

test('every mistake is reported at once, with its line, bean and remedy', () => {
  const folder = folderWith({
    'Orders.ts': '',
    'mdb.yaml': `name: shop
migrate: sometimes
beans:
  Orders:
    destinaton: /queue/orders
    concurrency: 0
    redelivery:
      maxAttempts: 3
    transactionAttribute: Never
  Billing:
    module: ./billing.ts
    destination: billing`,
  });
  const lines = [
    '2: migrate is "sometimes"; write auto or verify',
    '5: Orders: unknown key "destinaton"; did you mean destination?',
    '6: Orders: concurrency is 0; write a whole number from 1 to 1000',
    '8: Orders: unknown key "maxAttempts" in redelivery; did you mean maxDeliveries?',
    '9: Orders: a listener has no caller, so it cannot have the attribute Never; use Required or NotSupported',
    '11: Billing: module names the file "./billing.ts", which does not exist; check the path, which is relative to the descriptor',
    '12: Billing: destination "billing" is neither a broker path nor an alias; write /queue/billing or /topic/billing, or add it to destinations',
  ];
  const file = join(folder, 'mdb.yaml');
  expect(() => readDescriptor(file)).toThrow(
    expect.objectContaining({ code: 'MDB_DESCRIPTOR', message: lines.map((line) => `${file}:${line}`).join('\n') }),
  );
});

test.each([
  ['A1: RequiresNew on a listener', { methods: { onMessage: 'RequiresNew' } }, 'cannot have the attribute RequiresNew'],
  ['D3: two attributes for *', { transactionAttribute: 'Required', methods: { '*': 'NotSupported' } }, 'keep one'],
  [
    'D4: an attribute on a BMT bean',
    { transactionType: 'Bean', transactionAttribute: 'Required' },
    'takes no transaction',
  ],
  ['a batch under BMT', { transactionType: 'Bean', batch: {} }, 'a batch needs'],
  ['a batch under NotSupported', { transactionAttribute: 'NotSupported', batch: {} }, 'a batch needs'],
  ['acknowledge under Required', { acknowledge: 'always' }, 'acknowledge is for BMT'],
  ['a destination on a session bean', { kind: 'stateless' }, 'destination is for message-driven beans'],
  ['dead letters to its own queue', { deadLetterTo: '/queue/orders' }, 'straight back'],
  ['a map for a destination', { destination: { name: 'a' } }, 'destination is a map'],
  ['no destination', { destination: [] }, 'has no destination'],
  ['a line break in a destination', { destination: '/queue/a\nb' }, '"/queue/a\\nb" has a control character'],
  ['a destination over 512 bytes', { destination: `/queue/${'é'.repeat(253)}` }, 'longer than 512 bytes'],
  ['scope instance on a queue', { subscription: { scope: 'instance' } }, 'a queue cannot'],
  [
    'ordering with scope instance',
    { destination: '/topic/t', subscription: { scope: 'instance' }, ordering: { key: 'body.a' } },
    'order is kept',
  ],
  [
    'skipping gaps with no timeout',
    { ordering: { key: 'body.a', sequence: 'body.n', gapPolicy: 'skip' } },
    'needs a gapTimeout',
  ],
  [
    'a gapTimeout that nothing follows',
    { ordering: { key: 'body.a', sequence: 'body.n', gapTimeout: '1m' } },
    'for ever',
  ],
  ['a gap policy with no sequence', { ordering: { key: 'body.a', gapPolicy: 'skip' } }, 'needs a sequence'],
  ['a field with no source', { idempotencyKey: 'id' }, 'write headers.NAME or body.PATH'],
  ['maxTimeout below timeout', { timeout: '1m', maxTimeout: '10s' }, 'shorter than timeout'],
  ['S1: a selector that does not parse', { selector: 'a = = 1' }, 'the selector is not valid'],
])('%s is refused', (_, keys, cause) => {
  expect(inspect(withBean(keys), { checkSelector: compileSelector }).errors).toEqual(containing(cause));
});

test('two beans cannot share an id or a durable subscription', () => {
  const bean = '{ id: same, destination: /topic/t, subscription: { name: s, durable: true } }';
  const { errors } = inspect({ 'mdb.yaml': `name: m\nbeans:\n  A: ${bean}\n  B: ${bean}` });
  expect(errors).toEqual(containing('B: its id "same" is also that of A', 'B: A has the same durable subscription'));
});

test('a client id belongs to one bean, and to one durable subscription that the bean names', () => {
  const errorsOf = (...beans) => {
    const lines = beans.map(
      ([destination, keys], at) => `  B${at}: { destination: ${destination}, subscription: { ${keys} } }`,
    );
    return inspect({ 'mdb.yaml': `name: m\nbeans:\n${lines.join('\n')}` }).errors;
  };
  const of = (clientId, name) => ['/topic/t', `durable: true, clientId: ${clientId}, name: ${name}`];
  expect(errorsOf(of('a', 's'), of('b', 's'))).toEqual([]);
  expect(errorsOf(of('a', 's'), of('a', 't'))).toEqual(containing('B0 has the same client id'));
  expect(errorsOf(['/topic/t', 'clientId: a'])).toEqual(containing('taking over a durable subscription'));
  expect(errorsOf(['[/topic/t, /topic/u]', of('a', 's')[1]])).toEqual(containing('to one topic'));
});

test('aliases resolve wherever a destination stands, and a circle of them is refused', () => {
  const destinations = { 'jms/In': 'in', in: '/queue/in', out: '/topic/out' };
  const { beans } = inspect(withBean({ destination: ['jms/In', '/exchange/e/k'], sendTo: 'out' }, { destinations }));
  expect(beans.Orders).toMatchObject({ destinations: ['/queue/in', '/exchange/e/k'], sendTo: '/topic/out' });
  expect(inspect(withBean({}, { destinations: { a: 'a' } })).errors).toEqual(containing('circle of aliases'));
});

test('N1, N2: interceptors run from the module inwards, less those excluded', () => {
  const methodInterceptors = {
    a: ['method.ts'],
    b: { excludeDefaultInterceptors: true },
    c: { excludeClassInterceptors: true },
  };
  const { Orders } = inspect(
    withBean({ interceptors: ['class.ts'], methodInterceptors }, { interceptors: ['default.ts'] }),
  ).beans;
  expect(fileNames(Orders.interceptors)).toEqual(['default.ts', 'class.ts']);
  expect(Object.values(Orders.methodInterceptors).map(fileNames)).toEqual([
    ['default.ts', 'class.ts', 'method.ts'],
    ['class.ts'],
    ['default.ts'],
  ]);
});

test('code is found by its path, without its extension, or by the name of its bean', () => {
  const { beans, folder, errors } = inspect(
    {
      'mdb.yaml': 'name: m\nbeans: { A: { kind: stateless, module: ./all#A }, B: { kind: stateless } }',
      'all.ts': '',
      'beans/B.js': '',
    },
    { modules: true },
  );
  expect(errors).toEqual([]);
  expect(beans.A.module).toMatchObject({ path: join(folder, 'all.ts'), exportName: 'A' });
  expect(beans.B.module.path).toBe(join(folder, 'beans/B.js'));
});

test('an object may hold the code itself, which is passed on untouched', () => {
  class Orders {}
  const handler = { note: '${NOT_A_VARIABLE}', onException() {} };
  const { beans, resources } = readDescriptor({
    name: 'shop',
    resources: { handler },
    beans: {
      Orders: {
        module: Orders,
        destination: '/queue/a',
        exceptionHandler: handler,
        methodInterceptors: { onMessage: [handler] },
      },
    },
  });
  expect(beans[0].module.value).toBe(Orders);
  for (const code of [resources.handler, beans[0].exceptionHandler, beans[0].methodInterceptors.onMessage[0]]) {
    expect(code.value).toBe(handler);
  }
});

test('overrides are laid over a bean, and must name one', () => {
  class Fake {}
  const files = withBean({ module: './gone.ts', redelivery: { delay: '2s' } });
  const { beans, errors } = inspect(files, {
    modules: true,
    beans: { Orders: { module: Fake, redelivery: { maxDeliveries: 2 } } },
  });
  expect(errors).toEqual([]);
  expect(beans.Orders).toMatchObject({ module: { value: Fake }, redelivery: { delayMs: 2000, maxDeliveries: 2 } });
  expect(inspect(files, { beans: { Order: {} } }).errors).toEqual(containing('did you mean Orders?'));
});
