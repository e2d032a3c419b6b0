import type { Socket } from 'node:net';
import { clearInterval, setInterval } from 'node:timers';
import { atEndOfTurn } from '../../util/clock';

/** Past this much unsent output a client is given no more messages, until it has read some. */
const CONGESTED_BYTES = 256 * 1024;
/** Until heart-beats are agreed, and after the last frame, this interval bounds how long a client may dawdle. */
const PATIENCE_MS = 3000;
const SILENT_INTERVALS = 3;
const HEARTBEAT = Buffer.from('\n');

export interface WireListener {
  decongested(): void;
  /** The client is too silent, or reads too little, to be kept. */
  unresponsive(reason: string): void;
}

/** A client's socket: output gathered into one write for each turn of the event loop, and heart-beats. */
export class Wire {
  private output: Buffer[] = [];
  private outputBytes = 0;
  private timers: NodeJS.Timeout[] = [];
  private silentIntervals = 0;

  constructor(
    private readonly socket: Socket,
    private readonly unreadLimit: number,
    private readonly listener: WireListener,
  ) {
    socket.on('data', () => (this.silentIntervals = 0));
    socket.on('close', () => this.stopTimers());
    this.setHeartbeats(0, PATIENCE_MS);
  }

  get unsentBytes(): number {
    return this.outputBytes + this.socket.writableLength;
  }

  get congested(): boolean {
    return this.unsentBytes >= CONGESTED_BYTES;
  }

  write(bytes: Buffer): void {
    if (this.output.push(bytes) === 1) atEndOfTurn(() => this.flush());
    this.outputBytes += bytes.length;
  }

  /** 0 turns a direction off. */
  setHeartbeats(sendMs: number, expectMs: number): void {
    this.stopTimers();
    if (sendMs) this.timers.push(setInterval(() => this.unsentBytes === 0 && this.write(HEARTBEAT), sendMs / 2));
    if (!expectMs) return;
    // Counts ticks and not time: when this process is blocked, as it may be by a bean, the client is not to blame.
    const watch = (): void => {
      if (this.socket.isPaused() || ++this.silentIntervals <= SILENT_INTERVALS) return;
      this.listener.unresponsive(`Nothing arrived for ${SILENT_INTERVALS * expectMs} ms`);
    };
    this.timers.push(setInterval(watch, expectMs));
  }

  /** Goes on reading for a while, because closing on unread input resets the connection and loses our last frame. */
  end(): void {
    if (this.socket.destroyed) return;
    this.flush();
    this.stopTimers();
    this.socket.end().resume();
    this.timers.push(setInterval(() => this.socket.destroy(), PATIENCE_MS));
  }

  destroy(): void {
    this.flush();
    this.stopTimers();
    this.socket.destroy();
  }

  private flush(): void {
    const { output, outputBytes } = this;
    this.output = [];
    this.outputBytes = 0;
    if (outputBytes === 0 || !this.socket.writable) return;
    this.socket.write(Buffer.concat(output, outputBytes), () => this.listener.decongested());
    if (this.unsentBytes > this.unreadLimit) this.listener.unresponsive(`${this.unsentBytes} bytes are still unread`);
  }

  private stopTimers(): void {
    for (const timer of this.timers.splice(0)) clearInterval(timer);
  }
}
