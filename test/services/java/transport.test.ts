import { connect, envelope, listen, unique } from '../../unit/stomp/harness';
import { brokerUrl, requireBroker } from '../transport/broker';
import { JAVA_TEXT, jmsPeer } from './jms-peer';

beforeAll(() => requireBroker('ActiveMQ'));

test('a JMS producer’s text, bytes and properties arrive, and the answers reach its temporary queue', async () => {
  const [queue, transport] = [unique('/queue/'), await connect(brokerUrl())];
  const answers: Promise<void>[] = [];
  const { messages } = await listen(transport, queue, {
    onMessage: (message) => answers.push(transport.publish([{ ...message, destination: message.headers['reply-to'] }])),
  });
  const [text, bytes] = await jmsPeer('ask', queue);
  await Promise.all(answers);

  const properties = { note: 'a:b\\c\n注', total: '42', urgent: 'true' };
  const headers = { ...properties, 'correlation-id': 'java:1', type: 'Order' };
  expect(messages).toMatchObject([
    { body: Buffer.from(JAVA_TEXT), binary: false, headers, brokerId: text.askedAs },
    { body: Buffer.from([0, 0xff, 0]), binary: true, headers, brokerId: bytes.askedAs },
  ]);
  expect(text).toMatchObject({ text: JAVA_TEXT, JMSCorrelationID: 'java:1', ...properties });
  expect(bytes).toMatchObject({ bytes: '00ff00', JMSCorrelationID: 'java:1', ...properties });
});

test('a JMS consumer selects on our headers, reads our bodies and answers our request', async () => {
  const [queue, transport] = [unique('/queue/'), await connect(brokerUrl())];
  const expires = String(Date.now() + 600_000);
  await transport.publish([
    envelope(queue, 'not selected', { region: 'US' }),
    envelope(queue, '{"note":"🎉"}', { region: 'EU', 'content-type': 'application/json', priority: '7', expires }),
    envelope(queue, Buffer.from([0, 0xff, 0]), { region: 'EU', 'reply-to': '/queue/answers' }),
  ]);
  const request = envelope(queue, JAVA_TEXT, { region: 'EU', 'correlation-id': 'node:1' });
  const [reply, [json, bytes, text]] = await Promise.all([
    transport.request(request, new AbortController().signal),
    jmsPeer('answer', queue, "region = 'EU'", '3'),
  ]);

  expect(JSON.parse(json.text)).toEqual({ note: '🎉' });
  expect(json).toMatchObject({ JMSPriority: '7', JMSExpiration: expires, persistent: 'true', region: 'EU' });
  expect(bytes).toMatchObject({ bytes: '00ff00', JMSReplyTo: 'queue://answers' });
  expect(text).toMatchObject({ text: JAVA_TEXT, JMSCorrelationID: 'node:1' });
  expect(reply).toMatchObject({ body: Buffer.from(JAVA_TEXT), binary: false });
});
