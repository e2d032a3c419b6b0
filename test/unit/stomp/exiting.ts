// Run as a child process: ends a transport at an awkward moment, then reports what would keep the process alive.
import { systemClock } from '../../../container/util/clock';
import { connectTransport } from '../../../container/transport/stomp';
import { ScriptedPeer } from '../../support/scripted-peer';
import { until } from '../../support/until';

const scenario = process.argv.at(-1);
const quiet = () => {};

async function exercise(peer: ScriptedPeer) {
  const limits = { heartbeatMs: 600_000, connectTimeoutMs: 600_000, maxMessageBytes: 1000 };
  const transport = await connectTransport({
    broker: { urls: [peer.url], origin: { file: 'mdb.yaml' }, ...limits },
    clientName: 'shop',
    log: { error: quiet, warn: quiet, info: quiet, debug: quiet },
    clock: systemClock,
  });
  const topic = { name: 'shop', durable: false, shared: false };
  await transport.subscribe({ destination: '/queue/in', prefetch: 8, topic, onMessage: quiet, onInterrupted: quiet });
  const message = { destination: '/queue/out', headers: {}, body: Buffer.from('x'), binary: false };
  await transport.publish([message]);
  transport.request(message, new AbortController().signal).catch(quiet);
  await until(() => peer.received('SEND').length === 2);

  if (scenario === 'during back-off' || scenario === 'while connecting') {
    const sessions = peer.sessions.length;
    peer.script = () => true;
    for (const { socket } of peer.open) socket.destroy();
    await until(() =>
      scenario === 'while connecting' ? peer.sessions.length > sessions : !transport.health().connected,
    );
  }
  if (scenario === 'after sever') transport.sever();
  else await transport.close();
}

async function main() {
  const peer = await ScriptedPeer.start({ connected: { 'heart-beat': '1,1' } });
  if (scenario === 'after a failed connection') {
    peer.script = (_, session) => session.refuse('no');
    await exercise(peer).catch(quiet);
  } else await exercise(peer);
  const timers = process.getActiveResourcesInfo().filter((resource) => resource === 'Timeout');
  await until(() => peer.open.length === 0);
  await peer.close();
  console.log('left running:', timers);
}

void main();
