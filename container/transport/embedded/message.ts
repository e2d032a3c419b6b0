import { decodeHeaders, encodeHeaders, type Frame, type Headers, ProtocolError, quote, type Version } from './frames';
import { BOOKKEEPING_BYTES } from './limits';

export interface Message {
  readonly id: string;
  readonly priority: number;
  /** Epoch milliseconds, or 0 for never. */
  readonly expires: number;
  readonly persistent: boolean;
  /** STOMP 1.2 header lines, a blank line and the body: ready to be sent, and the form that the file stores. */
  readonly content: Buffer;
}

/** These describe one SEND or one delivery, so a producer's values must not reach a consumer. */
const NOT_PASSED_ON = new Set(['receipt', 'transaction', 'subscription', 'ack', 'redelivered', 'message-id']);

export function wholeNumber(headers: Headers, name: string): number | undefined {
  const text = headers[name];
  if (text === undefined) return undefined;
  if (!/^\d+$/.test(text)) throw new ProtocolError(`${name} is ${quote(text)}, which is not a whole number`);
  return Number(text);
}

function describe(id: string, headers: Headers, content: Buffer): Message {
  return {
    id,
    priority: Math.min(wholeNumber(headers, 'priority') ?? 4, 9),
    expires: wholeNumber(headers, 'expires') ?? 0,
    persistent: headers.persistent === 'true',
    content,
  };
}

export function messageFromSend({ headers, body }: Frame, id: string, now: number): Message {
  const kept: Headers = Object.create(null);
  kept['message-id'] = id;
  for (const name in headers) if (!NOT_PASSED_ON.has(name)) kept[name] = headers[name]!;
  kept.timestamp ??= String(now);
  const head = `${encodeHeaders(kept, '1.2')}\n`;
  // Unpooled, or one message that stays would keep a whole slab of delivered ones in memory.
  const content = Buffer.allocUnsafeSlow(Buffer.byteLength(head) + body.length);
  body.copy(content, content.write(head));
  return describe(id, headers, content);
}

export function messageFromContent(content: Buffer): Message {
  const headers = headersOf(content);
  return describe(headers['message-id']!, headers, content);
}

export function headersOf(content: Buffer): Headers {
  return decodeHeaders(content.toString('utf8', 0, content.indexOf('\n\n')), '1.2');
}

export function contentFor(version: Version, { content }: Message): Buffer {
  if (version === '1.2') return content;
  const head = Buffer.from(encodeHeaders(headersOf(content), version));
  return Buffer.concat([head, content.subarray(content.indexOf('\n\n') + 1)]);
}

export function sizeOf({ content }: Message): number {
  return content.length + BOOKKEEPING_BYTES;
}
