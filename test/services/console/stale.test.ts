import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { button, page, shown, startShop, untilCount, visit } from './page';

async function untilStale() {
  await shown('#problems', /does not answer.*stale/);
  await shown('#modules', 'unknown');
  expect(await page.locator('#modules [data-tone=good]').count()).toBe(0);
  expect(await button('Pause Orders').getAttribute('aria-disabled')).toBe('true');
}

async function untilFresh() {
  await shown('#modules .badge[data-tone=good]', 'up');
  await untilCount('#problems p, #notice p, main.stale', 0);
}

test('a frozen or killed process makes the page stale, and nothing old outlasts a restart', async () => {
  const shop = await startShop();
  await shop.send('/queue/ledger', { account: 'A-7', number: 1 }, 'before');
  await visit(shop.url);
  await (await shown('.delivery', 'before')).click();

  // A request that would wait its usual 30 s fails this.
  page.setDefaultTimeout(15_000);
  shop.child.kill('SIGSTOP');
  await untilStale();
  shop.child.kill('SIGCONT');
  await untilFresh();

  await page.route('**/api/pause', (route) => route.abort());
  await button('Pause Orders').click();
  await shown('#notice p', 'Failed to fetch');
  shop.child.kill('SIGKILL');
  await untilStale();
  const again = await startShop({ args: ['--admin', new URL(shop.url).port] });
  await again.send('/queue/ledger', { account: 'A-8', number: 1 }, 'after');
  await untilFresh();
  await shown('#detail', 'after');
  expect(await page.locator('.delivery .id').allTextContents()).toEqual(['after']);
});

test('under --watch, a refused edit shows until the files run again', async () => {
  const shop = await startShop({ args: ['--admin', '0', '--watch'] });
  await visit(shop.url);
  const file = join(shop.directory, 'mdb.yaml');
  const descriptor = readFileSync(file, 'utf8');
  writeFileSync(file, descriptor.replace('maxDeliveries', 'maxDeliverys'));
  await shown('#problems', /the old one keeps running.*maxDeliverys/s);
  await shown('#modules .badge[data-tone=warn]', 'outdated');
  writeFileSync(file, descriptor);
  await untilFresh();
});
