import { foreignClient, untilRelayed } from '../../support/messaging';
import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { requireBroker } from '../transport/broker';
import { JAVA_TEXT, jmsPeer } from './jms-peer';

beforeAll(() => requireBroker('ActiveMQ'));

test('a bean selects a JMS producer’s messages by their properties, and answers after a rollback', async () => {
  const seen = [];
  await stage.deploy({
    Echo: {
      selector: 'total > 9 AND urgent = TRUE',
      async module(message, ctx) {
        if (message.deliveryCount === 1) return ctx.setRollbackOnly();
        seen.push(message.id);
        await ctx.forward(message.replyTo);
      },
    },
  });
  const [text, bytes] = await jmsPeer('ask', stage.queue());
  expect(text).toMatchObject({ text: JAVA_TEXT, JMSCorrelationID: 'java:1', total: '42' });
  expect(bytes).toMatchObject({ bytes: '00ff00', JMSCorrelationID: 'java:1' });
  expect(seen).toEqual([text.askedAs, bytes.askedAs]);
});

test('ctx.reply reaches a JMS requester under its correlation id', async () => {
  await stage.deploy({
    Length: { module: (message, ctx) => ctx.reply({ bytes: message.bytes().length, mood: '🎉' }) },
  });
  const replies = await jmsPeer('ask', stage.queue());
  expect(replies.map((reply) => [reply.JMSCorrelationID, JSON.parse(reply.text)])).toEqual([
    ['java:1', { bytes: Buffer.byteLength(JAVA_TEXT), mood: '🎉' }],
    ['java:1', { bytes: 3, mood: '🎉' }],
  ]);
});

test('a JMS consumer reads app.send and answers app.request', async () => {
  const app = await stage.deploy({ Idle: { module: () => {} } });
  const [queue, headers] = [stage.queue('java'), { region: 'EU' }];
  const consumer = jmsPeer('answer', queue, "region = 'EU'", '2');
  await app.send(queue, Buffer.from([0, 0xff, 0]), { headers });
  const reply = await app.request(queue, JAVA_TEXT, { headers, timeout: '60s' });
  expect(reply.text()).toBe(JAVA_TEXT);
  expect((await consumer).map(({ text, bytes }) => text ?? bytes).sort()).toEqual(['00ff00', JAVA_TEXT]);
});

describe('replies', () => {
  const answer = (_, ctx) => ctx.reply('12.50');

  test.each([
    ['a plain request', {}],
    ['a request with an id that was copied from a bean’s message', { 'mdb-id': 'copied' }],
  ])('%s is answered under its JMSMessageID, whatever the idempotencyKey', async (_, copied) => {
    await stage.deploy({ Quotes: { idempotencyKey: 'headers.quote', module: answer } });
    const [reply] = await jmsPeer('request', stage.queue(), { text: 'price?', quote: 'Q-17', ...copied });
    expect(reply).toMatchObject({ text: '12.50', JMSCorrelationID: reply.askedAs });
  });

  test('so is the result for sendTo', async () => {
    const Quotes = { idempotencyKey: 'headers.quote', sendTo: stage.queue('java'), module: () => '12.50' };
    await stage.deploy({ Quotes });
    const [{ askedAs }] = await jmsPeer('send', stage.queue(), { text: 'price?', quote: 'Q-17' });
    expect(await jmsPeer('answer', stage.queue('java'), 'TRUE', '1')).toMatchObject([{ JMSCorrelationID: askedAs }]);
  });

  test('so is a request that a bean has forwarded to Java', async () => {
    const module = (_, ctx) => ctx.forward(stage.queue('java'));
    await stage.deploy({ Router: { idempotencyKey: 'headers.quote', module } });
    const [[reply]] = await Promise.all([
      jmsPeer('request', stage.queue(), { text: 'price?', quote: 'Q-17' }),
      jmsPeer('answer', stage.queue('java'), 'TRUE', '1'),
    ]);
    expect(reply.JMSCorrelationID).toBe(reply.askedAs);
  });

  test('a send with replyTo is answered under the id that it returned', async () => {
    let reply;
    const app = await stage.deploy({ Answers: { module: (message) => void (reply = message) } });
    const id = await app.send(stage.queue('java'), 'price?', { replyTo: stage.queue() });
    await jmsPeer('answer', stage.queue('java'), 'TRUE', '1');
    expect((await until(() => reply)).correlationId).toBe(id);
  });

  test('requests at once each get the reply that names their message id, and not that of one that gave up', async () => {
    const app = await stage.deploy({ Idle: { module: () => {} } });
    const queue = stage.queue('java');
    const client = await foreignClient();
    await client.subscribe(queue, { ack: 'client-individual' });
    const late = app.request(queue, 'late', { timeout: '2s' }).catch((error) => error.code);
    await until(() => client.messages[0]);
    await client.close();
    expect(await late).toBe('MDB_TIMEOUT');
    const replies = Promise.all(['a', 'b', 'c'].map((text) => app.request(queue, text, { timeout: '60s' })));
    await jmsPeer('answerByMessageId', queue, '4');
    expect((await replies).map((reply) => reply.text())).toEqual(['re: a', 're: b', 're: c']);
  });
});

describe('a property whose name STOMP uses', () => {
  const properties = {
    type: 'ORDER',
    priority: 'high',
    transaction: 'T-9',
    receipt: 'R-7',
    expires: '3600',
    timestamp: '2024-05-01T10:00',
    destination: 'Paris',
    persistent: 'false',
    redelivered: 'never',
    transformation: 'none',
  };
  const selector = Object.entries(properties)
    .map(([name, value]) => `${name} = '${value}'`)
    .join(' AND ');

  test('arrives, and is selected, directly and after a forward, a copy of the headers or a dead letter', async () => {
    const seen = {};
    const step = (name, next?, more?) => ({
      destination: stage.queue(name),
      selector,
      ...more,
      module(message, ctx) {
        seen[name] = message.headers;
        return next?.(message, ctx);
      },
    });
    await stage.deploy({
      First: step('in', (_, ctx) => ctx.forward(stage.queue('forwarded'))),
      Second: step('forwarded', ({ headers }, ctx) => ctx.send(stage.queue('copied'), 'new', { headers })),
      Third: step('copied', (_, ctx) => ctx.forward(stage.queue('java'))),
      Refuser: step('bad', (_, ctx) => ctx.deadLetter('no'), { deadLetterTo: stage.queue('dead') }),
    });
    for (const name of ['in', 'bad']) await jmsPeer('send', stage.queue(name), { text: 'ticket', ...properties });
    const [[onward], [dead]] = await Promise.all(
      ['java', 'dead'].map((name) => jmsPeer('answer', stage.queue(name), 'TRUE', '1')),
    );
    expect(seen).toMatchObject({ in: properties, forwarded: properties, copied: properties });
    const inJava = { mdb_priority: 'high', mdb_transaction: 'T-9', persistent: 'true', JMSExpiration: '0' };
    expect([onward, dead]).toMatchObject([inJava, inJava]);
  });

  test('under a wildcard does not become the message’s destination', async () => {
    let message;
    await stage.deploy({ All: { destination: stage.queue('*'), module: (each) => void (message = each) } });
    await jmsPeer('send', stage.queue(), { text: 'ticket', destination: 'Paris' });
    expect(await until(() => message)).toMatchObject({
      destination: stage.queue('*'),
      headers: { destination: 'Paris' },
    });
  });

  test.each([
    ["type = 'ORDER'", ['order', 'java order']],
    ["NOT (type IN ('ORDER', 'it''s'))", ['quote']],
    ["type IS NULL OR type LIKE 'Q!_%' ESCAPE '!'", ['quote', 'urgent', 'java plain']],
    ['priority - 1 BETWEEN -2.5 AND +6', ['urgent']],
  ])('in the selector %s means the header, whoever sent it', async (selector, wanted) => {
    const seen = [];
    const module = (message) => void seen.push(message.text());
    const app = await stage.deploy({ Some: { selector: `(${selector}) OR last = TRUE`, module } });
    await app.send(stage.queue(), 'order', { headers: { type: 'ORDER' } });
    await app.send(stage.queue(), 'quote', { headers: { type: 'Q_1' } });
    await app.send(stage.queue(), 'urgent', { priority: 7 });
    await untilRelayed();
    const fromJava = [{ text: 'java order', type: 'ORDER' }, { text: 'java plain' }, { text: 'last', last: 'true' }];
    await jmsPeer('send', stage.queue(), ...fromJava);
    await until(() => seen.includes('last'));
    expect(seen).toEqual([...wanted, 'last']);
  });
});

test('messages onto which Java has copied a bean’s id each run, the later ones once they are replayed', async () => {
  const lines = [];
  const app = await stage.deploy({ Lines: { module: (message) => void lines.push(message.text()) } });
  await jmsPeer('send', stage.queue(), ...['bolt', 'nut', 'washer'].map((text) => ({ text, 'mdb-id': 'order-1' })));
  const reason = expect.stringMatching(/same id and another body/);
  expect(await stage.untilDead(app, 2)).toMatchObject([{ reason }, { reason }]);
  await app.deadLetters.replay({ bean: 'Lines' });
  await until(() => lines.length === 3);
  expect(lines.sort()).toEqual(['bolt', 'nut', 'washer']);
});

test('a message is persistent unless its sender says otherwise', async () => {
  const app = await stage.deploy({ Router: { module: (_, ctx) => ctx.forward(stage.queue('java')) } });
  await app.send(stage.queue('java'), 'brief', { persistent: false });
  await app.send(stage.queue(), 'forwarded', { persistent: false });
  const received = await jmsPeer('answer', stage.queue('java'), 'TRUE', '2');
  expect(Object.fromEntries(received.map(({ text, persistent }) => [text, persistent]))).toEqual({
    brief: 'false',
    forwarded: 'true',
  });
});

test('with consumer.exclusive, one container gets every message, and the other takes over', async () => {
  const seen = [[], []];
  const destination = `${stage.queue()}?consumer.exclusive=true`;
  const deploy = (n) =>
    stage.deploy({ Ledger: { destination, module: (message) => void seen[n].push(message.text()) } });
  const first = await deploy(0);
  await deploy(1);
  await jmsPeer('send', stage.queue(), { text: 'a' }, { text: 'b', JMSXGroupID: 'g' }, { text: 'c' }, { text: 'd' });
  await until(() => seen.flat().length === 4);
  await first.stop();
  await jmsPeer('send', stage.queue(), { text: 'e' });
  await until(() => seen.flat().length === 5);
  expect(seen).toEqual([['a', 'b', 'c', 'd'], ['e']]);
});
