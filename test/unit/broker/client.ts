import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startBroker } from '../../../container/transport/embedded';
import { encodeHeaders, FrameReader } from '../../../container/transport/embedded/frames';
import { LIMITS } from '../../../container/transport/embedded/limits';
import { until } from '../../support/until';

const cleanUps = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

export function afterTest(cleanUp) {
  cleanUps.push(cleanUp);
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'mdb-broker-'));
  afterTest(() => rmSync(folder, { recursive: true }));
  return folder;
}

export async function broker(options = {}) {
  const started = await startBroker({ port: 0, ...options });
  afterTest(() => started.close());
  return started;
}

export const bodies = (frames) => frames.map(({ text }) => text);

/** A bare STOMP client that keeps every frame and every byte it receives. */
export class Client {
  frames = [];
  received = [];
  closed = false;
  private reader = new FrameReader(new Set(['CONNECTED', 'MESSAGE', 'RECEIPT', 'ERROR']), LIMITS);
  private awaited = new Map();
  private lastReceipt = 0;

  constructor(readonly socket) {
    socket.on('data', (chunk) => {
      this.received.push(chunk);
      this.reader.push(chunk);
      for (let frame; (frame = this.reader.next());) {
        if (frame.command === 'CONNECTED') this.reader.version = frame.headers.version;
        this.frames.push({ ...frame, text: frame.body.toString() });
        if (frame.command === 'RECEIPT') this.awaited.get(frame.headers['receipt-id'])?.resolve();
        if (frame.command === 'ERROR') this.failAwaited(frame.headers.message);
      }
    });
    socket.on('error', () => {});
    socket.on('close', () => {
      this.closed = true;
      this.failAwaited('The connection closed');
    });
    afterTest(() => socket.destroy());
  }

  static async open({ port }) {
    const socket = connect({ port, host: '127.0.0.1', noDelay: true });
    await once(socket, 'connect');
    return new Client(socket);
  }

  static async connect(address, headers = {}) {
    const client = await Client.open(address);
    client.write('CONNECT', { 'accept-version': '1.2', ...headers });
    await until(() => client.frames[0]);
    return client;
  }

  write(command, headers = {}, body = '') {
    const head = Buffer.from(`${command}\n${encodeHeaders(headers, this.reader.version)}\n`);
    this.socket.write(Buffer.concat([head, Buffer.from(body), Buffer.of(0)]));
  }

  /** Resolves on the frame's receipt, and rejects on an ERROR. */
  request(command, headers = {}, body = '') {
    const receipt = String(++this.lastReceipt);
    this.write(command, { ...headers, receipt }, body);
    return new Promise((resolve, reject) => this.awaited.set(receipt, { resolve, reject }));
  }

  send(destination, body, headers = {}) {
    return this.request('SEND', { destination, persistent: 'true', ...headers }, body);
  }

  sendAll(destination, texts, headers = {}) {
    return Promise.all([...texts].map((text) => this.send(destination, text, headers)));
  }

  subscribe(destination, headers = {}) {
    return this.request('SUBSCRIBE', { id: 's', destination, ack: 'client-individual', ...headers });
  }

  ack(message, headers = {}) {
    return this.request('ACK', { id: message.headers.ack, ...headers });
  }

  all(command) {
    return this.frames.filter((frame) => frame.command === command);
  }

  async messages(count) {
    await until(() => this.all('MESSAGE').length >= count);
    return this.all('MESSAGE');
  }

  /** The ERROR frame, once the broker has also ended the connection. */
  async error() {
    await until(() => this.closed);
    return this.all('ERROR')[0];
  }

  private failAwaited(reason) {
    for (const { reject } of this.awaited.values()) reject(new Error(reason));
  }
}

export async function subscriber(address, destination, headers = {}) {
  const client = await Client.connect(address);
  await client.subscribe(destination, headers);
  return client;
}
