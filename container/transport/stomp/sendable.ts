import { MdbError } from '../../../beans/errors';
import type { OutgoingFrame } from './connection';
import { frameHead, type Headers, type Version } from './frame';
import type { Link } from './link';
import { MAX_HEADER_BYTES, MAX_HEADERS } from './reader';
import { ID_HEADER, isChosenBySender } from '../headers';
import type { Envelope } from '../contract';

/** Left for the headers that a broker adds, so that a container can read whatever a container sends. */
const SPARE_HEADERS = 50;
const SPARE_HEADER_BYTES = 8192;
/** Left in a frame for its receipt or transaction. */
const SPARE_FRAME_BYTES = 1024;
/** In 1973. A smaller number was meant as something else. */
const EARLIEST_EXPIRY = 1e11;

/** The SEND frame for a message. Throws `MDB_UNSENDABLE` if the broker could never accept it. */
export function sendFrame(message: Envelope, link: Link): OutgoingFrame {
  const { profile, version, options } = link;
  const { headers, body } = profile.encode(message, options.clock.now());
  const objection =
    objectionToSize(headers, body, link) ?? objectionToHeaders(headers, version) ?? profile.objection?.(headers, body);
  if (objection === undefined) return { command: 'SEND', headers, body };
  throw unsendable(message, objection);
}

/** Also refuses what would arrive changed. That is for a new send only: one that has committed must still leave. */
export function checkSendable(message: Envelope, link: Link): void {
  const alteration = alterationOfHeaders(message.headers, link.version) ?? link.profile.alteration(message);
  if (alteration !== undefined) throw unsendable(message, alteration);
  sendFrame(message, link);
}

export function unsendable({ destination }: Envelope, reason: string): MdbError {
  return new MdbError('MDB_UNSENDABLE', `A message for ${quote(destination)} cannot be sent: ${reason}`);
}

function objectionToSize(
  headers: Headers,
  { length }: Buffer,
  { profile, version, options }: Link,
): string | undefined {
  const { maxMessageBytes, maxFrameBytes: limit = profile.maxFrameBytes ?? Infinity } = options.broker;
  if (length > maxMessageBytes) {
    return `its body has ${length} bytes, over the broker.maxMessageSize limit of ${maxMessageBytes}`;
  }
  // Escapes at most double the headers.
  if (length + 2 * MAX_HEADER_BYTES < limit) return undefined;
  if (length + Buffer.byteLength(frameHead('SEND', headers, version)) + SPARE_FRAME_BYTES <= limit) return undefined;
  return `it is over the broker's frame limit of ${limit / 2 ** 20} MiB; if the broker is set to take more, set broker.maxFrameSize`;
}

function alterationOfHeaders(headers: Headers, version: Version): string | undefined {
  for (const name in headers) {
    const value = headers[name]!;
    const subject = (): string => (name === ID_HEADER ? 'its id' : `the header ${quote(name)}`);
    const chosen = isChosenBySender(name);
    if (chosen && (/\p{Surrogate}/u.test(name) || /\p{Surrogate}/u.test(value))) {
      return `${subject()} has half of a surrogate pair, as when text is cut inside an emoji, which UTF-8 cannot carry`;
    }
    if (chosen && version === '1.0' && (value !== value.trim() || name !== name.trim())) {
      return `${subject()} starts or ends with a space, which this broker's STOMP 1.0 would remove`;
    }
    if ((name === 'timestamp' || name === 'priority' || name === 'expires') && !/^(0|[1-9]\d{0,17})$/.test(value)) {
      return `${subject()} is one that brokers read as a whole number, and it is ${quote(value)}; give it another name`;
    }
  }
  const expires = Number(headers.expires);
  if (expires > 0 && expires < EARLIEST_EXPIRY) {
    return `its header "expires" is read as epoch milliseconds, so ${expires} would drop it; use the option ttl, or another name`;
  }
  return undefined;
}

export function objectionToHeaders(headers: Headers, version: Version): string | undefined {
  let count = 0;
  let bytes = 0;
  for (const name in headers) {
    const value = headers[name]!;
    const line = name + value;
    if (name === '') return 'a header has no name';
    if (line.includes('\0')) return `the header ${quote(name)} has a NUL, which STOMP cannot carry`;
    if (version === '1.0' && (/[\r\n]/.test(line) || name.includes(':'))) {
      return `the header ${quote(name)} has a line break, or a colon in its name, which this broker's STOMP 1.0 cannot carry`;
    }
    if (version === '1.1' && line.includes('\r')) {
      return `the header ${quote(name)} has a carriage return, which this broker's STOMP 1.1 cannot carry`;
    }
    count++;
    bytes += Buffer.byteLength(line) + 2;
  }
  const [maxCount, maxBytes] = [MAX_HEADERS - SPARE_HEADERS, MAX_HEADER_BYTES - SPARE_HEADER_BYTES];
  if (count > maxCount || bytes > maxBytes) return `its headers are over the limit of ${maxCount} or ${maxBytes} bytes`;
  if (!headers.destination) return 'it has no destination';
  const { priority = '0', expires = '0' } = headers;
  if (!/^\d+$/.test(priority) || Number(priority) > 255) return `its priority ${quote(priority)} is not 0 to 255`;
  if (!/^\d{1,18}$/.test(expires)) return `its expires header ${quote(expires)} is not a whole number of milliseconds`;
  return undefined;
}

export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
