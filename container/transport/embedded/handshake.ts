import { type Frame, type Headers, ProtocolError, quote, type Version } from './frames';

// By name, because this file lies at another depth in dist/.
const manifest: { version: string } = require('mdb-container/package.json');

export const SERVER_NAME = 'mdb-embedded';
export const VERSIONS: Version[] = ['1.2', '1.1', '1.0'];

const MIN_HEARTBEAT_MS = 100;
const MAX_HEARTBEAT_MS = 24 * 60 * 60 * 1000;

export interface Agreement {
  version: Version;
  sendMs: number;
  expectMs: number;
  connected: Headers;
}

function heartbeat(wanted: string): number {
  const ms = Number(wanted);
  return ms === 0 || ms > MAX_HEARTBEAT_MS ? 0 : Math.max(ms, MIN_HEARTBEAT_MS);
}

/** Answers a client's first frame. There are no accounts: any login is accepted. */
export function agree({ command, headers }: Frame): Agreement {
  if (command !== 'CONNECT' && command !== 'STOMP') throw new ProtocolError(`Send CONNECT before ${command}`);
  const accepted = (headers['accept-version'] ?? '1.0').split(',').map((version) => version.trim());
  const version = VERSIONS.find((supported) => accepted.includes(supported));
  if (!version) throw new ProtocolError('This broker speaks STOMP 1.0, 1.1 and 1.2');

  const offer = (version !== '1.0' && headers['heart-beat']) || '0,0';
  const [, sends, expects] = /^(\d+) *, *(\d+)$/.exec(offer) ?? [];
  if (!sends || !expects) throw new ProtocolError(`heart-beat is ${quote(offer)}; write it as in 10000,10000`);
  const [sendMs, expectMs] = [heartbeat(expects), heartbeat(sends)];
  const server = `${SERVER_NAME}/${manifest.version}`;
  return { version, sendMs, expectMs, connected: { version, server, 'heart-beat': `${sendMs},${expectMs}` } };
}
