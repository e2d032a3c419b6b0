import { asSent, sendAwkward } from '../../support/awkward-messages';
import { onArtemis } from '../../support/messaging';
import { stage } from '../../support/stage';
import { until } from '../../support/until';
import { jmsPeer } from './jms-peer';

/** JMS allows only identifiers as the names of properties, and keeps some headers as fields. */
const isProperty = (name: string) =>
  /^[a-z]\w*$/.test(name) && !['type', 'priority', 'expires', 'timestamp', 'persistent'].includes(name);

test('awkward text, bytes, ids and headers reach a JMS client and come back from it exactly, or are refused', async () => {
  const received = [];
  const artemis = await onArtemis();
  const app = await stage.deploy({ Collect: { module: (message) => void received.push(message) } });
  const sent = await sendAwkward(app, stage.queue('java'), Number(process.env.MDB_TEST_COUNT ?? 500));
  const inJava = await jmsPeer('echo', stage.queue('java'), stage.queue(), String(sent.length));
  await until(() => received.length === sent.length);

  sent.forEach(({ body, id, correlationId, headers: all }) => {
    // A priority may have changed the order.
    const at = inJava.findIndex((message) => message['mdb-id'] === id);
    const headers = Object.fromEntries(Object.entries(all).filter(([name]) => isProperty(name)));
    const { text, bytes, JMSCorrelationID, ...properties } = inJava[at];
    const read = bytes !== undefined ? Buffer.from(bytes, 'hex') : typeof body === 'string' ? text : JSON.parse(text);
    // Artemis can take text with a NUL only as bytes.
    const asBytes = artemis && typeof body === 'string' && body.includes('\0');
    expect([read, JMSCorrelationID]).toEqual([asBytes ? Buffer.from(body) : body, correlationId]);
    expect(properties).toMatchObject({ ...headers, 'mdb-id': id });
    // Java's empty text cannot be told from a body that the broker has held back.
    if (body === '' && !artemis) return expect(() => received[at].text()).toThrow(/may not be what was sent/);
    expect(asSent(received[at], { body, headers })).toEqual({ body, id: received[at].id, correlationId, headers });
  });
});
