import { AUDIT, EXPLAINED } from '../../support/explained-beans';
import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { startConsole } from './support';

test.each(Object.entries(EXPLAINED))('the words and the database agree on a bean that %s', async (_, expected) => {
  const admin = await startConsole();
  const app = await admin.deploy(expected.bean, {}, { Audit: AUDIT });
  await app.send(stage.queue(), 'a');
  const record = await until(async () => (await admin.history()).find(({ why }) => expected.why.test(why)));
  expect([record.tone, await stage.effects()]).toEqual([expected.tone, expected.rows]);
});

test('a due time is the stored one, and is not given where pauseAfter decides', async () => {
  const admin = await startConsole();
  const app = await admin.deploy({
    ...EXPLAINED.pausesItself.bean,
    pauseAfter: { failures: 2, probeEvery: '1h' },
    redelivery: { delay: '1m' },
    concurrency: 1,
  });
  for (const id of ['a', 'b']) await app.send(stage.queue(), id, { id });
  await until(async () => (await admin.history()).length === 2);
  const [retried, excused] = await admin.history();
  const stored = (await stage.stored.waiting()).find(({ messageId }) => messageId === retried.messageId);
  expect([retried.dueAt, excused.dueAt]).toEqual([stored.dueAt, undefined]);
});
