import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { deliveryMachine } from '../../../container/delivery/machine';
import { runShop } from '../../support/console-shop.cjs';
import { launchChromium } from './browser.cjs';

let browser, page, shop, faults, requested;

beforeAll(async () => (browser = await launchChromium()));
afterAll(() => browser.close());

async function open(options?, credentials?) {
  shop = await runShop(options);
  page = await browser.newPage({ viewport: { width: 1400, height: 900 }, httpCredentials: credentials });
  [faults, requested] = [[], []];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('request', (request) => requested.push(request.url()));
  await page.goto(shop.url);
  await shown('.bean', 'Orders');
}

afterEach(async () => {
  await Promise.all([page.close(), shop.stop()]);
  expect(faults).toEqual([]);
});

async function shown(selector, hasText) {
  const found = page.locator(selector, { hasText }).first();
  await found.waitFor();
  return found;
}

const press = (name) => page.getByRole('button', { name, exact: true }).click();
const data = (selector, name) => page.$$eval(selector, (nodes, name) => nodes.map((node) => node.dataset[name]), name);

test('the page draws the real machine, explains a state, and needs no network', async () => {
  await open();
  expect((await data('.state', 'state')).sort()).toEqual(Object.keys(deliveryMachine.config.states).sort());
  await page.hover('[data-state=committing]');
  const help = await shown('#state-help', deliveryMachine.config.states.committing.description);
  expect(await help.textContent()).toContain('IN_DOUBT [doubtedBefore] → rollingBack');
  expect(requested.filter((url) => !url.startsWith(shop.url))).toEqual([]);
});

test('a message sent from the form is followed, and a picked attempt shows its path and why', async () => {
  await open();
  await page.getByLabel('Body').fill('{ "failures": 1 }');
  await page.getByLabel('Headers').fill('region = north');
  await page.getByLabel('Id,').fill('order-1');
  await press('Send');
  await shown('#sent', 'Sent as order-1');
  await shown('#detail', 'acknowledged');

  await (await shown('.delivery', 'rolled-back')).click();
  await shown('.why', /The payment gateway timed out.*Attempt 1 failed/);
  await shown('#detail', 'region: north');
  const path = await page.locator('.steps b').allTextContents();
  expect(path.slice(-4)).toEqual(['invoking', 'rollingBack', 'retrying', 'waiting']);
  expect((await data('.state.taken', 'state')).sort()).toEqual(path.toSorted());
  const arrows = path.slice(1).map((state, index) => `${path[index]} ${state}`);
  expect((await data('#arrows .taken', 'arrow')).sort()).toEqual(arrows.sort());

  await page.selectOption('#filter', 'committed');
  expect(await page.locator('.delivery .badge').allTextContents()).toEqual(['committed']);
  await page.getByLabel('Destination').fill('orders');
  await press('Send');
  await shown('#sent', 'not a destination');
});

test('a paused bean takes nothing until it is resumed', async () => {
  await open();
  await press('Pause Orders');
  await shown('.bean', 'paused');
  await shop.send('/queue/orders', {});
  await shop.send('/queue/shipping', {});
  await shown('.delivery', 'Shipping');
  expect(await page.locator('.delivery').count()).toBe(1);
  await press('Resume Orders');
  await shown('.bean', '1 committed');
});

test('waiting messages and gaps are listed, and a dead letter is replayed', async () => {
  await open();
  await shop.send('/queue/orders', { preorder: true }, 'order-1');
  await shop.send('/queue/ledger', { account: 'A-7', number: 4 });
  await shop.send('/queue/orders', { refuse: 'No such customer' }, 'order-2');
  await shown('#waiting tr', /order-1.*from now/);
  await shown('#gaps tr', /A-7.*1–3/);
  await shown('#dead tr', /order-2.*No such customer/);
  await press('Replay');
  await shown('#dead', 'No message has died');
  await shown('.delivery', /order-2.*committed/);
});

test('markup in a body, an id, a key or an error stays text', async () => {
  await open();
  const markup = '<em>loud</em>';
  await shop.send('/queue/orders', { refuse: markup }, markup);
  await shop.send('/queue/ledger', { account: markup, number: 2 }, markup);
  await (await shown('.delivery', 'dead-lettered')).click();
  for (const place of ['#detail .reason', '#detail .body', '#dead', '#waiting', '#gaps']) await shown(place, markup);
  await press('Inspect');
  await shown('#letter .body', markup);
  expect(await page.locator('em').count()).toBe(0);
});

test('another site can neither read, act nor frame', async () => {
  await open();
  const site = createServer((_, response) => response.setHeader('content-type', 'text/html').end('<p>Elsewhere'));
  await once(site.listen(0, '127.0.0.1'), 'listening');
  try {
    await page.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}/`);
    const results = await page.evaluate(async (url) => {
      const post = { method: 'POST', body: JSON.stringify({ module: 'shop', bean: 'Orders' }) };
      const tries = await Promise.allSettled([
        fetch(`${url}api/overview`),
        fetch(`${url}api/pause`, { ...post, headers: { 'content-type': 'application/json' } }),
        fetch(`${url}api/pause`, { ...post, mode: 'no-cors' }),
      ]);
      return tries.map(({ status }) => status);
    }, shop.url);
    expect(results.slice(0, 2)).toEqual(['rejected', 'rejected']);
    expect((await (await fetch(`${shop.url}api/overview`)).json()).modules[0].beans[0].paused).toBe(false);

    await page.setContent(`<iframe src="${shop.url}"></iframe>`);
    expect(await page.frames()[1].locator('#chart').count()).toBe(0);
  } finally {
    site.close().closeAllConnections();
  }
});

test('the token works as a password, and the page says when the container has gone', async () => {
  await open({ env: { MDB_ADMIN_TOKEN: 'secret' } }, { username: 'anyone', password: 'secret' });
  await press('Pause Orders');
  await shown('.bean', 'paused');
  await shop.stop();
  await shown('#problems', 'does not answer');
});
