import { readFileSync } from 'node:fs';
import type { TlsOptions, TLSSocket } from 'node:tls';
import { connect, envelope, listen, startPeer } from '../../unit/stomp/harness';
import { file, identity } from './certificates';

const read = (name: string) => readFileSync(file(name));

const securePeer = (options: TlsOptions = {}) =>
  startPeer({ tls: { key: read('broker.key'), cert: read('broker.pem'), ...options } });
const demandingPeer = () => securePeer({ ca: read('ca.pem'), requestCert: true, rejectUnauthorized: true });

test('messages pass both ways with a private CA and a client certificate', async () => {
  const peer = await demandingPeer();
  const transport = await connect(peer.url, { tls: identity });
  const listener = await listen(transport, '/queue/in');
  const session = await peer.subscriber();
  session.deliver('in');
  await Promise.all([listener.received(1), transport.publish([envelope('/queue/out', 'out')])]);
  expect([listener.texts()[0], String(peer.received('SEND')[0].body)]).toEqual(['in', 'out']);
  expect((session.socket as TLSSocket).getPeerCertificate().subject.CN).toBe('shop');
});

test('the server name is sent, and checked against the certificate', async () => {
  const peer = await securePeer();
  await connect(peer.url, { tls: { ca: file('ca.pem'), servername: 'broker.test' } });
  expect(peer.sessions[0].socket).toHaveProperty('servername', 'broker.test');
  await expect(connect(peer.url, { tls: { ca: file('ca.pem'), servername: 'other.test' } })).rejects.toThrow(
    /altnames/,
  );
});

test('a broker signed by an unknown CA never sees the password', async () => {
  const peer = await securePeer();
  await expect(connect(peer.url.replace('//', '//guest:secret@'))).rejects.toThrow(/certificate.*broker\.tls/);
  expect(peer.received('CONNECT')).toEqual([]);
});

test('a missing client certificate, a wrong passphrase and a missing file are clear errors', async () => {
  const { url } = await demandingPeer();
  await expect(connect(url, { tls: { ca: file('ca.pem') } })).rejects.toThrow(/broker\.tls/);
  await expect(connect(url, { tls: { ...identity, passphrase: 'wrong' } })).rejects.toThrow(/decrypt.*broker\.tls/);
  await expect(connect(url, { tls: { ca: file('absent.pem') } })).rejects.toThrow(/absent\.pem/);
});
