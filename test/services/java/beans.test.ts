import { stage } from '../../support/stage';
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
