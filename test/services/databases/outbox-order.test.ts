import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { tamper } from '../../support/tampering';

test('a send that commits long after sends with higher ids leaves before those that follow it', async () => {
  const arrived = await stage.watch(stage.queue());
  const app = await stage.deploy({});
  const sendAndAwait = async (text) => {
    await app.send(stage.queue(), text);
    await until(() => arrived.at(-1)?.text() === text);
  };
  for (const n of [1, 2, 3, 4]) await sendAndAwait(`before ${n}`);
  const slow = await stage.db.transaction();
  await app.send(stage.queue(), 'slow', { transaction: slow });
  for (const n of [1, 2, 3, 4, 5, 6]) await sendAndAwait(`meanwhile ${n}`);
  await slow.commit();
  await sendAndAwait('after');
  expect(arrived.slice(-2).map((message) => message.text())).toEqual(['slow', 'after']);
});

test('a row that appears below every id sent so far is still sent', async () => {
  const arrived = await stage.watch(stage.queue());
  const app = await stage.deploy({});
  await app.send(stage.queue(), 'old', { delay: '1h' });
  for (let count = 1; count <= 8; count++) {
    await app.send(stage.queue(), 'new');
    await until(() => arrived.length === count);
  }
  await tamper.makeSendsDue();
  expect((await until(() => arrived[8])).text()).toBe('old');
});

test('a send that commits long after sends to other destinations is found', async () => {
  const [late, others] = [await stage.watch(stage.queue()), await stage.watch(stage.queue('other'))];
  const app = await stage.deploy({});
  const slow = await stage.db.transaction();
  await app.send(stage.queue(), 'slow', { transaction: slow });
  for (let count = 1; count <= 8; count++) {
    // Each delay ends in a survey of the outbox.
    await app.send(stage.queue('other'), '', { delay: 1 });
    await until(() => others.length === count);
  }
  await slow.commit();
  expect((await until(() => late[0])).text()).toBe('slow');
});
