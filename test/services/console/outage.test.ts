import { onPostgres, stage } from '../../support/stage';
import { TcpProxy } from '../../support/tcp-proxy';
import { until } from '../../support/until';
import { startConsole } from '../../unit/console/support';
import { answer, button, deployWatched, goTo, page, polled, sendEach, shown, untilCount } from './page';

test.each(['down', 'stall'])('scrapes and the page outlast a PostgreSQL outage (%s)', async (fault) => {
  if (!onPostgres) throw new Error('Set MDB_TEST_DATABASE to a postgres:// URL');
  const proxy = await TcpProxy.start(stage.datasource);
  stage.defer(() => proxy.close());
  const admin = await startConsole();
  const app = await admin.deploy({ module: (_, ctx) => ctx.defer('1h') }, { datasource: proxy.url });
  const waiting = async () => (await admin.read('overview')).modules[0].waiting;
  await app.send(stage.queue(), 'a', { id: 'a' });
  await until(async () => (await waiting()).length);
  await until(async () => (await admin.scrape())['mdb_waiting_messages{bean="Orders"}']);

  proxy[fault]();
  await until(async () => (await admin.scrape()).mdb_stored_age_seconds > 3);
  expect((await admin.scrape())['mdb_waiting_messages{bean="Orders"}']).toBe(1);
  expect(await waiting()).toMatchObject([{ messageId: 'a', deferrals: 1, dueAt: expect.any(Number) }]);
  expect((await admin.get('healthz')).status).toBe(200);

  proxy.restore();
  await until(async () => (await admin.scrape()).mdb_stored_age_seconds < 1);
});

test('with the database cut, no list claims to be empty, and the error of a replay stays', async () => {
  const proxy = await TcpProxy.start(stage.datasource);
  stage.defer(() => proxy.close());
  const { app, open } = await deployWatched(
    { module: (_, ctx) => ctx.deadLetter('No') },
    {},
    { datasource: proxy.url },
  );
  await sendEach(app, { a: 'a' });
  await open('dead');
  await shown('#dead tbody tr', 'No');
  proxy.down();
  await button('Replay').click();
  await shown('#modules', 'no database');
  await polled('status');
  expect(await page.locator('#notice p[data-tone=bad]').count()).toBe(1);

  await goTo('Waiting');
  for (const panel of ['#gaps', '#waiting', '#outbox']) await shown(panel, /could not be read.*Not known/);
  proxy.restore();
  await shown('#waiting', 'No message is waiting');
});

test('a loss of commits shows until it is acknowledged', async () => {
  const { open } = await deployWatched({ module() {} });
  const { pulses } = await stage.stored.of(stage.name);
  await pulses.noteLost({ from: new Date('2030-01-01T10:00Z'), to: new Date('2030-01-01T10:05Z') });
  await open();
  await button('Acknowledge', await shown('#problems p', '2030-01-01T10:05')).click();
  await answer('Acknowledge the lost commits?', 'Acknowledge');
  await untilCount('#problems p', 0);
  expect(await pulses.lost()).toBeUndefined();
});
