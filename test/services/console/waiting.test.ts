import { effect, latch, stage } from '../../support/stage';
import { until } from '../../support/until';
import { answer, button, deployWatched, page, sendEach, shown, untilCount, visit } from './page';

const ordering = { key: 'body.account', sequence: 'body.number' };

test('a container shows the messages that it holds, and a pause reaches every container', async () => {
  const finish = latch();
  const bean = { concurrency: 1, module: (message, ctx) => finish.then(() => effect(ctx, message.id)).then(() => {}) };
  const first = await deployWatched(bean);
  stage.defer(finish.open);
  await sendEach(first.app, { 'order-1': 'a', 'order-2': 'b', 'order-3': 'c' });
  await first.open('waiting');
  await untilCount('#held tbody tr', 2);
  expect(await page.locator('#held .id').allTextContents()).toEqual(['order-2', 'order-3']);
  finish.open();
  await stage.untilEffects(3);

  const second = await deployWatched(bean);
  await page.getByRole('link', { name: 'Activity' }).click();
  await button('Pause Orders').click();
  await until(() => second.app.health().beans.Orders.paused);
  await sendEach(first.app, { 'order-4': 'd' });
  await visit(second.admin.url);
  await page.getByRole('link', { name: 'Waiting' }).click();
  await shown('#held', 'Orders is paused');
  await page.getByRole('link', { name: 'Activity' }).click();
  await button('Resume Orders').click();
  await stage.untilEffects(4);
});

test('gaps are paged, found by key and skipped, and a waiting message shows its key', async () => {
  const { app, open } = await deployWatched({
    module: (message, ctx) => effect(ctx, message.id).then(() => {}),
    ordering,
  });
  const entries = Array.from({ length: 60 }, (_, n) => [`entry-${n}`, { account: `A-${n}`, number: 4 }]);
  await sendEach(app, Object.fromEntries(entries));
  await until(async () => (await app.gaps()).length === 60);
  await open('waiting');
  await shown('#waiting', 'The first 50 of 60');
  await shown('#waiting tbody tr', /^entry-(\d+)OrdersA-\1(4)in its turn/);
  await shown('#gaps .pager', '1–50 of 60');
  await button('Next').click();
  await untilCount('#gaps tbody tr', 10);

  await page.getByLabel('Filter gaps').fill('A-57');
  await untilCount('#gaps tbody tr', 1);
  await button('Skip').click();
  await answer('Skip 3 numbers of A-57?', 'Skip 3 numbers');
  await shown('#gaps', 'No key with a gap matches');
  expect(await stage.untilEffects(1)).toEqual(['entry-57']);
  expect(await page.evaluate(() => document.activeElement.id)).toBe('gaps');
});

test('times have dates, durations have fitting units, and ids are whole', async () => {
  const { app, open } = await deployWatched({ module: (_, ctx) => ctx.defer('20h') });
  await sendEach(app, { 'order-4711-created': 'a', 'order-4712-created': 'b' });
  await open();
  const date = String.raw`\d+ \w+( \d{4})?, \d\d:\d\d:\d\d`;
  for (const id of ['order-4711-created', 'order-4712-created']) await shown('.delivery', new RegExp(`${id}.*${date}`));
  await shown('.why', new RegExp(`deferred for 20 h.*due on ${date}`));
  await page.getByRole('link', { name: 'Waiting' }).click();
  await shown('#waiting tbody tr', new RegExp(`in (19 h 59 min|20 h), ${date}.*deferred for 20 h`));
});
