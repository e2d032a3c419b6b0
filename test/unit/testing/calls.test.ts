import { deploy } from 'mdb-container';
import { testContainer } from 'mdb-container/testing';
import { CallLog } from '../../../container/transactions/call-log';

async function deliver(listener, others = {}, before = (_app) => {}) {
  const Orders = { destination: '/queue/in', redelivery: { maxDeliveries: 1 }, ...listener };
  const app = await testContainer({ name: 'shop', beans: { Orders, ...others } });
  try {
    before(app);
    await app.send('/queue/in', 'a');
    await app.drain();
    const lines = app.trace('Orders', { calls: true }).split('\n');
    return { app, calls: app.deliveries()[0].calls, lines: lines.slice(2).map((line) => line.slice(4)) };
  } finally {
    await app.stop();
  }
}

const stateless = (module, more = {}) => ({ kind: 'stateless', module, ...more });

test('a doom is put down to its own call, among calls that run at once', async () => {
  const { calls } = await deliver(
    { module: (_, ctx) => Promise.all([ctx.lookup('Stock').doom(), ctx.lookup('Stock').look()]).then(() => {}) },
    { Stock: stateless({ doom: (ctx) => ctx.db.raw('select 1').then(ctx.setRollbackOnly), look() {} }) },
  );
  const step = (action, more = {}) => ({ action, transaction: 1, ...more });
  const ofStock = { bean: 'Stock', attribute: 'Required', depth: 1 };
  expect(calls).toEqual([
    { ...ofStock, bean: 'Orders', method: 'onMessage', depth: 0, transactions: [step('began'), step('rolled-back')] },
    {
      ...ofStock,
      method: 'doom',
      transactions: [step('joined'), step('doomed', { reason: 'setRollbackOnly was called' })],
    },
    { ...ofStock, method: 'look', transactions: [step('joined')] },
  ]);
});

test('onException shows the savepoint that lets a doomed transaction commit', async () => {
  const { lines } = await deliver(
    { module: { onMessage: (_, ctx) => ctx.lookup('Stock').read(), onException() {}, afterCommit() {} } },
    { Stock: stateless({ read: (ctx) => ctx.db('missing') }) },
  );
  expect(lines.map((line) => line.replace(/; threw.*/, ''))).toEqual([
    'Orders.onMessage [Required] began T1, committed T1',
    '  Stock.read [Required] joined T1, doomed T1 (a statement failed)',
    'Orders.onException [Required] joined T1, rolled back T1 to a savepoint',
    'Orders.afterCommit [NotSupported] no transaction',
  ]);
});

test('a refused commit is not shown as committed', async () => {
  const { lines } = await deliver({ module() {} }, {}, (app) => app.failNext('Orders', 'commit'));
  expect(lines).toEqual(['Orders.onMessage [Required] began T1, doomed T1, rolled back T1']);
});

test('a timeout rolls back every transaction that is open', async () => {
  const { lines } = await deliver(
    { module: (_, ctx) => ctx.lookup('Audit').hang(), timeout: '1s' },
    { Audit: stateless({ hang: () => new Promise(() => {}) }, { transactionAttribute: 'RequiresNew' }) },
  );
  expect(lines).toEqual([
    expect.stringMatching(/^Orders.onMessage \[Required\] began T1, rolled back T1; threw: It timed out/),
    '  Audit.hang [RequiresNew] suspended T1, began T2, rolled back T2',
  ]);
});

test('the record of a bean that loops has a limit, and a trace has calls only if asked', async () => {
  const module = async (_, ctx) => {
    for (let round = 0; round < 1100; round++) await ctx.lookup('Stock').look();
  };
  const { app, calls } = await deliver({ module }, { Stock: stateless({ look() {} }) });
  expect(calls).toHaveLength(1000);
  expect(calls[0].transactions.at(-1).action).toBe('committed');
  expect(app.trace().split('\n')).toHaveLength(2);
  expect(() => app.trace('Orders', { call: true } as never)).toThrow('no option "call"');
});

test('nothing is recorded when nobody watches', async () => {
  const enter = jest.spyOn(CallLog.prototype, 'enter');
  const beans = { Orders: { destination: '/queue/in', module: (_, ctx) => ctx.reply('done') } };
  const settings = { name: 'shop', broker: 'embedded://127.0.0.1:0', datasource: 'sqlite::memory:', beans };
  const app = await deploy(settings, { logger: { log() {} } });
  await app.request('/queue/in', 'a').finally(() => app.stop());
  expect(enter).not.toHaveBeenCalled();
  await deliver({ module() {} });
  expect(enter).toHaveBeenCalled();
});
