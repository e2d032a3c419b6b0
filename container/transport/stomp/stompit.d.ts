/** The parts of stompit 1.0.0 that we use, private ones included. The version is pinned for their sake. */
declare module 'stompit' {
  import type { EventEmitter } from 'node:events';
  import type { Socket } from 'node:net';
  import type { Transform } from 'node:stream';

  export class IncomingFrameStream extends Transform {
    _chunk: Buffer;
    _command: string;
    _headers: Record<string, string>;
    _contentLengthRemaining: number;
    /** Takes the body piece by piece, then null. Returning false pauses the parser. */
    _frame: { push(piece: Buffer | null): boolean };
    /** The parser's state: one of the steps below. */
    _parse: () => void;
    _decode: (text: string) => string;
    setVersion(version: string): boolean;
    _parseLine(): string | null;
    _parseHeaderLine(): void;
    _beginBody(): void;
    _parseBody(): void;
    _parseFixedLengthBody(): void;
    _parseTrailer(): void;
  }

  export interface Client extends EventEmitter {
    /** CONNECTED's headers. */
    headers: Record<string, string | undefined>;
    _incoming: IncomingFrameStream;
    _runHeartbeat(): void;
    getTransportSocket(): Socket;
    destroy(): void;
  }

  export interface ConnectOptions {
    connect(options: unknown, onOpen: () => void): Socket;
    connectHeaders: Record<string, string | undefined>;
    timeout: number;
    maxHeaders: number;
  }

  export function connect(options: ConnectOptions): Client;
}
