import { CrashError, exploreCrashes, testContainer, testContainers } from 'mdb-container/testing';

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((app) => app.stop())));

async function deployAll(descriptors, options?) {
  const apps = await testContainers(descriptors, options);
  opened.push(...apps);
  return apps;
}

const createTable = (ctx) => ctx.db.raw('create table if not exists rows (id text)');
const rowsOf = (app) => app.db('rows').pluck('id');

/** Stores what it gets, and sends it on. */
function relay(name, from, to?, options = {}) {
  const module = {
    postConstruct: createTable,
    async onMessage(message, ctx) {
      await ctx.db('rows').insert({ id: message.text() });
      if (to) await ctx.send(to, message.text(), options);
    },
  };
  return { name, beans: { Relay: { module, destination: from } } };
}

const orders = relay('orders', '/queue/orders', '/topic/placed', { delay: '1h' });
const billing = relay('billing', '/topic/placed');

test('settle and advance on one container cover the other, and each has a database of its own', async () => {
  const [shop, accounts] = await testContainers([orders, billing]);
  opened.push(shop, accounts);
  await shop.send('/queue/orders', 'a');
  await accounts.settle();
  expect([await rowsOf(shop), await rowsOf(accounts)]).toEqual([['a'], []]);

  await accounts.advance('1h');
  expect([await rowsOf(shop), await rowsOf(accounts)]).toEqual([['a'], ['a']]);
  expect(shop.now()).toBe(accounts.now());
  expect([shop.sent('/topic/placed').length, accounts.sent('/topic/placed').length]).toEqual([1, 0]);
});

test('one container may crash or stop while the others go on', async () => {
  const [shop, accounts] = await deployAll([orders, billing]);
  accounts.crashAt('Relay', 'committing');
  for (const id of ['a', 'b']) await shop.send('/queue/orders', id);
  await shop.drain();
  expect([shop.crashed, accounts.crashed, await rowsOf(accounts)]).toEqual([false, true, []]);

  await shop.stop();
  await accounts.restart();
  await accounts.drain();
  expect((await rowsOf(accounts)).sort()).toEqual(['a', 'b']);
});

test('containers of one module share its database, so a repeat takes effect once', async () => {
  const { beans } = relay('', '/queue/in');
  const descriptor = { beans };
  const [first, second] = await deployAll([descriptor, descriptor]);
  for (let count = 0; count < 6; count++) await first.send('/queue/in', 'a', { id: 'same' });
  await second.drain();
  expect([await rowsOf(first), await rowsOf(second)]).toEqual([['a'], ['a']]);
  expect([first, second].map((app) => app.deliveries().length > 0)).toEqual([true, true]);
});

test('a loop through two modules is found', async () => {
  const modules = [relay('ping', '/queue/ping', '/queue/pong'), relay('pong', '/queue/pong', '/queue/ping')];
  const [app] = await deployAll(modules, { loopLimit: 10 });
  await app.send('/queue/ping', 'ball');
  await expect(app.drain()).rejects.toMatchObject({ code: 'MDB_ENDLESS_LOOP' });
});

test('each module gets the bean overrides that are its own, and one that is nobody’s is refused', async () => {
  const audit = { beans: { Audit: { module: () => {}, destination: '/queue/audit' } } };
  const seen = [];
  const Audit = { onMessage: (message) => void seen.push(message.text()) };
  const [app] = await deployAll([orders, audit], { beans: { Audit } });
  await app.send('/queue/audit', 'a');
  await app.settle();
  expect(seen).toEqual(['a']);
  await expect(testContainers([orders, audit], { beans: { Nobody: Audit } })).rejects.toThrow(/Nobody.*no bean/);
});

test('a list that is empty, or whose second module does not deploy, is refused', async () => {
  await expect(testContainers([])).rejects.toMatchObject({ code: 'MDB_BAD_ARGUMENT' });
  await expect(testContainers([orders, { beans: { Lost: {} } }])).rejects.toThrow(/Lost/);
});

test('exploreCrashes crashes each module in turn', async () => {
  const survived = await exploreCrashes(
    [orders, billing],
    ([shop]) => shop.send('/queue/orders', 'a'),
    async ([shop, accounts]) => expect([await rowsOf(shop), await rowsOf(accounts)]).toEqual([['a'], ['a']]),
  );
  const committing = survived.filter(({ state }) => state === 'committing');
  expect(committing.map(({ module, bean }) => `${module} ${bean}`)).toEqual(['orders Relay', 'billing Relay']);
});

test('exploreCrashes names the module in which a crash does harm', async () => {
  const unsafe = { ...billing, beans: { Relay: { ...billing.beans.Relay, transactionType: 'Bean' } } };
  const error = await exploreCrashes(
    [orders, unsafe],
    ([shop]) => shop.send('/queue/orders', 'a'),
    async ([, accounts]) => expect(await rowsOf(accounts)).toEqual(['a']),
  ).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(CrashError);
  expect(error.message).toMatch(/after a crash as billing\/Relay entered[^]*orders:\n[^]*billing:\n/);
});

test('the objects given to start are still the beans after a restart', async () => {
  const seen = [];
  const app = await testContainer(billing, { start: false });
  opened.push(app);
  await app.send('/topic/placed', 'a');
  await app.restart();
  await app.drain();
  expect(app.deliveries()).toEqual([]);

  await app.start({ beans: { Relay: { onMessage: (message) => void seen.push(message.text()) } } });
  await app.settle();
  await app.restart();
  await app.send('/topic/placed', 'b');
  await app.settle();
  expect(seen).toEqual(['a', 'b']);
});
