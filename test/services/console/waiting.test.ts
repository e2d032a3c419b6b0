import { effect, latch, stage } from '../../support/stage';
import { until } from '../../support/until';
import { answer, button, deployWatched, page, polled, sendEach, shown, untilCount } from './page';

const ordering = { key: 'body.account', sequence: 'body.number' };

test('a gap is not skipped while its bean is paused, since the missing messages may be waiting', async () => {
  const { app, open } = await deployWatched({
    module: (message, ctx) => effect(ctx, message.id).then(() => {}),
    ordering,
  });
  await sendEach(app, { third: { account: 'A', number: 3 } });
  await open('waiting');
  await shown('#gaps tr', /1–2.*It has not been received/);
  await app.pause('Orders');
  await sendEach(app, { first: { account: 'A', number: 1 }, second: { account: 'A', number: 2 } });
  await shown('#gaps tr', 'Orders is paused, so it may be on the broker');
  await button('Skip').click();
  await answer('Skip 2 numbers of A?', 'Skip 2 numbers');
  await shown('#notice p', /Nothing was skipped. Resume it/);
  await app.resume('Orders');
  expect([await stage.untilEffects(3), await app.deadLetters()]).toEqual([['first', 'second', 'third'], []]);
});

test('nor is a gap skipped while its bean is behind, but it is once the bean has caught up', async () => {
  const release = latch();
  const { app, open } = await deployWatched({
    module: (message, ctx) => release.then(() => effect(ctx, message.id)).then(() => {}),
    ordering,
    concurrency: 1,
  });
  await sendEach(app, { third: { account: 'A', number: 3 } });
  await until(async () => (await app.gaps()).length === 1);
  const headers = { timestamp: Date.now() - 60_000 };
  await app.send(stage.queue(), { account: 'B', number: 1 }, { id: 'slow', headers });
  await sendEach(app, { first: { account: 'A', number: 1 } });
  await until(() => app.health().beans.Orders.buffered === 1);
  await open('waiting');
  await shown('#gaps tr', 'Orders is behind, so it may be on the broker');
  await polled('status', 3);
  await button('Skip').click();
  await answer('Skip 2 numbers of A?', 'Skip 2 numbers');
  await shown('#notice p', /Orders is behind.*Nothing was skipped/);

  release.open();
  await shown('#gaps tr', /^AOrders2\d.*It has not been received/);
  await button('Skip').click();
  await answer('Skip 1 number of A?', 'Skip 1 number');
  expect([await stage.untilEffects(3), await app.deadLetters()]).toEqual([['slow', 'first', 'third'], []]);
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
  await shown('#waiting', '1–50 and more');
  await shown('#waiting tbody tr', /^entry-(\d+)OrdersA-\1(4)in its turn/);
  await shown('#gaps .pager', '1–50 and more');
  await button('Next', page.locator('#gaps')).click();
  await untilCount('#gaps tbody tr', 10);
  await button('Next', page.locator('#waiting')).click();
  await shown('#waiting .pager', '51–60 of 60');
  await page.getByLabel('Search waiting').fill('entry-58');
  await untilCount('#waiting tbody tr', 1);

  await page.getByLabel('Filter gaps').fill('A-57');
  await untilCount('#gaps tbody tr', 1);
  await button('Skip').click();
  await answer('Skip 3 numbers of A-57?', 'Skip 3 numbers');
  await shown('#gaps', 'No key with a gap matches');
  expect(await stage.untilEffects(1)).toEqual(['entry-57']);
  expect(await page.evaluate(() => document.activeElement.id)).toBe('gaps');
});

test('times have dates and zones, durations have fitting units, and ids are whole', async () => {
  const { app, open } = await deployWatched({ module: (_, ctx) => ctx.defer('20h') });
  await sendEach(app, { 'order-4711-created': 'a', 'order-4712-created': 'b' });
  await open('', { timezoneId: 'Asia/Tokyo' });
  const date = String.raw`\d+ \w+( \d{4})?, \d\d:\d\d:\d\d GMT\+9`;
  for (const id of ['order-4711-created', 'order-4712-created']) await shown('.delivery', new RegExp(`${id}.*${date}`));
  await shown('.why', new RegExp(`deferred for 20 h.*due on ${date}`));
  await page.getByRole('link', { name: 'Waiting' }).click();
  await shown('#waiting tbody tr', new RegExp(`in (19 h 59 min|20 h), ${date}.*deferred for 20 h`));
});
