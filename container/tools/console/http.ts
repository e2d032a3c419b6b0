import type { IncomingMessage, ServerResponse } from 'node:http';
import { z } from 'zod';
import { MdbError } from '../../../beans/errors';
import { parseJson } from '../../../beans/body';
import { clip } from './excerpt';

export const MAX_REQUEST_BYTES = 1024 * 1024;
/** The validator describes every value that is wrong, at about a kilobyte each. */
const MAX_REQUEST_VALUES = 2000;
export const JSON_TYPE = 'application/json; charset=utf-8';

const GUARDS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'x-frame-options': 'DENY',
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
};

export interface Reply {
  status?: number;
  type: string;
  body: string | Buffer;
  headers?: Record<string, string>;
}

export interface Route {
  method: 'GET' | 'POST';
  /** Needs no token. */
  open?: boolean;
  answer(request: IncomingMessage, query: URLSearchParams): Reply | Promise<Reply>;
}

export class Refusal extends MdbError {
  constructor(
    readonly status: number,
    message: string,
    readonly headers?: Record<string, string>,
  ) {
    super('MDB_REQUEST_REFUSED', message);
  }
}

export function json(value: unknown, status = 200): Reply {
  return { status, type: JSON_TYPE, body: JSON.stringify(value) };
}

export function respond(response: ServerResponse, { status = 200, type, body, headers }: Reply): void {
  response.writeHead(status, {
    ...GUARDS,
    ...headers,
    'content-type': type,
    'content-length': Buffer.byteLength(body),
  });
  response.end(body);
}

function refuseManyValues(input: unknown): void {
  const values = [input];
  for (const value of values) {
    const members = typeof value === 'object' && value !== null ? Object.values(value) : [];
    if (values.length + members.length > MAX_REQUEST_VALUES)
      throw new Refusal(413, `A request may have ${MAX_REQUEST_VALUES} values; use a filter, or the mdb command`);
    values.push(...(members as unknown[]));
  }
}

/** Only JSON is taken, which no form can send and another site's script cannot send unasked. */
export async function readJson<T>(request: IncomingMessage, schema: z.ZodType<T>): Promise<T> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new Refusal(415, 'Send JSON, with the content type application/json');
  }
  const body = await new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_REQUEST_BYTES) chunks.push(chunk);
      else reject(new Refusal(413, `A request may have ${MAX_REQUEST_BYTES} bytes; use \`mdb send --file\` for more`));
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
    request.on('error', () => reject(new Refusal(400, 'The request broke off')));
  });
  const input = parseJson(body);
  refuseManyValues(input);
  const { data, error } = schema.safeParse(input);
  if (error) throw new Refusal(400, clip(z.prettifyError(error)));
  return data;
}
