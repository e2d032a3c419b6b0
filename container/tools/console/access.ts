import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIPv4 } from 'node:net';
import { Refusal } from './http';

export interface AccessPolicy {
  /** The console listens on loopback only. */
  local: boolean;
  token: string | undefined;
}

export function isLoopback(host: string): boolean {
  return ['localhost', '::1'].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith('127.'));
}

/** Any port will do, since a tunnel may have another. */
function namesLoopback(hostHeader: string): boolean {
  return isLoopback(hostHeader.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1'));
}

/** A bearer token or, as a browser sends it, the password of any user. */
function carries(token: string, authorization = ''): boolean {
  const [, scheme = '', credentials = ''] = /^(\S+) +(.*)$/.exec(authorization) ?? [];
  const basic = scheme.toLowerCase() === 'basic';
  if (!basic && scheme.toLowerCase() !== 'bearer') return false;
  const pair = Buffer.from(credentials, 'base64').toString();
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(basic ? pair.slice(pair.indexOf(':') + 1) : credentials), digest(token));
}

function fromAnotherSite({ headers, method, url }: Pick<IncomingMessage, 'headers' | 'method' | 'url'>): boolean {
  const { origin, host, 'sec-fetch-site': site = 'none', 'sec-fetch-dest': destination } = headers;
  if (origin !== undefined && origin.replace(/^https?:\/\//, '') !== host?.toLowerCase()) return true;
  const followedLink = method === 'GET' && url === '/' && destination === 'document';
  return site !== 'none' && site !== 'same-origin' && !followedLink;
}

/** Throws unless the request may be answered. `open` routes, the probes and metrics, need no token. */
export function admit(
  request: Pick<IncomingMessage, 'headers' | 'method' | 'url'>,
  open: boolean,
  { local, token }: AccessPolicy,
): void {
  if (fromAnotherSite(request)) throw new Refusal(403, 'The console does not answer other sites');
  // A site whose own name resolves to loopback is its own origin, and only the Host header gives it away.
  const misdirected = local && !namesLoopback(request.headers.host ?? 'localhost');
  if (token === undefined) {
    if (misdirected) throw new Refusal(403, 'Open the console as localhost or 127.0.0.1, or give it a token');
  } else if ((misdirected || !open) && !carries(token, request.headers.authorization)) {
    throw new Refusal(401, "Give the console's token, as a bearer token or as the password of any user", {
      'www-authenticate': 'Basic realm="mdb console", charset="UTF-8"',
    });
  }
}
