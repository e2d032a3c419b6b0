import { onPostgres, stage } from '../../support/stage';
import { TcpProxy } from '../../support/tcp-proxy';
import { until } from '../../support/until';
import { startConsole } from '../../unit/console/support';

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
