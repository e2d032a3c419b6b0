import { UndecodableMessageError } from './errors';

/** The part of the Standard Schema interface that `json()` uses; zod, valibot and arktype all provide it. */
export interface StandardSchema<Output> {
  readonly '~standard': {
    readonly validate: (value: unknown) => SchemaResult<Output> | Promise<SchemaResult<Output>>;
  };
}

export type SchemaResult<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: ReadonlyArray<{
        readonly message: string;
        readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined;
      }>;
    };

export interface Message {
  /** The same on every delivery. Undefined only where neither the sender nor the broker gives a stable id. */
  readonly id: string | undefined;
  readonly destination: string;
  readonly headers: Readonly<Record<string, string>>;
  /** This message may have been delivered before. */
  readonly redelivered: boolean;
  /** 1, plus the attempts that have failed. */
  readonly deliveryCount: number;
  readonly deferCount: number;
  readonly firstReceivedAt: Date;
  readonly correlationId: string | undefined;
  readonly replyTo: string | undefined;
  text(): string;
  bytes(): Buffer;
  /** Parses the body and checks it against a synchronous schema. Uncaught, a failure makes a dead letter at once. */
  json<T = unknown>(schema?: StandardSchema<T>): T;
}

export interface MessageHistory {
  id: string | undefined;
  redelivered: boolean;
  deliveryCount: number;
  deferCount: number;
  firstReceivedAt: number;
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(utf8.decode(body));
  } catch (cause) {
    throw new UndecodableMessageError(`The body is not JSON: ${(cause as Error).message}`, { cause });
  }
}

/** For a body that a person has typed. */
export function contentTypeOf(body: Buffer): string {
  try {
    parseJson(body);
    return 'application/json';
  } catch {
    return 'text/plain;charset=utf-8';
  }
}

function validate<T>(value: unknown, schema: StandardSchema<T>): T {
  const result = schema['~standard'].validate(value);
  if ('then' in result) {
    result.catch(() => {});
    throw new TypeError('json() needs a synchronous schema; validate the parsed body yourself to use this one');
  }
  if (!result.issues) return result.value;
  const issues = result.issues.map(({ path = [], message }) => {
    const field = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
    return field ? `${field}: ${message}` : message;
  });
  throw new UndecodableMessageError(`The body does not fit its schema: ${issues.join('; ')}`, { cause: result.issues });
}

/** Hands out copies, so that nothing a bean does to a message shows in its redelivery. */
export class ReceivedMessage implements Message {
  readonly id: string | undefined;
  readonly destination: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly redelivered: boolean;
  readonly deliveryCount: number;
  readonly deferCount: number;
  readonly firstReceivedAt: Date;
  readonly correlationId: string | undefined;
  readonly replyTo: string | undefined;
  readonly #body: Buffer;

  constructor(
    content: { destination: string; headers: Record<string, string>; body: Buffer },
    history: MessageHistory,
  ) {
    this.id = history.id;
    this.destination = content.destination;
    this.headers = Object.freeze(content.headers);
    this.redelivered = history.redelivered;
    this.deliveryCount = history.deliveryCount;
    this.deferCount = history.deferCount;
    this.firstReceivedAt = new Date(history.firstReceivedAt);
    this.correlationId = content.headers['correlation-id'];
    this.replyTo = content.headers['reply-to'];
    this.#body = content.body;
  }

  text(): string {
    return this.#body.toString();
  }

  bytes(): Buffer {
    return Buffer.from(this.#body);
  }

  json<T = unknown>(schema?: StandardSchema<T>): T {
    const value = parseJson(this.#body);
    return schema ? validate(value, schema) : (value as T);
  }
}
