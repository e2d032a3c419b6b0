import fc from 'fast-check';
import { testContainer } from 'mdb-container/testing';
import { compileHeaderSelector, compileSelector } from '../../../container/transport/selector';
import { toJmsSelector } from '../../../container/transport/stomp/profiles/java-selector';
import { until } from '../../support/until';
import { closedAfterTest, connect, envelope, listen, startPeer } from './harness';

const ARTEMIS = { server: 'ActiveMQ-Artemis/2.44.0 ActiveMQ Artemis' };

async function kit(beans) {
  const app = await testContainer({ name: 'shop', beans });
  closedAfterTest({ close: () => app.stop() });
  return app;
}

test('a selector that is rewritten for a JMS broker chooses as the kit does, wherever the broker has the values', () => {
  const predicate = fc.constantFrom(
    "type = 'it''s'",
    "type NOT IN ('a', 'b')",
    "type LIKE 'a!_%' ESCAPE '!'",
    'type IS NULL',
    'transaction IS NOT NULL',
    'type = transaction',
    "other <> 'a'",
    '-(1 + 2) * 1.5 NOT BETWEEN -5 AND 0x10',
  );
  const { selector } = fc.letrec<{ selector: string }>((tie) => ({
    selector: fc.oneof(
      { maxDepth: 3 },
      predicate,
      tie('selector').map((inner) => `NOT (${inner})`),
      fc.tuple(tie('selector'), fc.constantFrom('AND', 'OR'), tie('selector')).map((parts) => parts.join(' ')),
    ),
  }));
  const value = fc.constantFrom('a', 'b', 'a_1', "it's");
  const headers = fc.record({ type: value, transaction: value, other: value }, { requiredKeys: [] });
  const property = fc.property(selector, headers, fc.boolean(), (text, sent, fromJava) => {
    const atBroker = fromJava ? sent : { JMSType: sent.type, mdb_transaction: sent.transaction, other: sent.other };
    expect(compileSelector(toJmsSelector(text))(atBroker)).toBe(compileHeaderSelector(text)(sent));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect(toJmsSelector("kind  = 'type'")).toBe("kind  = 'type'");
});

describe('on ActiveMQ', () => {
  test('grouped messages come over a connection of their own, and the loss of either interrupts both', async () => {
    const peer = await startPeer();
    const listener = await listen(await connect(peer.url), '/queue/a', { groups: true, selector: 'a = 1 OR b = 2' });
    const [plain, grouped] = peer.subscribers;
    expect(peer.received('SUBSCRIBE').map(({ headers }) => headers.selector)).toEqual([
      'JMSXGroupID IS NULL AND (a = 1 OR b = 2)',
      'JMSXGroupID IS NOT NULL AND (a = 1 OR b = 2)',
    ]);
    plain.deliver('no group');
    await listener.received(1);
    grouped.deliver('from a bean', { 'message-id': 'ID:host-1:3:7:-1:1:5', 'mdb-JMSXGroupID': 'g' });
    grouped.deliver('from Java', { 'message-id': 'ID:host-1:1:1:1:5' });
    grouped.deliver('copied by Java', { 'message-id': 'ID:host-1:1:1:1:6', 'mdb-JMSXGroupID': 'g' });
    const [none, named, hidden, copied] = (await listener.received(4)).map(({ group }) => group);
    expect([none, named, hidden, copied]).toEqual([undefined, 'g', expect.not.stringMatching(/^g?$/), hidden]);
    grouped.socket.destroy();
    await until(() => plain.socket.closed && peer.subscribers.length === 2);
    expect(listener.interruptions).toEqual([4]);
  });

  test('a map with bytes is refused where the broker would make text of it', async () => {
    const xml = '<map><entry><string>seal</string><byte-array>AP8=</byte-array></entry></map>';
    const map = envelope('/queue/a', xml, { transformation: 'jms-map-xml' });
    const on = async (server) => connect((await startPeer({ connected: { server } })).url);
    const [old, current] = [await on('ActiveMQ/5.19.10'), await on('ActiveMQ/6.1.7')];
    expect(() => old.checkSendable(map)).toThrow(/has bytes/);
    current.checkSendable(map);
  });

  test('a destination’s consumer options become headers, and one that cannot is refused', async () => {
    const peer = await startPeer();
    const transport = await connect(peer.url);
    await listen(transport, '/queue/a?consumer.exclusive=TRUE&consumer.prefetchSize=0', { groups: true });
    expect(peer.received('SUBSCRIBE')).toMatchObject([
      { headers: { destination: '/queue/a', 'activemq.exclusive': 'true', 'activemq.prefetchSize': '1' } },
    ]);
    for (const option of ['consumer.exclusiv=true', 'consumer.exclusive=yes']) {
      await expect(listen(transport, `/queue/a?${option}`)).rejects.toMatchObject({ code: 'MDB_UNSUPPORTED' });
    }
  });
});

test('Artemis is refused a MapMessage and consumer options, which it would take for text and for a name', async () => {
  const transport = await connect((await startPeer({ connected: ARTEMIS })).url);
  const map = envelope('/queue/a', '<map/>', { transformation: 'jms-map-xml' });
  expect(() => transport.checkSendable(map)).toThrow(/cannot make a MapMessage/);
  await expect(listen(transport, '/queue/a?consumer.exclusive=true')).rejects.toThrow(/no options/);
});

describe('the kit', () => {
  test('runs a bean that is written for Java producers', async () => {
    const seen = [];
    const app = await kit({
      Ledger: {
        destination: '/queue/in?consumer.exclusive=true',
        selector: "transaction = 'T-9'",
        module: (message) => void seen.push([message.map(), message.headers.transaction, message.persistent]),
      },
    });
    const entries = { note: '<a & b>\r\n', count: 3, rate: 0.5, seal: Buffer.from([1]), nothing: null };
    await app.send('/queue/in', entries, { mapMessage: true, persistent: false, headers: { mdb_transaction: 'T-9' } });
    await app.settle();
    expect(seen).toEqual([[entries, 'T-9', false]]);
  });

  test.each([
    ['text', /not a plain object/],
    [new Map([['a', 1]]), /not a plain object/],
    [{ lines: [] }, /"lines" is not text/],
    [{ note: '🎉' }, /"note".*emoji/],
    [{ account: 2n ** 63n }, /too large/],
  ])('refuses %p as a MapMessage', async (body, reason) => {
    const app = await kit({ Idle: { destination: '/queue/in', module: () => {} } });
    const error = { code: 'MDB_UNSENDABLE', message: expect.stringMatching(reason) };
    await expect(app.send('/queue/out', body, { mapMessage: true })).rejects.toMatchObject(error);
  });
});
