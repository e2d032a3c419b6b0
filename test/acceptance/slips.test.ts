import { failureOf, stateless } from '../support/beans';
import { stage } from '../support/stage';
import { until } from '../support/until';

test('a misspelt override or resource is refused, and other names are not', async () => {
  const deploy = (overrides) => stage.deploy({}, { resources: { gateway: () => 'real' } }, overrides);
  await expect(deploy({ listener: false })).rejects.toThrow('no override listener; did you mean listeners?');
  await expect(deploy({ resources: { gatway: 1 } })).rejects.toThrow('no resource gatway; did you mean gateway?');
  const app = await deploy({ resources: { gateway: 1, gateway2: 2, clock: 3 }, mine: true });
  expect(await app.transaction((ctx) => ctx.resources)).toEqual({ gateway: 1, gateway2: 2, clock: 3 });
});

test('send and request options that are misspelt, or no object, are refused', async () => {
  const app = await stage.deploy({});
  for (const [method, options, complaint] of [
    ['send', { dealy: '5s' }, 'no option dealy; did you mean delay?'],
    ['send', '5s', 'the options are "5s"; give an object'],
    ['request', { timout: 5 }, 'did you mean timeout?'],
    ['request', 5000, 'the options are 5000'],
    ['request', null, 'the options are null'],
  ] as const) {
    const failure = await failureOf(app[method](stage.queue(), 'a', options as never));
    expect(failure).toMatchObject({ code: 'MDB_UNSENDABLE', message: expect.stringContaining(complaint) });
  }
  expect(await app.send(stage.queue(), 'a', { id: 'm1', customer: 7 } as never)).toBe('m1');
});

test('reply and forward refuse options that are no object', async () => {
  let refusals;
  const module = async (_, ctx) => {
    refusals = [await failureOf(ctx.reply('a', '5s')), await failureOf(ctx.forward(stage.queue('later'), '5s'))];
  };
  const app = await stage.deploy({ Quotes: { module } });
  await app.send(stage.queue(), 'a', { replyTo: stage.queue('answers') });
  const refusal = { code: 'MDB_UNSENDABLE', message: expect.stringContaining('the options are "5s"') };
  expect(await until(() => refusals)).toMatchObject([refusal, refusal]);
});

test('a request that times out says how a listener answers', async () => {
  const app = await stage.deploy({ Quotes: { module: () => 42 } });
  await expect(app.request(stage.queue(), 'a', { timeout: 20 })).rejects.toThrow(/ctx\.reply.*not with its return/);
});

test('an unknown method, or a pause with no name, is answered with the choices', async () => {
  class Bank {
    refund = () => {};
    pay() {}
    preDestroy() {}
  }
  const app = await stage.deploy({ Bank: stateless(Bank), Orders: { module: () => {} } });
  await expect(app.lookup('Bank').nope()).rejects.toThrow(/no business method nope; it has: refund, pay$/);
  await expect(app.pause(undefined)).rejects.toThrow(/^Name a message-driven bean; .* has: Orders$/);
});

test("a deploy reports the descriptor's mistakes and the code's together, each once", async () => {
  const beans = { A: { module: () => {}, concurrency: 0 }, B: { module: class {} } };
  const { problems } = await failureOf(stage.deploy(beans, { resources: { gateway: './absent.ts' } }));
  expect(problems.map(({ cause }) => cause).sort()).toEqual([
    'concurrency is 0',
    expect.stringContaining('does not exist'),
    expect.stringContaining('has no onMessage'),
  ]);
});

test('a method that the descriptor names and the class lacks is an error if it is a near miss, else a warning', async () => {
  class Bank {
    refund = () => {};
    pay() {}
  }
  const deploy = (settings) => stage.deploy({ Bank: stateless(Bank, settings) });
  await expect(deploy({ methods: { Pay: 'Never' } })).rejects.toThrow(/Bank: methods names Pay.*did you mean pay\?/);
  await expect(deploy({ methodInterceptors: { refnud: [] } })).rejects.toThrow('did you mean refund?');
  await deploy({ methods: { '*': 'Supports', refund: 'Never', refunds: 'Never', audit: 'Never' } });
  expect(stage.logged(/no such method/)).toMatchObject([
    { level: 'warn', message: expect.stringContaining('names refunds') },
    { level: 'warn', message: expect.stringContaining('names audit') },
  ]);
});
