import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { hostBroker } from '../../../container/transport/embedded';
import { until } from '../../support/until';
import { afterTest, bodies, broker, Client, scratchFolder, subscriber } from './client';

const Q = '/queue/q';
const DIST = join(__dirname, '../../../dist/container');
const addressOf = ({ url }) => ({ port: Number(new URL(url).port) });
let directory, log;

beforeEach(() => {
  directory = scratchFolder();
  log = { info: jest.fn(), warn: jest.fn(), error: jest.fn(), debug: jest.fn() };
});

async function host(port, folder = directory) {
  const hosted = await hostBroker({ url: `embedded://127.0.0.1:${port}`, directory: folder, log });
  afterTest(() => hosted.release());
  return hosted;
}

function node(...args) {
  const child = spawn(process.execPath, args, { cwd: directory, env: { ...process.env, LOG_LEVEL: 'info' } });
  const running = { child, output: '', exited: once(child, 'close').then(([code]) => code) };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (running.output += text));
  afterTest(() => child.kill('SIGKILL') && running.exited);
  return running;
}

const command = (...flags) => node(join(DIST, 'tools/cli/main.js'), 'broker', ...flags);

async function listening(...flags) {
  const running = command('--port', '0', ...flags);
  const [, port] = await until(() => /listening on stomp:\/\/127\.0\.0\.1:(\d+)/.exec(running.output));
  return { ...running, port: Number(port) };
}

describe('hosting', () => {
  test('modules of one directory share a broker, which stops with the last of them', async () => {
    const [first, second, elsewhere] = await Promise.all([host(0), host(0), host(0, scratchFolder())]);
    expect(second.url).toBe(first.url);
    expect(elsewhere.url).not.toBe(first.url);
    await first.release();
    await first.release();
    await (await Client.connect(addressOf(second))).send(Q, 'kept');

    const [, next] = await Promise.all([second.release(), host(0)]);
    expect(bodies(await (await subscriber(addressOf(next), Q)).messages(1))).toEqual(['kept']);
    await next.release();
    await next.ensureRunning();
    await expect(Client.open(addressOf(next))).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  });

  test('M3: a guest takes over from a killed host, and all that was receipted returns flagged as redelivered', async () => {
    const other = await listening();
    const guest = await host(other.port);
    await guest.ensureRunning();
    expect(log.info.mock.calls).toEqual([[expect.stringContaining('Joined')]]);
    const texts = Array.from({ length: 500 }, (_, index) => String(index));
    await (await Client.connect(other)).sendAll(Q, texts);
    other.child.kill('SIGKILL');
    await other.exited;

    await guest.ensureRunning();
    const messages = await (await subscriber(addressOf(guest), Q)).messages(500);
    expect(bodies(messages)).toEqual(texts);
    expect(messages.filter(({ headers }) => headers.redelivered !== 'true')).toEqual([]);
  });

  test('of processes that start together one hosts and the others join, and each exits by itself', async () => {
    const borrowed = await broker();
    await borrowed.close();
    const script = `
      const { hostBroker } = require(process.argv[1]);
      console.log('loaded');
      process.stdin.once('data', async () => {
        const hosted = await hostBroker({ url: process.argv[2], directory: '.', log: console });
        require('node:stream').finished(process.stdin, () => hosted.release());
      });`;
    const rivals = [1, 2, 3].map(() =>
      node('-e', script, join(DIST, 'transport/embedded'), `embedded://127.0.0.1:${borrowed.port}`),
    );
    await until(() => rivals.every(({ output }) => output.includes('loaded')));
    for (const { child } of rivals) child.stdin.write('go');
    const roles = await Promise.all(rivals.map((rival) => until(() => /Started|Joined|Error/.exec(rival.output)?.[0])));
    expect(roles.sort()).toEqual(['Joined', 'Joined', 'Started']);
    for (const { child } of rivals) child.stdin.end();
    expect(await Promise.all(rivals.map(({ exited }) => exited))).toEqual([0, 0, 0]);
  });

  test.each([
    ['ActiveMQ/5.17.2', 'CONNECTED\nserver:ActiveMQ/5.17.2\nversion:1.2\n\n\0'],
    ['another program', 'HTTP/1.1 400 Bad Request\r\n\r\n'],
    ['another program', ''],
  ])('a port held by %s is refused with the remedy (%#)', async (name, answer) => {
    const server = createServer((socket) => socket.once('data', () => socket.end(answer)));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    afterTest(() => once(server.close(), 'close'));
    await expect(host(server.address().port)).rejects.toMatchObject({
      code: 'MDB_BROKER_PORT_IN_USE',
      message: expect.stringMatching(`${name} is listening.*Set broker to stomp://`),
    });
    expect(readdirSync(directory)).toEqual([]);
  });
});

describe('mdb broker', () => {
  test.each(['SIGTERM', 'SIGINT'])(
    'exits with 0 on %s, leaving its messages for a module in that folder',
    async (signal) => {
      const running = await listening();
      await (await Client.connect(running)).send(Q, 'a');
      running.child.kill(signal);
      expect(await running.exited).toBe(0);
      const [message] = await (await subscriber(addressOf(await host(0)), Q)).messages(1);
      expect([message.text, message.headers.redelivered]).toEqual(['a', undefined]);
    },
  );

  test('--memory writes nothing, and --file chooses the file', async () => {
    await listening('--memory');
    expect(readdirSync(directory)).toEqual([]);
    await listening('--file', 'mine.db');
    expect(existsSync(join(directory, 'mine.db'))).toBe(true);
  });

  test.each([
    [['--port', 'x'], 'A port is a number'],
    [['--port', '0', '--memory', '--file', 'a.db'], 'cannot be used with'],
    [['--port', '0'], 'Another embedded broker is using'],
  ])('%j fails with "%s"', async (flags, reason) => {
    await host(0);
    const running = command(...flags);
    expect(await running.exited).not.toBe(0);
    expect(running.output).toContain(reason);
  });
});
