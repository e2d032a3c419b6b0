import { foreignClient, names } from '../support/messaging';
import { effect, latch, stage } from '../support/stage';
import { until } from '../support/until';

test('a BMT message that began in the only container does not run again in a second that starts meanwhile', async () => {
  const [started, finish] = [[], latch()];
  stage.defer(finish.open);
  const onMessage = async (message, ctx) => {
    started.push(message.id);
    if (message.id === 'twice') await finish;
    await effect(ctx, message.id);
  };
  const beans = { Orders: { transactionType: 'Bean', prefetch: 1, module: { onMessage } } } as const;
  const client = await foreignClient();
  const send = (id) => client.send(stage.queue(), id, { 'mdb-id': id });
  const first = await stage.deploy(beans);
  await send('twice');
  await until(() => started.length === 1);
  const second = await stage.deploy(beans);
  await send('twice');
  await until(() => second.health().beans.Orders.buffered === 1 || started.length > 1);
  expect([started, second.health().beans.Orders.state]).toEqual([['twice'], 'standby']);

  finish.open();
  await until(() => second.health().beans.Orders.state === 'running');
  await first.stop();
  for (const id of names('later', 2)) await send(id);
  await stage.untilSettled(second, 3);
  expect(started).toEqual(['twice', 'later1', 'later2']);
});
