import type { Socket } from 'node:net';
import { clearTimeout, setTimeout } from 'node:timers';
import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import type { Destinations } from './destinations';
import { encodeFrame, type Frame, FrameReader, type Headers, ProtocolError, type Version } from './frames';
import { agree, VERSIONS } from './handshake';
import type { Journal } from './journal';
import type { Limits } from './limits';
import { Session } from './session';
import { Wire } from './wire';

const COMMANDS = new Set('CONNECT STOMP SEND SUBSCRIBE UNSUBSCRIBE ACK NACK BEGIN COMMIT ABORT DISCONNECT'.split(' '));
const ROOM_POLL_MS = 20;

export interface BrokerParts {
  readonly destinations: Destinations;
  readonly journal: Journal;
  readonly limits: Limits;
  readonly log: Log | undefined;
  /** The `exclusive-id` of each connection that has given one. */
  readonly exclusiveIds: Set<string>;
  dispatched: number;
}

/** One client from CONNECT to its end: frames in order, their receipts, back-pressure, and the ERROR that ends it. */
export class Connection {
  readonly wire: Wire;
  deliveries = 0;
  private readonly reader: FrameReader;
  private session: Session | undefined;
  private exclusiveId: string | undefined;
  private owedReceipts = 0;
  /** Set while a frame waits for room in the backlog, and nothing after it is read. */
  private retry: NodeJS.Timeout | undefined;
  private ended = false;

  constructor(
    private readonly socket: Socket,
    private readonly broker: BrokerParts,
  ) {
    this.reader = new FrameReader(COMMANDS, broker.limits);
    this.wire = new Wire(socket, broker.limits.unreadBytesPerConnection, {
      decongested: () => this.session?.wake(),
      unresponsive: (reason) => this.refuse(new ProtocolError(reason)),
    });
    socket.on('data', (chunk: Buffer) => {
      if (this.ended) return;
      this.reader.push(chunk);
      this.read();
    });
    socket.on('end', () => this.retry ?? this.finish());
    socket.on('close', () => this.stop());
    socket.resume();
  }

  get version(): Version {
    return this.reader.version;
  }

  get busy(): boolean {
    return this.owedReceipts > 0 || this.retry !== undefined || this.wire.unsentBytes > 0;
  }

  countDelivery(): number {
    this.broker.dispatched++;
    return ++this.deliveries;
  }

  /** Handles no more frames, and gives back what the client has not acknowledged. */
  stop(): void {
    this.ended = true;
    clearTimeout(this.retry);
    this.retry = undefined;
    this.session?.end();
    this.session = undefined;
    if (this.exclusiveId) this.broker.exclusiveIds.delete(this.exclusiveId);
    this.exclusiveId = undefined;
  }

  sendError(message: string, receipt?: string): void {
    const headers: Headers = { message, 'content-type': 'text/plain' };
    if (receipt !== undefined) headers['receipt-id'] = receipt;
    if (this.version === '1.0') headers.version = VERSIONS.toReversed().join();
    // No content-length: with one, a text ERROR crashes an unpatched stompit.
    this.wire.write(encodeFrame('ERROR', headers, this.version, `${message}\n`));
  }

  private read(waiting?: Frame, waitedMs = 0): void {
    let frame = waiting;
    try {
      for (; !this.ended && (frame ??= this.reader.next()); frame = undefined, waitedMs = 0) {
        const full = this.handle(frame);
        if (full) return this.awaitRoom(frame, full, waitedMs);
      }
      if (!waiting) return;
      if (this.socket.readableEnded) this.finish();
      else this.socket.resume();
    } catch (error) {
      this.refuse(error as Error, frame ? frame.headers.receipt : this.reader.receipt);
    }
  }

  private handle(frame: Frame): string | void {
    if (!this.session) return this.connect(frame);
    const leaving = frame.command === 'DISCONNECT';
    const full = leaving ? undefined : this.session.handle(frame);
    if (full) return full;
    if (frame.headers.receipt !== undefined) this.sendReceipt(frame.headers.receipt);
    if (leaving) this.finish();
  }

  private connect(frame: Frame): void {
    const { version, sendMs, expectMs, connected } = agree(frame);
    this.reader.version = version;
    const id = frame.headers['exclusive-id'];
    // Not logged, since a container that stands by keeps asking.
    if (id && this.broker.exclusiveIds.has(id))
      return this.finish(() => this.sendError('A client with this exclusive-id is already connected'));
    if (id) this.broker.exclusiveIds.add((this.exclusiveId = id));
    this.session = new Session(this, this.broker.destinations, this.broker.limits);
    this.wire.write(encodeFrame('CONNECTED', connected, '1.0'));
    this.wire.setHeartbeats(sendMs, expectMs);
  }

  private sendReceipt(id: string): void {
    this.owedReceipts++;
    this.broker.journal.whenWritten(() => {
      this.owedReceipts--;
      this.wire.write(encodeFrame('RECEIPT', { 'receipt-id': id }, this.version));
    });
  }

  /** The wait is bounded because the ACKs that would make room may be behind this very frame. */
  private awaitRoom(frame: Frame, full: string, waitedMs: number): void {
    if (waitedMs >= this.broker.limits.roomWaitMs) {
      throw new ProtocolError(`${full} of unconsumed messages, which is its limit; consume some and send again`);
    }
    this.socket.pause();
    this.retry = setTimeout(() => {
      this.retry = undefined;
      this.read(frame, waitedMs + ROOM_POLL_MS);
    }, ROOM_POLL_MS);
  }

  private refuse(error: Error, receipt?: string): void {
    if (this.ended) return;
    const client = `${this.socket.remoteAddress}:${this.socket.remotePort}`;
    const { log } = this.broker;
    if (error instanceof MdbError) log?.warn(`The embedded broker dropped a client: ${error.message}`, { client });
    else log?.error('The embedded broker failed on a frame', { client, error });
    this.finish(() => this.sendError(error.message, receipt));
  }

  /** Receipts for the earlier frames leave first, so that the client knows which of them took effect. */
  private finish(sendLastFrame?: () => void): void {
    if (this.ended) return;
    this.stop();
    this.broker.journal.whenWritten(() => {
      sendLastFrame?.();
      this.wire.end();
    });
  }
}
