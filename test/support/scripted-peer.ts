import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import { encodeFrame, onFrames, type RawFrame } from './stomp-client';
import { until } from './until';

export interface PeerOptions {
  /** CONNECTED's headers, over those of an ActiveMQ that speaks 1.2 without heartbeats. */
  connected?: Record<string, string>;
  tls?: tls.TlsOptions;
  /** Sees each frame first. Returning true replaces the usual answer, which is CONNECTED or the RECEIPT asked for. */
  script?: (frame: RawFrame, session: PeerSession) => boolean | void;
}

export class PeerSession {
  readonly frames: RawFrame[] = [];
  private lastMessage = 0;

  constructor(
    readonly socket: net.Socket,
    readonly escapes: boolean,
  ) {}

  received(command: string) {
    return this.frames.filter((frame) => frame.command === command);
  }

  write(command: string, headers = {}, body: string | Buffer = '') {
    this.socket.write(encodeFrame(command, headers, body, this.escapes));
  }

  /** The nth MESSAGE has the id `message-n` and the ack header `ack-n`. */
  deliver(body: string | Buffer, headers = {}) {
    const { id, destination } = this.received('SUBSCRIBE')[0].headers;
    const n = ++this.lastMessage;
    this.write(
      'MESSAGE',
      { subscription: id, destination, 'message-id': `message-${n}`, ack: `ack-${n}`, ...headers },
      body,
    );
  }

  receipt(frame: RawFrame) {
    if (frame.headers.receipt) this.write('RECEIPT', { 'receipt-id': frame.headers.receipt });
  }

  /** An ERROR in the shape that RabbitMQ and Artemis use, then a close. */
  refuse(message: string, detail = message): true {
    this.write('ERROR', { message, 'content-type': 'text/plain', 'content-length': Buffer.byteLength(detail) }, detail);
    this.socket.end();
    return true;
  }
}

/** A STOMP server on loopback that routes nothing: it records what it gets and does what the test says. */
export class ScriptedPeer {
  readonly sessions: PeerSession[] = [];
  script: PeerOptions['script'];
  private readonly server: net.Server;
  private readonly sockets = new Set<net.Socket>();
  port = 0;

  private constructor(private readonly options: PeerOptions) {
    this.script = options.script;
    const serve = (socket: net.Socket) => this.serve(socket);
    this.server = options.tls ? tls.createServer(options.tls, serve) : net.createServer(serve);
    this.server.on('connection', (socket) => this.sockets.add(socket));
  }

  static async start(options: PeerOptions = {}) {
    const peer = new ScriptedPeer(options);
    await once(peer.server.listen(0, '127.0.0.1'), 'listening');
    peer.port = (peer.server.address() as net.AddressInfo).port;
    return peer;
  }

  get url() {
    return `${this.options.tls ? 'stomp+ssl' : 'stomp'}://127.0.0.1:${this.port}`;
  }

  get open() {
    return this.sessions.filter((session) => !session.socket.closed);
  }

  /** The open sessions that have subscribed. */
  get subscribers() {
    return this.open.filter((session) => session.received('SUBSCRIBE').length > 0);
  }

  subscriber(destination?: string) {
    return until(() =>
      this.subscribers.find(
        (session) => !destination || session.received('SUBSCRIBE')[0].headers.destination === destination,
      ),
    );
  }

  received(command: string) {
    return this.sessions.flatMap((session) => session.received(command));
  }

  async close() {
    for (const socket of this.sockets) socket.destroy();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private serve(socket: net.Socket) {
    const connected = { version: '1.2', server: 'ActiveMQ/5.17.2', ...this.options.connected };
    const session = new PeerSession(socket, connected.version !== '1.0');
    this.sessions.push(session);
    socket.setNoDelay(true).on('error', () => {});
    const answer = (frame: RawFrame) => {
      if (socket.writableEnded) return;
      session.frames.push(frame);
      if (this.script?.(frame, session) === true) return;
      if (frame.command === 'CONNECT') session.write('CONNECTED', connected);
      else session.receipt(frame);
    };
    onFrames(socket, answer, () => session.escapes);
  }
}
