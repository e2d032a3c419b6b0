import { execFile } from 'node:child_process';
import { once } from 'node:events';
import net from 'node:net';
import path from 'node:path';
import { promisify } from 'node:util';
import { until } from '../../support/until';
import { closedAfterTest, connect, envelope, listen, startPeer, startProxy } from './harness';

const withLogin = (url: string, credentials: string) => url.replace('//', `//${credentials}@`);

/** An address that this test holds, and where nothing answers. */
async function deadAddress() {
  const proxy = await startProxy((await startPeer()).url);
  proxy.down();
  return proxy.url;
}

describe('the first connection', () => {
  test('carries decoded credentials, and the path as the virtual host', async () => {
    const peer = await startPeer();
    const transport = await connect(`${withLogin(peer.url, 'a%40b:p%3Aw%2F')}/shop%2Feu`);
    expect(peer.received('CONNECT')[0].headers).toMatchObject({ login: 'a@b', passcode: 'p:w/', host: 'shop/eu' });
    expect(transport.health()).toEqual({ connected: true, address: peer.url });
  });

  test('asks for the virtual host "/" unless told otherwise, with no login unless given one', async () => {
    const peer = await startPeer();
    await connect(peer.url);
    await connect(`${peer.url}/path`, { virtualHost: 'set' });
    const [plain, set] = peer.received('CONNECT');
    expect([plain.headers.host, plain.headers.login, set.headers.host]).toEqual(['/', undefined, 'set']);
  });

  test('a wrong password is a refusal that does not show it, even if the broker echoes it', async () => {
    const peer = await startPeer({
      script: (frame, session) => session.refuse('Bad CONNECT', `no ${frame.headers.passcode}`),
    });
    const error = await connect(withLogin(peer.url, 'guest:s3cret')).catch((error) => error);
    expect(error.code).toBe('MDB_BROKER_REFUSED');
    expect(error.message).toMatch(/127.0.0.1:\d+ refused.*Bad CONNECT.*password/);
    expect(error.stack).not.toContain('s3cret');
    expect(peer.sessions).toHaveLength(1);
  });

  test('a line break in a password cannot add a header', async () => {
    const peer = await startPeer();
    await expect(connect(withLogin(peer.url, 'guest:a%0Ahost%3Ax'))).rejects.toThrow(/line break/);
    expect(peer.sessions).toEqual([]);
  });

  test('names every address that failed', async () => {
    const urls = [await deadAddress(), await deadAddress()];
    const error = await connect(urls).catch((error) => error);
    expect(error.code).toBe('MDB_BROKER_UNAVAILABLE');
    for (const url of urls) expect(error.message).toContain(url);
  });

  test('gives up on a server that never says CONNECTED', async () => {
    const peer = await startPeer({ script: () => true });
    await expect(connect(peer.url, { connectTimeoutMs: 100 })).rejects.toThrow(/no answer in 100 ms/);
  });

  test('gives up on a server of another protocol', async () => {
    const server = net.createServer((socket) => socket.resume().end('HTTP/1.1 400 Bad Request\r\n\r\n'));
    await once(closedAfterTest(server).listen(0, '127.0.0.1'), 'listening');
    const url = `stomp://127.0.0.1:${(server.address() as net.AddressInfo).port}`;
    await expect(connect(url)).rejects.toMatchObject({ code: 'MDB_BROKER_UNAVAILABLE' });
  });

  test('passes over a dead address', async () => {
    const peer = await startPeer();
    expect((await connect([await deadAddress(), peer.url])).health().address).toBe(peer.url);
  });
});

describe('reconnecting', () => {
  test('subscriptions and sends move to the standby broker when the first is gone for good', async () => {
    const [first, standby] = [await startPeer(), await startPeer()];
    const transport = await connect([first.url, standby.url]);
    const listener = await listen(transport, '/queue/in');
    await transport.publish([envelope('/queue/out', 'before')]);
    await first.close();
    (await standby.subscriber()).deliver('after');
    await listener.received(1);
    await transport.publish([envelope('/queue/out', 'after')]);
    expect(standby.received('SEND').map(({ body }) => String(body))).toEqual(['after']);
    expect(transport.health()).toEqual({ connected: true, address: standby.url });
  });

  test('refused reconnections are retried, each after beforeConnect, and logged once', async () => {
    const peer = await startPeer();
    const connectsSeen: number[] = [];
    const transport = await connect(peer.url, {}, async () => void connectsSeen.push(peer.sessions.length));
    peer.script = (_, session) => peer.sessions.length <= 3 && session.refuse('starting up');
    peer.sessions[0].socket.destroy();
    await until(() => transport.logged.some((line) => line.includes('Reconnected')));
    expect(connectsSeen).toEqual([1, 2, 3]);
    expect(transport.logged.map((line) => line.split(':')[0])).toEqual(['warn', 'error', 'info']);
  });

  test('a subscription made during an outage starts when it ends', async () => {
    const peer = await startPeer();
    const proxy = await startProxy(peer.url);
    const transport = await connect(proxy.url);
    proxy.down();
    await until(() => !transport.health().connected);
    const { subscription } = await listen(transport, '/queue/in');
    expect(subscription.state).toBe('reconnecting');
    proxy.restore();
    await until(() => subscription.state === 'active');
    expect(peer.subscribers).toHaveLength(1);
  });

  test('a subscription that the broker ends is made again, and says why', async () => {
    const peer = await startPeer();
    const transport = await connect(peer.url);
    const listener = await listen(transport, '/queue/in');
    (await peer.subscriber()).refuse('Server cancelled subscription');
    await until(() => listener.interruptions.length === 1 && listener.subscription.state === 'active');
    expect(transport.logged[0]).toMatch(/warn: Lost the subscription to \/queue\/in \(Server cancelled/);
  });

  test('a durable subscriber stands by while the broker still holds its client id', async () => {
    let held = true;
    const peer = await startPeer({
      script: ({ headers }, session) =>
        held &&
        'client-id' in headers &&
        session.refuse('Broker: localhost - Client: x already connected from tcp://x'),
    });
    const topic = { name: 'shop.Audit', durable: true, shared: true };
    const { subscription } = await listen(await connect(peer.url), '/topic/news', { topic });
    expect(subscription.state).toBe('standby');
    held = false;
    await until(() => subscription.state === 'active');
    expect(peer.received('SUBSCRIBE')[0].headers['activemq.subscriptionName']).toBe('shop.Audit');
  });
});

describe('heartbeats', () => {
  async function beatingPeer(agreedMs: number, actualMs: number) {
    const peer = await startPeer({ connected: { 'heart-beat': `${agreedMs},${agreedMs}` } });
    const counts = { sent: 0 };
    const timer = setInterval(() => {
      counts.sent++;
      for (const { socket } of peer.open) socket.write('\n');
    }, actualMs);
    closedAfterTest({ close: () => clearInterval(timer) });
    return Object.assign(peer, { counts });
  }

  test('that are 40% late cause no disconnection, and ours are early', async () => {
    const peer = await beatingPeer(500, 700);
    const transport = await connect(peer.url, { heartbeatMs: 500 });
    const { socket } = peer.sessions[0];
    const before = socket.bytesRead;
    await until(() => peer.counts.sent >= 3);
    expect([peer.sessions.length, transport.health().connected]).toEqual([1, true]);
    expect(socket.bytesRead - before).toBeGreaterThan(4);
  });

  test('a blocked event loop is named in the log, and not blamed on the broker', async () => {
    const peer = await beatingPeer(200, 100);
    const transport = await connect(peer.url, { heartbeatMs: 200 });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 800);
    await until(() => peer.counts.sent >= 4);
    expect(transport.logged[0]).toMatch(/event loop was blocked for about \d+ ms/);
    expect([peer.sessions.length, transport.health().connected]).toEqual([1, true]);
  });
});

describe('a process exits by itself', () => {
  test.each(['after work', 'during back-off', 'while connecting', 'after a failed connection', 'after sever'])(
    'when the transport ends %s',
    async (scenario) => {
      const args = [
        '-e',
        'require("jiti").createJiti(process.argv[1])(process.argv[1])',
        path.join(__dirname, 'exiting.ts'),
      ];
      const { stdout } = await promisify(execFile)(process.execPath, [...args, scenario], { timeout: 50_000 });
      expect(stdout).toBe('left running: []\n');
    },
  );
});
