import { rabbitmqNodes, SPARE_PORT } from '../../support/rabbitmq-nodes';
import { until } from '../../support/until';
import { connect, envelope, listen, unique } from '../../unit/stomp/harness';
import { file, identity } from './certificates';

const url = `stomp+ssl://guest:guest@127.0.0.1:${SPARE_PORT}`;
const broker = rabbitmqNodes(
  1,
  `stomp.listeners.ssl.1 = 127.0.0.1:${SPARE_PORT}
ssl_options.cacertfile = ${file('ca.pem')}
ssl_options.certfile = ${file('broker.pem')}
ssl_options.keyfile = ${file('broker.key')}
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true`,
);

beforeAll(async () => {
  await broker.start();
  await broker.nodes[0].ctl('await_startup');
});
afterAll(() => broker.remove());

test('messages pass both ways with a private CA and a client certificate, also after a reconnection', async () => {
  const [queue, transport] = [
    unique('/queue/'),
    await connect(url, { tls: { ...identity, servername: 'broker.test' } }),
  ];
  const listener = await listen(transport, queue);
  const large = 'x'.repeat(1_000_000);
  await transport.publish([envelope(queue, large)]);
  await listener.received(1);
  await broker.nodes[0].ctl('close_all_connections', 'for the test');
  await until(() => listener.interruptions.length > 0);
  await listener.received(2);
  expect(listener.texts()).toEqual([large, large]);
});

test.each([
  ['an unknown CA', { ...identity, ca: undefined }, /certificate.*broker\.tls/],
  ['another name', { ...identity, servername: 'other.test' }, /altnames/],
  ['no client certificate', { ca: identity.ca }, /broker\.tls/],
])('%s fails the connection, with the remedy', (_, tls, message) =>
  expect(connect(url, { tls })).rejects.toThrow(message),
);
