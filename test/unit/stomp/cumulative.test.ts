import fc from 'fast-check';
import { CumulativeAcknowledgements, type Slot } from '../../../container/transport/stomp/acknowledgements';
import { until } from '../../support/until';
import { connect, listen, numbers, startPeer } from './harness';

async function subscribed(destination = '/queue/in', server = 'ActiveMQ/5.17.2', prefetch = 8) {
  const peer = await startPeer({ connected: { server } });
  const listener = await listen(await connect(peer.url), destination, { cumulative: true, prefetch });
  const session = await peer.subscriber();
  const answers = () =>
    session.frames
      .filter(({ command }) => /ACK/.test(command))
      .map(({ command, headers }) => `${command} ${headers.id}`);
  return { peer, listener, session, answers };
}

test('in whatever order messages finish, the broker settles each as was meant, and none before it has finished', () => {
  const step = fc.record({ turn: fc.nat(), command: fc.constantFrom('ACK', 'ACK', 'NACK'), write: fc.boolean() });
  const property = fc.property(fc.array(step), (steps) => {
    const acks = new CumulativeAcknowledgements(({ command, id }) => `${command}\n${id}\n`);
    const slots: Slot[] = steps.map((_, n) => ({ id: `${n}` }));
    const atBroker = steps.map(() => undefined);
    const write = () => {
      for (const [, command, n] of acks.take().matchAll(/(N?ACK)\n(\d+)/g)) {
        for (let at = command === 'ACK' ? 0 : Number(n); at <= Number(n); at++) atBroker[at] ??= command;
      }
      atBroker.forEach((command, at) => command && expect(command).toBe(slots[at].command));
    };
    for (const slot of slots) acks.expect(slot);
    for (const [n, { command, write: now }] of [...steps.entries()].sort(([, a], [, b]) => a.turn - b.turn)) {
      slots[n].command = command;
      acks.finish();
      if (now) write();
    }
    write();
    expect(atBroker).toEqual(steps.map(({ command }) => command));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('a run gets one ACK, which passes a message that is stored but not one that has only left memory', async () => {
  const { listener, session, answers } = await subscribed();
  for (const text of numbers(6)) session.deliver(text);
  const receipts = (await listener.received(6)).map(({ receipt }) => receipt);
  receipts[1].unload(true);
  receipts[4].unload();
  for (const n of [5, 3, 2, 0]) receipts[n].acknowledge();
  await listener.subscription.close();
  expect([session.frames[1].headers.ack, answers()]).toEqual(['client', ['ACK ack-4']]);
});

test('a large window acknowledges each hundred at once, since ActiveMQ reads on only after an ACK', async () => {
  const { listener, session, answers } = await subscribed(undefined, undefined, 3200);
  for (const text of numbers(200)) session.deliver(text);
  for (const { receipt } of await listener.received(200)) receipt.acknowledge();
  await listener.subscription.close();
  expect(answers()).toEqual(['ACK ack-100', 'ACK ack-200']);
});

test.each([
  ['a topic', '/topic/news', undefined],
  ['a wildcard', '/queue/in.>', undefined],
  ['another broker', '/queue/in', 'RabbitMQ/4.2.5'],
])('%s is acknowledged one by one', async (_, destination, server) => {
  expect((await subscribed(destination, server)).session.frames[1].headers.ack).toBe('client-individual');
});

describe('behind a slow message', () => {
  async function blocked() {
    const parts = await subscribed();
    for (const text of numbers(8)) parts.session.deliver(text);
    const [slow, ...rest] = await parts.listener.received(8);
    for (const { receipt } of rest) receipt.acknowledge();
    return { ...parts, slow, second: await until(() => parts.peer.subscribers[1]) };
  }

  test('another connection takes over, and the first closes once that message has finished', async () => {
    const { listener, session, second, slow, answers } = await blocked();
    second.deliver('more');
    (await listener.received(9))[8].receipt.acknowledge();
    await until(() => second.received('ACK')[0]);
    expect(answers()).toEqual([]);
    slow.receipt.acknowledge();
    await until(() => session.socket.closed);
    expect([answers(), listener.interruptions, listener.subscription.state]).toEqual([['ACK ack-8'], [], 'active']);
  });

  test('so it does where the broker stops short of the prefetch, as ActiveMQ does after a page of its backlog', async () => {
    const { peer, listener, session, answers } = await subscribed(undefined, undefined, 800);
    for (const text of numbers(200)) session.deliver(text);
    const receipts = (await listener.received(200)).map(({ receipt }) => receipt);
    for (const receipt of receipts.slice(100)) receipt.acknowledge();
    await until(() => peer.subscribers[1]);
    session.deliver('late');
    const late = (await listener.received(201))[200];
    for (const receipt of receipts.slice(0, 100)) receipt.acknowledge();
    late.receipt.acknowledge();
    await until(() => session.socket.closed);
    expect(answers()).toEqual(['ACK ack-201']);
  });

  test('the eighth connection acknowledges one by one, so that nothing can block it', async () => {
    const { peer, listener } = await subscribed();
    for (let n = 0; n < 7; n++) {
      for (const text of numbers(8)) peer.subscribers[n].deliver(text);
      for (const { receipt } of (await listener.received(8 * n + 8)).slice(8 * n + 1)) receipt.acknowledge();
      await until(() => peer.subscribers[n + 1]);
    }
    const modes = peer.subscribers.map(({ frames }) => frames[1].headers.ack);
    expect(modes).toEqual([...Array(7).fill('client'), 'client-individual']);
  });

  test('the loss of either connection gives back the messages of both', async () => {
    const { peer, listener, session, second, answers } = await blocked();
    second.socket.destroy();
    await until(
      () => session.socket.closed && listener.interruptions.length && listener.subscription.state === 'active',
    );
    expect([answers(), listener.interruptions, peer.subscribers.length]).toEqual([[], [8], 1]);
  });
});
