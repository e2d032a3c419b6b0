import { existsSync } from 'node:fs';
import type { BrokerModel } from './model';
import { quote } from './problems';
import type { Report } from './report';
import type { ValidModule } from './schema';

type ValidBroker = ValidModule['broker'];

const EMBEDDED = 'embedded://127.0.0.1:61613';
const URL_PATH = ['broker', 'url'];
const FORMS = 'write embedded, stomp://user:password@host:port or stomp+ssl://...';
const FAILOVER_LIST = /^(?:failover:(?:\/\/)?)?\((.*)\)(?:\?(.*))?$/is;
/** The names that brokers give their STOMP listeners. Whether one uses NIO makes no difference to a client. */
const SCHEMES = new Map([
  ['embedded', 'embedded'],
  ['stomp', 'stomp'],
  ['stomp+nio', 'stomp'],
  ['stomp+ssl', 'stomp+ssl'],
  ['stomp+nio+ssl', 'stomp+ssl'],
  ['stomps', 'stomp+ssl'],
]);

export function brokerModel(broker: ValidBroker, report: Report): BrokerModel {
  const addresses = broker.url.flatMap((text) => splitAddresses(text, report));
  if (addresses.length === 0) report.error(URL_PATH, 'the broker has no address', FORMS);
  const urls = addresses.flatMap((address) => parseAddress(address.trim(), report) ?? []);
  if (urls.length > 1 && urls.some((url) => url.protocol === 'embedded:')) {
    report.error(URL_PATH, 'the embedded broker is one of several addresses', 'use it alone, or list real brokers');
  }
  const hosts = new Set(urls.map((url) => decodeURIComponent(url.pathname.slice(1))).filter(Boolean));
  if (broker.virtualHost) hosts.add(broker.virtualHost);
  if (hosts.size > 1) {
    report.error(URL_PATH, 'the broker has several virtual hosts', "name one, as virtualHost or as each URL's path");
  }
  if (broker.tls && urls.some((url) => url.protocol === 'stomp:')) {
    const cause = 'the broker has tls, but the connection to a stomp:// address would not be encrypted';
    report.error(['broker', 'tls'], cause, 'use stomp+ssl://, or remove tls');
  }
  return {
    urls: urls.map((url) => Object.assign(url, { pathname: '' }).href),
    profile: broker.profile,
    virtualHost: [...hosts][0],
    queueType: broker.queueType,
    heartbeatMs: broker.heartbeat,
    connectTimeoutMs: broker.connectTimeout,
    maxMessageBytes: broker.maxMessageSize,
    maxFrameBytes: broker.maxFrameSize,
    mapMessages: broker.mapMessages,
    tls: broker.tls && tlsFiles(broker.tls, report),
    origin: report.origin(['broker']),
  };
}

/** Takes a plain list, or ActiveMQ's `failover:(a,b)?options`. */
function splitAddresses(text: string, report: Report): string[] {
  const [, list = text.trim().replace(/^failover:(\/\/)?/i, ''), options] = FAILOVER_LIST.exec(text.trim()) ?? [];
  if (options) checkOptions(options, report);
  // A comma separates addresses only where a scheme follows it, since a password may hold one.
  return list.split(/,(?=\s*(?:[a-z+]+:\/\/|$))/i).filter(Boolean);
}

/** Addresses are always tried in order, so `randomize=false` is honoured. No other option is. */
function checkOptions(query: string, report: Report): void {
  const unknown = [...new URLSearchParams(query)]
    .filter((option) => option.join('=').toLowerCase() !== 'randomize=false')
    .map(([name]) => name);
  if (unknown.some((name) => /(^|\.)(user(name)?|login|pass(word|code))$/i.test(name))) {
    const remedy = 'write stomp://user:password@host:port for each address';
    report.error(URL_PATH, "the broker's address has a login among its options after a ?", remedy);
  } else if (unknown.length > 0) {
    const cause = `the broker's address has options that the container does not have: ${unknown.map(quote).join(', ')}`;
    const remedy =
      'remove them; addresses are tried in order until one answers, and heartbeat, connectTimeout and tls are keys beside broker.url';
    report.error(URL_PATH, cause, remedy);
  }
}

/** Problems never quote the address: in a broken one, there is no telling which part is the password. */
function parseAddress(address: string, report: Report): URL | undefined {
  const refuse = (cause: string, remedy: string): undefined => void report.error(URL_PATH, cause, remedy);
  if (address.toLowerCase() === 'embedded') return new URL(EMBEDDED);
  const written = /^([a-z][a-z\d+.-]*):\/\//i.exec(address)?.[1]?.toLowerCase();
  if (!written) return refuse("the broker's address is not a URL", FORMS);
  const scheme = SCHEMES.get(written);
  if (!scheme) {
    return refuse(`the broker's address starts with ${written}://`, `use its STOMP port, usually 61613: ${FORMS}`);
  }
  const url = URL.canParse(address) ? new URL(scheme + address.slice(written.length)) : undefined;
  if (!url?.hostname || url.hash || url.pathname.includes('@') || url.search.includes('@') || !decodes(address)) {
    const remedy = 'check its host and port, and percent-encode any / ? # or % in the password (%2F %3F %23 %25)';
    return refuse("the broker's address is not a valid URL", remedy);
  }
  checkOptions(url.search, report);
  url.search = '';
  if (scheme !== 'embedded') {
    url.port ||= scheme === 'stomp' ? '61613' : '61614';
    return url;
  }
  if (!['127.0.0.1', 'localhost'].includes(url.hostname.toLowerCase()) || url.username || url.password) {
    return refuse('the embedded broker listens on loopback only, with no login', 'write embedded://127.0.0.1:PORT');
  }
  return Object.assign(new URL(EMBEDDED), url.port ? { port: url.port } : {});
}

function decodes(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

function tlsFiles(tls: NonNullable<ValidBroker['tls']>, report: Report): BrokerModel['tls'] {
  const resolved = { ...tls };
  for (const key of ['ca', 'cert', 'key'] as const) {
    const path = ['broker', 'tls', key];
    if (tls[key] === undefined) continue;
    resolved[key] = report.resolve(path, tls[key]);
    if (!existsSync(resolved[key])) {
      report.error(path, `the file of broker.tls.${key} does not exist`, 'name a PEM file, relative to the descriptor');
    }
  }
  if (Boolean(tls.cert) !== Boolean(tls.key)) {
    report.error(['broker', 'tls', tls.cert ? 'key' : 'cert'], 'tls has only one of cert and key', 'give both');
  }
  return resolved;
}
