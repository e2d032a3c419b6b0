import { MdbError } from '../../../beans/errors';
import type { Limits } from './limits';

export type Version = '1.0' | '1.1' | '1.2';
export type Headers = Record<string, string>;

export interface Frame {
  command: string;
  headers: Headers;
  /** A view of the reader's buffer: copy it to keep it. */
  body: Buffer;
}

/** A client's mistake. It is told in an ERROR frame, and that connection ends. */
export class ProtocolError extends MdbError {
  constructor(message: string) {
    super('MDB_STOMP_PROTOCOL', message);
  }
}

const NO_BYTES: Buffer = Buffer.alloc(0);

const [NUL, LF, CR] = [0, 10, 13];
const ESCAPED: Record<string, string> = { '\\': '\\\\', '\n': '\\n', '\r': '\\r', ':': '\\c' };
const UNESCAPED = new Map(Object.entries(ESCAPED).map(([character, sequence]) => [sequence, character]));
// STOMP 1.0 has no escapes. Its clients get them only for what would otherwise break the frame.
const SPECIAL_IN_VALUE = { '1.0': /[\n\r]/g, '1.1': /[\\\n:]/g, '1.2': /[\\\n\r:]/g };
const SPECIAL_IN_NAME = { ...SPECIAL_IN_VALUE, '1.0': /[\n\r:]/g };

/** Quotes a client's text in an error, at a bounded length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}...` : text);
}

function escapeCharacter(character: string): string {
  return ESCAPED[character]!;
}

function unescapeSequence(sequence: string): string {
  const character = UNESCAPED.get(sequence);
  if (character) return character;
  throw new ProtocolError(`A header holds the undefined escape ${quote(sequence)}; write a backslash twice`);
}

function decodeText(text: string, version: Version): string {
  if (version === '1.0') return text.trim();
  return text.includes('\\') ? text.replace(/\\.?/g, unescapeSequence) : text;
}

export function encodeHeaders(headers: Headers, version: Version): string {
  let lines = '';
  for (const name in headers) {
    const value = headers[name]!.replace(SPECIAL_IN_VALUE[version], escapeCharacter);
    lines += `${name.replace(SPECIAL_IN_NAME[version], escapeCharacter)}:${value}\n`;
  }
  return lines;
}

/** The first of a repeated header wins. */
export function decodeHeaders(lines: string, version: Version): Headers {
  const headers: Headers = Object.create(null);
  for (const line of lines.split(/\r?\n/)) {
    if (line === '') continue;
    const colon = line.indexOf(':');
    const name = colon < 0 ? '' : decodeText(line.slice(0, colon), version);
    if (name === '') throw new ProtocolError(`The header line ${quote(line)} is not of the form name:value`);
    headers[name] ??= decodeText(line.slice(colon + 1), version);
  }
  return headers;
}

export function encodeFrame(command: string, headers: Headers, version: Version, body = ''): Buffer {
  return Buffer.from(`${command}\n${encodeHeaders(headers, version)}\n${body}\0`);
}

/** Cuts a byte stream into frames, in time linear in its length however it is split into chunks. */
export class FrameReader {
  /** CONNECT and CONNECTED are written as in 1.0 under every version. */
  version: Version = '1.0';
  private bytes = NO_BYTES;
  /** The bytes in use, of which those before `start` are consumed and those before `searched` hold no terminator. */
  private filled = NO_BYTES;
  private start = 0;
  private searched = 0;
  private command: string | undefined;
  private headers: Headers | undefined;

  constructor(
    private readonly commands: ReadonlySet<string>,
    private readonly limits: Pick<Limits, 'headerBytes' | 'bodyBytes'>,
  ) {}

  push(chunk: Buffer): void {
    if (this.filled.length + chunk.length > this.bytes.length) {
      const unread = this.filled.subarray(this.start);
      this.searched -= this.start;
      this.start = 0;
      if (unread.length === 0) {
        this.bytes = this.filled = chunk;
        return;
      }
      this.bytes = Buffer.allocUnsafe(2 * unread.length + chunk.length);
      this.filled = this.bytes.subarray(0, unread.copy(this.bytes));
    }
    this.filled = this.bytes.subarray(0, this.filled.length + chunk.copy(this.bytes, this.filled.length));
  }

  /** The next whole frame, if it has arrived. */
  next(): Frame | undefined {
    const command = (this.command ??= this.readCommand());
    const headers = command === undefined ? undefined : (this.headers ??= this.readHeaders());
    const body = headers && this.readBody(headers['content-length']);
    if (!body) return undefined;
    this.command = this.headers = undefined;
    // Lets go of a buffer that grew for a large frame.
    if (this.start === this.filled.length) {
      this.bytes = this.filled = NO_BYTES;
      this.start = this.searched = 0;
    }
    return { command: command!, headers, body };
  }

  /** The receipt that the frame being read asked for, to name it in an error. */
  get receipt(): string | undefined {
    return this.headers?.receipt;
  }

  private readCommand(): string | undefined {
    const { filled } = this;
    while (filled[this.start] === LF || filled[this.start] === CR) this.searched = ++this.start;
    const beginning = filled.toString('latin1', this.start, this.start + 32);
    const end = beginning.indexOf('\n');
    if (end < 0 && beginning.length < 32 && !beginning.includes('\0')) return undefined;
    const command = end < 0 ? beginning : beginning.slice(0, end).trimEnd();
    if (!this.commands.has(command)) throw new ProtocolError(`${quote(command)} is not a STOMP command`);
    // The line feed stays unread, so that the blank line is found the same way with and without headers.
    this.searched = this.start += end;
    return command;
  }

  private readHeaders(): Headers | undefined {
    const { filled, start } = this;
    for (let at = this.searched; at < filled.length; at++) {
      if (at - start > this.limits.headerBytes) {
        throw new ProtocolError(`The headers of a frame are larger than the limit of ${this.limits.headerBytes} bytes`);
      }
      const byte = filled[at];
      if (byte === NUL) throw new ProtocolError('The frame ends before the blank line that must follow its headers');
      if (byte !== LF || at === start) continue;
      if (filled[at - 1] === LF || (filled[at - 1] === CR && filled[at - 2] === LF)) {
        this.searched = this.start = at + 1;
        return decodeHeaders(filled.toString('utf8', start, this.start), this.version);
      }
    }
    this.searched = filled.length;
    return undefined;
  }

  private readBody(length: string | undefined): Buffer | undefined {
    const { filled, start } = this;
    if (length !== undefined && !/^\d+$/.test(length)) {
      throw new ProtocolError(`content-length is ${quote(length)}, which is not a number of bytes`);
    }
    let end = length === undefined ? filled.indexOf(NUL, this.searched) : start + Number(length);
    if (end < 0) this.searched = end = filled.length;
    if (end - start > this.limits.bodyBytes) {
      throw new ProtocolError(`The body of a frame is larger than the limit of ${this.limits.bodyBytes} bytes`);
    }
    if (end >= filled.length) return undefined;
    if (filled[end] !== NUL) throw new ProtocolError(`The body is longer than its content-length of ${length} bytes`);
    this.searched = this.start = end + 1;
    return filled.subarray(start, end);
  }
}
