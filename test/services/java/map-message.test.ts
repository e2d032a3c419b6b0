import { foreignClient } from '../../support/messaging';
import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { requireBroker } from '../transport/broker';
import { jmsPeer } from './jms-peer';

beforeAll(() => requireBroker('ActiveMQ'));

test('with mapMessages, a bean reads every type of entry exactly', async () => {
  let entries;
  const broker = { url: stage.broker, mapMessages: true };
  await stage.deploy({ Stock: { module: (message) => void (entries = message.map()) } }, { broker });
  await jmsPeer('map', stage.queue());
  expect(await until(() => entries)).toEqual({
    version: '1.0',
    note: ' <注> & "\r\n\u0001\u2028',
    empty: '',
    count: 3,
    account: '1234567890123456789',
    rate: 1.5e10,
    urgent: false,
    grade: 'A',
    seal: Buffer.from([0, 0xff]),
    nothing: null,
  });
});

test.each([
  ['alone', {}],
  ['in a batch', { batch: { size: 5, maxWait: 1 } }],
])('without it, the cause is named, and the original of a dead letter %s stays with the broker', async (_, bean) => {
  const app = await stage.deploy({ Stock: { ...bean, module: (message) => void message.map() } });
  const [{ askedAs: id }] = await jmsPeer('map', stage.queue());
  expect(await stage.untilDead(app)).toMatchObject([{ reason: expect.stringMatching(/MapMessage.*mapMessages/) }]);
  expect(stage.logged(/empty body.*MapMessage/)).toMatchObject([{ level: 'warn' }]);
  const client = await foreignClient();
  await client.subscribe('/queue/ActiveMQ.DLQ', { selector: `JMSMessageID = '${id}'`, transformation: 'jms-map-xml' });
  expect(String((await until(() => client.messages[0])).body)).toContain('1234567890123456789');
});

const inBrokersDeadLetters = (id) => jmsPeer('answer', '/queue/ActiveMQ.DLQ', `JMSMessageID = '${id}'`, '1');

test.each([
  ['text() of a MapMessage', { kind: 'map' }, (message) => void message.text(), { 'map.text': 'String bolt' }],
  ['bytes() of a StreamMessage', { kind: 'stream' }, (message) => void message.bytes(), { stream: 'bolt' }],
  [
    'a forward of an ObjectMessage',
    { kind: 'object' },
    (_, ctx) => ctx.forward(stage.queue('out')),
    { kind: 'object' },
  ],
  [
    'a forward of a MapMessage with properties that were copied from a bean’s text',
    { kind: 'map', 'mdb-id': 'copied', 'content-type': 'text/plain;charset=utf-8' },
    (_, ctx) => ctx.forward(stage.queue('out')),
    { 'map.text': 'String bolt' },
  ],
])('%s fails, nothing is sent on, and the broker keeps the original', async (_, message, module, original) => {
  const out = await stage.watch(stage.queue('out'));
  const app = await stage.deploy({ Stock: { module, deadLetterTo: stage.queue('out') } });
  const [{ askedAs: id }] = await jmsPeer('send', stage.queue(), { ...message, text: 'bolt' });
  expect(await stage.untilDead(app)).toMatchObject([{ reason: expect.stringMatching(/neither read nor passed on/) }]);
  expect(await inBrokersDeadLetters(id)).toMatchObject([original]);
  await app.send(stage.queue('out'), 'marker');
  expect((await until(() => out[0])).text()).toBe('marker');
});

test('a message with only headers is handled, and a bean’s empty text is read and forwarded', async () => {
  const out = await stage.watch(stage.queue('out'));
  await stage.deploy({
    Signal: { module: ({ headers }, ctx) => ctx.send(stage.queue('empty'), '', { headers }) },
    Router: { destination: stage.queue('empty'), module: (_, ctx) => ctx.forward(stage.queue('out')) },
  });
  await jmsPeer('send', stage.queue(), { kind: 'none', lamp: 'on' });
  const message = await until(() => out[0]);
  expect([message.text(), message.headers.lamp]).toEqual(['', 'on']);
});

test('a bean sends a MapMessage whose entries have Java’s types', async () => {
  const app = await stage.deploy({ Idle: { module: () => {} } });
  const note = ' <注> & "\r\n\t\u0001\u0085\u2028 ';
  const entries = { note, version: '1.0', empty: '', count: 3, big: 2 ** 40, account: 7n, rate: 1.5e-9, urgent: true };
  const body = { ...entries, nothing: null };
  await app.send(stage.queue('java'), body, { mapMessage: true });
  expect(await jmsPeer('answer', stage.queue('java'), 'TRUE', '1')).toMatchObject([
    {
      'map.note': `String ${note}`,
      'map.version': 'String 1.0',
      'map.empty': 'String ',
      'map.count': 'Integer 3',
      'map.big': `Long ${2 ** 40}`,
      'map.account': 'Long 7',
      'map.rate': 'Double 1.5E-9',
      'map.urgent': 'Boolean true',
      'map.nothing': 'null',
    },
  ]);
});

test('with mapMessages, a forward keeps the kind of message, and a request can be answered with a map', async () => {
  const app = await stage.deploy(
    {
      Router: { module: (_, ctx) => ctx.forward(stage.queue('java')) },
      Stock: { destination: stage.queue('stock'), module: (_, ctx) => ctx.reply({ count: 3 }, { mapMessage: true }) },
    },
    { broker: { url: stage.broker, mapMessages: true } },
  );
  await jmsPeer('send', stage.queue(), { kind: 'map', text: 'bolt' }, { text: '<map>of Europe</map>' });
  expect(await jmsPeer('answer', stage.queue('java'), 'TRUE', '2')).toMatchObject([
    { 'map.text': 'String bolt' },
    { text: '<map>of Europe</map>' },
  ]);
  expect((await app.request(stage.queue('stock'), 'bolt')).map()).toEqual({ count: 3 });
});
