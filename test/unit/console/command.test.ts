import { execFile } from 'node:child_process';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CLI, runShop, writeShop } from '../../support/console-shop.cjs';
import { until } from '../../support/until';

const running = [];
afterEach(() => Promise.all(running.splice(0).map((shop) => shop.stop())));

async function start(options?) {
  running.push(await runShop(options));
  return running.at(-1);
}

function untilScraped({ url }, pattern) {
  return until(async () => pattern.test(await (await fetch(`${url}metrics`)).text()));
}

test('the built console serves its page on loopback, follows a redeployment, and lets the process end', async () => {
  const shop = await start({ args: ['--admin', '0', '--watch'] });
  expect(shop.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
  expect((await fetch(`${shop.url}main.mjs`)).headers.get('content-type')).toMatch(/^text\/javascript/);
  await shop.send('/queue/orders', {});
  await untilScraped(shop, /bean="Orders",outcome="committed"} 1/);

  appendFileSync(
    join(shop.directory, 'mdb.yaml'),
    '  Returns: { module: ./beans.cjs#Ledger, destination: /queue/returns }\n',
  );
  await untilScraped(shop, /mdb_in_flight{module="shop",bean="Returns"}/);
  await shop.send('/queue/orders', {});
  await untilScraped(shop, /bean="Orders",outcome="committed"} 2/);
  expect(await shop.stop()).toBe(0);
});

test('the token comes from MDB_ADMIN_TOKEN and stays out of the log', async () => {
  const { url, lines } = await start({ args: ['--admin', '127.0.0.1:0'], env: { MDB_ADMIN_TOKEN: 'hunter2' } });
  expect((await fetch(url)).status).toBe(401);
  expect((await fetch(url, { headers: { authorization: 'Bearer hunter2' } })).status).toBe(200);
  expect(lines.join()).not.toContain('hunter2');
});

test.each([
  [['--admin', '0.0.0.0:0'], /exited with 1: .*needs a token; set MDB_ADMIN_TOKEN/],
  [['--admin', '0', '--admin-host', '::'], /needs a token/],
  [['--admin-host', '127.0.0.1'], /goes with --admin PORT/],
  [['--admin', '70000'], /PORT or HOST:PORT/],
])('mdb run %j is refused', async (args, cause) => {
  await expect(start({ args })).rejects.toThrow(cause);
});

test('a port in use is named', async () => {
  const { port } = new URL((await start()).url);
  await expect(start({ args: ['--admin', port] })).rejects.toThrow(`127.0.0.1:${port}: the port is in use`);
});

test.each([
  [[], false],
  [['--admin', '0'], true],
])('with the flags %j, that the console and prom-client are loaded is %s', async (args, loaded) => {
  const directory = writeShop();
  const spy = join(directory, 'spy.cjs');
  writeFileSync(spy, "process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')));");
  const shop = await start({ args, directory, env: { NODE_OPTIONS: `--require ${JSON.stringify(spy)}` } });
  await shop.stop();
  const has = (part) => shop.lines.some((line) => line.includes(part));
  expect([has('/delivery/machine.js'), has('/prom-client/'), has('/container/tools/console/')]).toEqual([
    true,
    loaded,
    loaded,
  ]);
});

test('mdb status and a corrected replay need the database alone', async () => {
  const shop = await start();
  const mdb = async (...args) =>
    (await promisify(execFile)(process.execPath, [CLI, ...args], { cwd: shop.directory })).stdout;
  await shop.send('/queue/orders', { refuse: 'No such customer' });
  await shop.send('/queue/ledger', { account: 'a', number: 3 });
  await untilScraped(shop, /dead_letters{module="shop",bean="Orders"} 1[^]*gaps{module="shop",bean="Ledger"} 1/);
  const descriptor = readFileSync(join(shop.directory, 'mdb.yaml'), 'utf8');
  writeFileSync(join(shop.directory, 'bare.yaml'), descriptor.replaceAll('beans.cjs', 'absent.cjs'));
  await mdb('pause', 'Shipping');

  expect(JSON.parse(await mdb('status', 'bare.yaml', '--json'))).toMatchObject({
    module: 'shop',
    containers: [{ id: expect.any(String), host: hostname(), pid: shop.child.pid, startedAt: expect.any(String) }],
    beans: [
      { name: 'Orders', dead: 1, waiting: 0, lastProcessedAt: null },
      { name: 'Shipping', paused: true },
      { name: 'Ledger', waiting: 1, gaps: 1 },
    ],
    outbox: [],
  });
  expect(await mdb('status')).toMatch(/WAITING +DEAD +GAPS.*\nOrders +\/queue\/orders +no +0 +1 +0/);

  const [{ messageId }] = JSON.parse(await mdb('dead', 'list', '--json'));
  writeFileSync(join(shop.directory, 'order.json'), '{ "item": "kettle" }');
  expect(await mdb('dead', 'replay', messageId, '--file', 'order.json')).toBe('Replayed 1 dead letter.\n');
  await untilScraped(shop, /deliveries_total{module="shop",bean="Orders",outcome="committed"} 1/);
});
