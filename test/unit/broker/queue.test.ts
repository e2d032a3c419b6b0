import fc from 'fast-check';
import { messageFromSend } from '../../../container/transport/embedded/message';
import { Queue } from '../../../container/transport/embedded/queue';

const newQueue = () => new Queue('/queue/q', false, { now: () => 0, removed() {} });
const message = (headers) => messageFromSend({ command: 'SEND', headers, body: Buffer.alloc(0) }, 'id', 0);
const dispatched = () => Promise.resolve();

function consumerOf(queue, colour) {
  const consumer = {
    room: 0,
    held: [],
    selector: colour && { text: colour, matches: jest.fn((headers) => headers.colour === colour) },
    hasRoom: () => consumer.held.length < consumer.room,
    deliver: (_queue, entry) => consumer.held.push(entry),
  };
  queue.attach(consumer);
  return consumer;
}

test('a selector reads each message of a backlog once, however many others come and go', async () => {
  const queue = newQueue();
  for (let position = 0; position < 2000; position++) queue.add(position, message({ colour: 'grey' }), false);
  const consumer = consumerOf(queue, 'red');
  consumer.room = 1;
  for (let position = 2000; position < 4000; position++) {
    queue.add(position, message({ colour: 'red' }), false);
    await dispatched();
    queue.remove(consumer.held.pop());
  }
  expect(consumer.selector.matches).toHaveBeenCalledTimes(4000);
  const rest = consumerOf(queue);
  rest.room = Infinity;
  await dispatched();
  expect(rest.held.map(({ position }) => position)).toEqual([...Array(2000).keys()]);
});

test('whatever was taken or returned before, a consumer gets the first ready message that it matches', async () => {
  const colours = ['red', 'blue', undefined];
  const step = fc.record({
    action: fc.constantFrom('add', 'take', 'restore', 'remove'),
    who: fc.nat(2),
    priority: fc.nat(2),
  });
  const agreesWithAList = fc.asyncProperty(fc.array(step, { maxLength: 120, size: 'max' }), async (steps) => {
    const queue = newQueue();
    const consumers = colours.map((colour) => consumerOf(queue, colour));
    const model = new Map();
    for (const [position, { action, who, priority }] of steps.entries()) {
      const [consumer, colour] = [consumers[who], colours[who]];
      if (action === 'add') {
        queue.add(position, message({ colour: colour ?? 'grey', priority: String(priority) }), false);
        model.set(position, { position, colour, priority, ready: true });
      } else if (action === 'take') {
        const matching = [...model.values()].filter((item) => item.ready && (!colour || item.colour === colour));
        const [expected] = matching.sort((a, b) => b.priority - a.priority);
        const before = consumer.held.length;
        consumer.room = before + 1;
        queue.wake();
        await dispatched();
        consumer.room = 0;
        expect(consumer.held[before]?.position).toBe(expected?.position);
        if (expected) expected.ready = false;
      } else if (consumer.held.length > 0) {
        const entry = consumer.held.shift();
        queue[action](entry);
        model.get(entry.position).ready = action === 'restore';
      }
    }
    expect(queue.ready).toBe([...model.values()].filter(({ ready }) => ready).length);
  });
  await fc.assert(agreesWithAList, { seed: 1, numRuns: 100 });
});
