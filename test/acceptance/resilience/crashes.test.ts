import { join } from 'node:path';
import { deliveryMachine } from '../../../container/engine/delivery/machine';
import { enqueue, mdb, numbered, scripted, startMdb } from '../../support/resilience/processes';
import { startNode, writeDescriptor } from '../../support/resilience/processes';
import { stage } from '../../support/stage';
import { until } from '../../support/until';

const DYING = join(__dirname, '../../support/resilience/dying.js');

const beanManaged = { name: 'BeanManaged', keys: { transactionType: 'Bean' } };
const failing = { messages: ['fails'] };
const outOfOrder = {
  keys: { ordering: { key: 'headers.line', sequence: 'headers.place' } },
  messages: [2, 1].map((place) => [`number ${place}`, { headers: { line: 'x', place: String(place) } }]),
  effects: ['number 1', 'number 2'],
};

/** What leads a delivery into a state. Any message passes through the states that are not here. */
const ROUTES = {
  marking: failing,
  sequencing: outOfOrder,
  parking: outOfOrder,
  throttling: { keys: { rateLimit: { max: 10, key: 'headers.mdb-id' } } },
  handling: { ...failing, name: 'Hooked' },
  recording: beanManaged,
  rollingBack: failing,
  retrying: failing,
  excusing: { ...failing, keys: { pauseAfter: { failures: 1 } } },
  deferring: { messages: ['defers'] },
  returning: { polled: true },
  deadLettering: { messages: ['condemned'], effects: [], dead: ['condemned'] },
  keepingCopy: { ...beanManaged, messages: ['hopeless'], dead: ['hopeless'] },
  duplicate: { messages: ['a', 'a'], effects: ['a'] },
  splitting: { keys: { batch: { size: 2, maxWait: '1s' } }, messages: ['a', 'fails'] },
  suspended: { keys: { env: { broken: true } } },
  notifying: { name: 'Hooked' },
  waiting: failing,
};

async function restart(keys = {}, name = undefined) {
  const batch = keys.batch && { batch: { size: 2 } };
  return stage.deploy({ Orders: scripted({ ...keys, ...batch, env: { cured: true } }, name) });
}

describe('a process killed by SIGKILL', () => {
  test.each(Object.keys(deliveryMachine.states))('in %s leaves one effect and one send per message', async (state) => {
    const { keys, name, polled, messages = ['a'], effects = messages, dead = [] } = ROUTES[state] ?? {};
    const sent = await stage.watch(stage.queue('out'));
    await enqueue(...messages);
    writeDescriptor({ Orders: scripted(keys, name) });
    const { signal, stderr } = await startNode(DYING, state, ...(polled ? [stage.queue()] : [])).ended;
    expect([signal, stderr]).toEqual(['SIGKILL', '']);

    const app = await restart(keys, name);
    await app.send(stage.queue(), 'z', { headers: { line: 'z', place: '1' } });
    await stage.untilSettled(app, new Set([...effects, ...dead, 'z']).size);
    await until(() => sent.length > effects.length);
    expect((await stage.effects()).sort()).toEqual([...effects, 'z']);
    expect(sent.map((message) => message.text()).sort()).toEqual([...effects, 'z']);
    expect((await app.deadLetters()).map(({ messageId }) => messageId)).toEqual(dead);
  });

  test('inside onMessage of a bean with every default gets the message again, with no attempt spent', async () => {
    await enqueue('hangs');
    writeDescriptor({ Orders: scripted({ redelivery: undefined }) });
    const run = startMdb('run');
    await run.untilLogged(/hanging/);
    run.child.kill('SIGKILL');
    await run.ended;
    expect(await stage.effects()).toEqual([]);

    const app = await restart({ redelivery: { maxDeliveries: 1 } });
    await stage.untilSettled(app);
    expect(await stage.effects()).toEqual(['hangs']);
  });

  test('between a send and its record repeats the send under one id, which a bean downstream commits once', async () => {
    await enqueue('a');
    writeDescriptor({ Orders: scripted() });
    expect((await startNode(DYING, 'sent').ended).signal).toBe('SIGKILL');
    expect(await stage.stored.sends()).toHaveLength(1);

    const downstream = scripted({ destination: stage.queue('out'), env: { out: stage.queue('end') } });
    const app = await stage.deploy({ Orders: scripted(), Shipping: downstream }, {}, { trace: true });
    await app.send(stage.queue(), 'a', { id: 'a' });
    await app.send(stage.queue(), 'z');
    await stage.untilSettled(app, 4);
    expect((await stage.effects()).sort()).toEqual(['a', 'a', 'z', 'z']);
    expect(stage.logged(/-> duplicate/).filter(({ bean }) => bean === 'Shipping')).toHaveLength(1);
  });
});

test.each([
  ['beside others', { concurrency: 4 }],
  ['in a batch', { batch: { size: 8 } }],
])('a message that kills the process %s becomes a dead letter, alone', async (_, keys) => {
  const others = numbered(7);
  await enqueue(...others.slice(0, 3), 'kills', ...others.slice(3));
  writeDescriptor({ Orders: scripted({ ...keys, redelivery: { maxDeliveries: 1 } }) });
  let deaths = 0;
  for (let survived = false; !survived && deaths < 6;) {
    const run = startMdb('run');
    const buried = () => run.logs().some(({ message }) => message.startsWith('Dead letter'));
    await until(async () => run.child.signalCode || (buried() && (await stage.effects()).length >= others.length));
    survived = !run.child.signalCode;
    if (!survived) deaths++;
  }
  // Once unmarked, once marked among its neighbours, and once alone.
  expect(deaths).toBe(3);
  expect((await stage.effects()).sort()).toEqual(others);
  expect(JSON.parse((await mdb('dead', 'list', '--json')).stdout)).toMatchObject([
    { messageId: 'kills', reason: expect.stringContaining('process died') },
  ]);
});
