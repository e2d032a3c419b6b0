import { readFileSync } from 'node:fs';
import { effect, stage } from '../../support/stage';
import { until } from '../../support/until';
import { answer, button, deployWatched, goTo, page, sendEach, shown, untilCount } from './page';

/** Two containers, of which one has the console. A message dies of its `error` until that is among the `cured`. */
async function withDead(bodies) {
  const [cured, runs] = [new Set(), []];
  const Orders = {
    async module(message, ctx) {
      const { error } = message.json();
      runs.push(message.id);
      if (!cured.has(error)) ctx.deadLetter(error.replace('#', message.id));
      await effect(ctx, message.id);
    },
  };
  const watched = await deployWatched(Orders);
  await stage.deploy({ Orders });
  await sendEach(watched.app, bodies);
  await until(async () => (await watched.app.deadLetters.count()) === Object.keys(bodies).length);
  runs.length = 0;
  await watched.open('dead');
  return { ...watched, cured, runs };
}

const orders = (count, errors) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`order-${n}`, { error: errors[n % errors.length] }]));
const row = (id) => shown('#dead tbody tr', id);
const listed = () => page.locator('#dead tbody .id').allTextContents();

test('among 300, one is found and read whole, one cause is replayed, and the rest are discarded', async () => {
  const bodies = orders(300, ['Gateway down', 'No customer for #', 'Card declined']);
  const long = (bodies['order-217'] = { error: 'No customer for #', note: `${'x'.repeat(20_000)} the end` });
  const { app, cured } = await withDead(bodies);

  const seen = new Set();
  for (let first = 1; first < 300; first += 50) {
    await shown('.pager', `${first}–${first + 49} of 300`);
    await until(async () => (await listed()).filter((id) => !seen.has(id)).length === 50);
    for (const id of await listed()) seen.add(id);
    if (seen.size < 300) await button('Next').click();
  }

  await page.getByLabel('Filter dead letters').fill('order-217');
  await untilCount('#dead tbody tr', 1);
  await button('Inspect').click();
  await shown('#letter .body', JSON.stringify(long));
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Download the body').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toBe(JSON.stringify(long));
  await button('Close').click();
  await page.getByLabel('Filter dead letters').fill('');

  cured.add('No customer for #');
  await (await shown('.cause', /No customer for \*100/)).click();
  await button('Replay all 100 matching').click();
  await answer('Replay 100 dead letters?', 'Replay 100');
  await shown('#replay-report', '100 went through');
  expect(await stage.effects()).toHaveLength(100);

  await button('Every cause').click();
  await button('Discard all 200').click();
  await answer('Discard 200 dead letters?', 'Cancel');
  expect(await app.deadLetters.count()).toBe(200);
  await button('Discard all 200').click();
  await shown('dialog', 'Discard 200');
  await sendEach(app, { late: { error: 'Gateway down' } });
  await stage.untilDead(app, 201);
  await answer('Discard 200 dead letters?', 'Discard 200');
  await shown('#notice p', 'Discarded 200');
  expect(await app.deadLetters()).toMatchObject([{ messageId: 'late' }]);
});

test('a double click replays one, whose row stays and says how it ended', async () => {
  const { cured, runs } = await withDead(orders(4, ['Gateway down', 'Card declined']));
  await row('order-0');
  const before = await listed();
  cured.add('Gateway down');
  await button('Replay', await row('order-0')).dblclick({ delay: 100 });
  await shown('#dead tbody tr', /order-0.*went through/);
  await button('Replay', await row('order-1')).dblclick();
  await shown('#dead tbody tr', /order-1.*failed again.*Card declined/);
  await shown('#replay-report', '1 failed again');
  await button('Discard all 2').waitFor();
  expect([runs, await listed()]).toEqual([['order-0', 'order-1'], before]);
  expect(await page.evaluate(() => document.activeElement.closest('tr').textContent)).toContain('order-1');
});

test('a selection is discarded only after a question with its count', async () => {
  const { app } = await withDead(orders(3, ['Gateway down']));
  for (const id of ['order-0', 'order-2']) await page.getByLabel(`Select ${id}`).check();
  await button('Discard 2 selected').dblclick();
  await shown('dialog', 'Discard 2 dead letters?');
  expect(await app.deadLetters.count()).toBe(3);
  await button('Discard 2').dblclick();
  await untilCount('#dead tbody tr', 1);
  expect(await app.deadLetters()).toMatchObject([{ messageId: 'order-1' }]);

  await button('Discard').click();
  await answer('Discard 1 dead letter?', 'Discard 1');
  await shown('#dead tbody tr', /order-1.*discarded/);
  expect(await app.deadLetters()).toEqual([]);
});

test('a whole id finds one letter, which is corrected, and the filter outlasts Back and a reload', async () => {
  const { app, cured } = await withDead(orders(120, ['HTTP 402', 'HTTP 404', 'HTTP 503']));
  for (const status of [402, 404, 503]) await shown('.cause', `HTTP ${status}40`);
  await (await shown('.cause', 'HTTP 404')).click();
  await page.getByLabel('Filter dead letters').fill('order-1');
  await button('Discard all 1 matching').waitFor();

  await page.locator('#dead tbody .id').click();
  await shown('#history', 'dead-lettered');
  await page.goBack();
  await button('Discard all 1 matching').waitFor();
  await page.reload();
  await shown('.cause[aria-pressed=true]', 'HTTP 404');
  expect([await page.getByLabel('Filter dead letters').inputValue(), await listed()]).toEqual(['order-1', ['order-1']]);

  cured.add('none');
  await button('Inspect').click();
  await button('Correct and replay…').click();
  await page.getByLabel('Corrected body').fill('{ "error": "none" }');
  await page.getByLabel('Headers to change').fill('mdb-id=other');
  await button('Replay with these changes').click();
  await shown('#correction output', 'keeps its id');
  await page.getByLabel('Headers to change').fill('');
  await button('Replay with these changes').click();
  await shown('#dead tbody tr', /order-1.*went through/);
  expect([await stage.effects(), await app.deadLetters.count()]).toEqual([['order-1'], 119]);

  await button('Refresh').click();
  await shown('#dead .note', 'No dead letter has the id order-1');
});

test('with several modules, a badge leads to the module that has the letters', async () => {
  const { admin, open } = await deployWatched({ module() {} });
  const destination = stage.queue('billing');
  const billing = await admin.deploy({ module: (_, ctx) => ctx.deadLetter('No'), destination }, { name: 'billing' });
  await sendEach(billing, { a: 'a', b: 'b' }, destination);
  await open();
  await shown('header nav', 'Dead letters 2');
  await goTo('Dead letters');
  await shown('#module-tabs [aria-current]', 'billing 2');
  await untilCount('#dead tbody tr', 2);
});
