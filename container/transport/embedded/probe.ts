import { connect } from 'node:net';
import { encodeFrame, FrameReader } from './frames';
import { SERVER_NAME } from './handshake';
import { LIMITS } from './limits';

/** Long enough for a broker that is still reading its file, or whose process is loading beans. */
const ANSWER_WITHIN_MS = 8000;

export type Occupant = { kind: 'embedded' } | { kind: 'gone' } | { kind: 'other'; name?: string };

/** Asks whatever holds a port who it is. */
export function identify(host: string, port: number): Promise<Occupant> {
  return new Promise((resolve) => {
    const reader = new FrameReader(new Set(['CONNECTED', 'ERROR']), LIMITS);
    const socket = connect({ host, port, timeout: ANSWER_WITHIN_MS });
    let occupant: Occupant = { kind: 'gone' };
    const conclude = (name?: string): void => {
      occupant = name?.startsWith(`${SERVER_NAME}/`) ? { kind: 'embedded' } : { kind: 'other', name };
      socket.destroy();
    };
    socket.write(encodeFrame('CONNECT', { 'accept-version': '1.2', host: '/' }, '1.0'));
    socket.on('data', (chunk: Buffer) => {
      try {
        reader.push(chunk);
        const frame = reader.next();
        if (frame) conclude(frame.headers.server);
      } catch {
        conclude();
      }
    });
    socket.on('timeout', () => conclude());
    // Refused or reset: 'close' follows, and the occupant counts as gone.
    socket.on('error', () => {});
    socket.on('close', () => resolve(occupant));
  });
}
