import { parseJson, readBody } from './body';
import { UndecodableMessageError } from './errors';
import { isUnsafeInteger } from './json';
import { type MapValue, parseMap } from './map-message';
import { refuseStandIn } from './stand-in';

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
  /** The queue or topic that it came from. If the bean listens on a wildcard, this is the real destination. */
  readonly destination: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Whether its sender asked the broker to keep it through a restart. */
  readonly persistent: boolean;
  /** Whether it may have been delivered before. */
  readonly redelivered: boolean;
  /** 1, plus the number of attempts that have failed. */
  readonly deliveryCount: number;
  /** How many times `ctx.defer` has put it off. */
  readonly deferCount: number;
  readonly firstReceivedAt: Date;
  readonly correlationId: string | undefined;
  readonly replyTo: string | undefined;
  /** A header as a number. It throws if the header is not one; unless caught, that makes the message a dead letter. */
  number(name: string): number | undefined;
  /** A header as JMS reads a boolean: `true` in any letter case is true, and any other text is false. */
  boolean(name: string): boolean | undefined;
  /** The body, decoded as its `charset` and `content-encoding` say. Unless caught, a failure makes it a dead letter. */
  text(): string;
  /** The body as it arrived, still compressed if it was. */
  bytes(): Buffer;
  /** Parses the body, and checks it against a synchronous schema. Unless caught, a failure makes it a dead letter. */
  json<T = unknown>(schema?: StandardSchema<T>): T;
  /** The entries of a Java MapMessage, which needs `broker.mapMessages`, or of a flat JSON object. */
  map(): Record<string, MapValue>;
}

export interface MessageHistory {
  id: string | undefined;
  redelivered: boolean;
  deliveryCount: number;
  deferCount: number;
  firstReceivedAt: number;
}

const ISSUES_SHOWN = 10;

/** What Java's `Double.valueOf` takes, apart from hexadecimal. */
const JAVA_NUMBER = /^\s*([+-]?(?:NaN|Infinity|(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?))[dDfF]?\s*$/;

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
  const issues = result.issues.slice(0, ISSUES_SHOWN).map(({ path = [], message }) => {
    const field = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
    return field ? `${field}: ${message}` : message;
  });
  if (result.issues.length > ISSUES_SHOWN) issues.push(`and ${result.issues.length - ISSUES_SHOWN} more`);
  throw new UndecodableMessageError(`The body does not fit its schema: ${issues.join('; ')}`, { cause: result.issues });
}

/** Hands out copies, so that nothing a bean does to a message shows in its redelivery. */
export class ReceivedMessage implements Message {
  readonly id: string | undefined;
  readonly destination: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly persistent: boolean;
  readonly redelivered: boolean;
  readonly deliveryCount: number;
  readonly deferCount: number;
  readonly firstReceivedAt: Date;
  readonly correlationId: string | undefined;
  readonly replyTo: string | undefined;
  readonly #body: Buffer;
  readonly #maxBytes: number | undefined;

  constructor(
    content: { destination: string; headers: Record<string, string>; body: Buffer; persistent?: boolean },
    history: MessageHistory,
    maxBytes?: number,
  ) {
    this.id = history.id;
    this.destination = content.destination;
    this.headers = Object.freeze(content.headers);
    this.persistent = content.persistent ?? content.headers.persistent === 'true';
    this.redelivered = history.redelivered;
    this.deliveryCount = history.deliveryCount;
    this.deferCount = history.deferCount;
    this.firstReceivedAt = new Date(history.firstReceivedAt);
    this.correlationId = content.headers['correlation-id'];
    this.replyTo = content.headers['reply-to'];
    this.#body = content.body;
    this.#maxBytes = maxBytes;
  }

  number(name: string): number | undefined {
    const text = this.#header(name);
    if (text === undefined) return undefined;
    const number = JAVA_NUMBER.exec(text)?.[1];
    if (number !== undefined && !isUnsafeInteger(number)) return Number(number);
    const problem = number === undefined ? 'not a number' : 'too large for a number; read it from message.headers';
    throw new UndecodableMessageError(
      `The header ${name} is ${JSON.stringify(text.slice(0, 80))}, which is ${problem}`,
    );
  }

  boolean(name: string): boolean | undefined {
    const text = this.#header(name);
    return text === undefined ? undefined : text.toLowerCase() === 'true';
  }

  text(): string {
    return readBody('readable text', String, this.#body, this.headers, this.#maxBytes);
  }

  bytes(): Buffer {
    refuseStandIn(this.#body, this.headers);
    return Buffer.from(this.#body);
  }

  json<T = unknown>(schema?: StandardSchema<T>): T {
    const value = parseJson(this.#body, this.headers, this.#maxBytes);
    return schema ? validate(value, schema) : (value as T);
  }

  map(): Record<string, MapValue> {
    return readBody('a map', parseMap, this.#body, this.headers, this.#maxBytes);
  }

  /** The headers of a stored message have a prototype. */
  #header(name: string): string | undefined {
    return Object.hasOwn(this.headers, name) ? this.headers[name] : undefined;
  }
}
