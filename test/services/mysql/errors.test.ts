import { names, sendAll } from '../../support/messaging';
import { effect, stage } from '../../support/stage';

const ONE_ATTEMPT = { redelivery: { maxDeliveries: 1 } };
const raise = (ctx, errno, text = 'raised') =>
  ctx.db.raw(`signal sqlstate 'HY000' set mysql_errno = ${errno}, message_text = '${text}'`);

test('errors are transient by what they mean, also where a number has two meanings', async () => {
  const app = await stage.deploy({});
  const errors = [
    [1020, 'Record has changed since last read', true],
    [3101, 'Plugin instructed the server to rollback the current transaction', true],
    [3100, 'Error on observer while running replication hook', true],
    [1290, 'The server is running with the --super-read-only option', true],
    [1290, 'The server is running with the --secure-file-priv option', false],
    [1030, 'Got error 28 from storage engine', true],
    [1030, 'Got error 139 from storage engine', false],
    [4031, 'Disconnected because of inactivity. See wait_timeout', true],
    [4031, 'Referenced trigger does not exist', false],
    [1062, 'Duplicate entry', false],
  ];
  const found = [];
  for (const [errno, text] of errors) {
    const note = (ctx) => (error) => found.push([errno, text, ctx.isTransient(error)]);
    await app.transaction((ctx) => raise(ctx, errno, text).catch(note(ctx))).catch(() => {});
  }
  expect(found).toEqual(errors);
});

test.each([1020, 3101])('the conflict %d spends no attempt', async (errno) => {
  let runs = 0;
  const module = (message, ctx) => (runs++ === 0 ? raise(ctx, errno) : effect(ctx, message));
  await sendAll(await stage.deploy({ B: { module, ...ONE_ATTEMPT } }), ['a']);
  expect(await stage.untilEffects(1)).toEqual(['a']);
});

test('under a limit on connections, deliveries share those that there are', async () => {
  const user = `${stage.name}@'127.0.0.1'`;
  await stage.db.raw(`create user ${user} with max_user_connections 6`);
  stage.defer(() => stage.db.raw(`drop user ${user}`));
  await stage.db.raw(`grant all on ${stage.name}.* to ${user}`);
  const module = (message, ctx) => ctx.db.raw('do sleep(0.02)').then(() => effect(ctx, message));
  const datasource = Object.assign(new URL(stage.datasource), { username: stage.name }).href;
  const app = await stage.deploy({ B: { module, concurrency: 16, ...ONE_ATTEMPT } }, { datasource });
  await sendAll(app, names('m', 100));
  expect(await stage.untilEffects(100)).toHaveLength(100);
  expect(stage.logged(/refused a further connection/)).toHaveLength(1);
  expect(stage.logged(/is unavailable|rolled back|Dead letter/)).toEqual([]);
});
