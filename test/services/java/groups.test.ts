import { setTimeout as sleep } from 'node:timers/promises';
import { numbers } from '../../support/messaging';
import { latch, stage } from '../../support/stage';
import { until } from '../../support/until';
import { requireBroker } from '../transport/broker';
import { jmsPeer } from './jms-peer';

beforeAll(() => requireBroker('ActiveMQ'));

/** Sends a1, b1, a2, b2 and so on, where the letter is the group. */
const sendGroups = (groups: string, count: number, destination = stage.queue()) =>
  jmsPeer(
    'send',
    destination,
    ...numbers(count).flatMap((n) => [...groups].map((group) => ({ text: group + n, JMSXGroupID: group }))),
  );

const numbersOf = (done: string[], group: string) =>
  done.filter((text) => text[0] === group).map((text) => Number(text.slice(1)));

/** Is slow with a group's first message, and fails its second once. */
const uneven = (done: string[]) => async (message) => {
  const text = message.text();
  if (/^.1$/.test(text)) await sleep(50);
  if (/^.2$/.test(text) && message.deliveryCount === 1) throw new Error('not yet');
  done.push(text);
};

test.each([
  ['with one instance', {}, ''],
  ['with four', { concurrency: 4, transactionAttribute: 'NotSupported', acknowledge: 'onSuccess' }, ''],
  ['in batches', { concurrency: 2, batch: { size: 5, maxWait: 5 } }, ''],
  ['behind a selector', { concurrency: 4, selector: 'tram IS NULL OR tram = 7' }, ''],
  ['on an exclusive queue', { concurrency: 4 }, '?consumer.exclusive=true'],
])('a Java producer’s groups keep their order through a retry, %s', async (_, bean, options) => {
  const done = [];
  await sendGroups('ab', 20);
  await stage.deploy({ Stops: { ...bean, destination: stage.queue() + options, module: uneven(done) } });
  await until(() => done.length === 40);
  expect([numbersOf(done, 'a'), numbersOf(done, 'b')]).toEqual([numbers(20), numbers(20)]);
});

test('they keep it across two containers, and on a virtual topic', async () => {
  const done = [];
  const destination = `/topic/VirtualTopic.${stage.name}`;
  const Stops = { destination, concurrency: 4, subscription: { name: 'stops', durable: true }, module: uneven(done) };
  await stage.deploy({ Stops });
  await stage.deploy({ Stops });
  await sendGroups('abcd', 10, destination);
  await until(() => done.length === 40);
  for (const group of 'abcd') expect(numbersOf(done, group)).toEqual(numbers(10));
});

test('they keep it when the container is restarted while a message waits for its retry', async () => {
  const done = [];
  let failed = false;
  const module = (message, ctx) => {
    if (message.text() !== 'a2' || message.deliveryCount > 1) return void done.push(message.text());
    failed = true;
    ctx.setRollbackOnly();
  };
  const Stops = { concurrency: 4, redelivery: { delay: '2s' }, module };
  await sendGroups('a', 4);
  const first = await stage.deploy({ Stops });
  await until(() => failed);
  await first.stop();
  await stage.deploy({ Stops });
  await until(() => done.length === 4);
  expect(done).toEqual(['a1', 'a2', 'a3', 'a4']);
});

test('messages with no group run side by side, and pass a group that is held up', async () => {
  const [together, release] = [latch(), latch()];
  const done = [];
  let running = 0;
  const module = async (message) => {
    if (message.text() === 'a1') await release;
    if (message.text() === 'free' && ++running === 3) together.open();
    await together;
    done.push(message.text());
  };
  await sendGroups('a', 40);
  await jmsPeer('send', stage.queue(), ...numbers(3).map(() => ({ text: 'free' })));
  await stage.deploy({ Stops: { concurrency: 4, prefetch: 8, transactionAttribute: 'NotSupported', module } });
  await until(() => done.length === 3).finally(release.open);
  await until(() => done.length === 43);
  expect(done).toEqual(['free', 'free', 'free', ...numbers(40).map((n) => `a${n}`)]);
});
