import { inspect, types } from 'node:util';
import winston from 'winston';
import { printable, type Log, type LogFields } from '../../beans/log';
import { detailOf, messageOf } from './failures';

/** Where lines go. A winston logger is one. */
export interface Logger {
  log(entry: { level: string; message: string; [field: string]: unknown }): unknown;
}

export type LogEntry = Parameters<Logger['log']>[0];

export interface LogOptions {
  /** `LOG_LEVEL`, or `info`. */
  level?: string;
  /** Standard output by default. */
  stream?: NodeJS.WritableStream & { isTTY?: boolean };
  /** By default `text` on a terminal, and otherwise `json`. */
  format?: 'text' | 'json';
}

const COLOURS: Record<string, number> = { error: 31, warn: 33, info: 32, debug: 90 };

/** LOG_LEVEL may be meant for another logger of the process too. */
const LEVEL_SYNONYMS = new Map([
  ['fatal', 'error'],
  ['warning', 'warn'],
  ['trace', 'debug'],
  ['off', 'silent'],
  ['none', 'silent'],
]);

const failedLoggers = new WeakSet<Logger>();

export function withoutPasswords(text: string): string {
  return text.replace(/(:\/\/[^\s:/@]{0,256}:)[^\s/]{1,1024}@/g, '$1***@');
}

/** An entry's message and fields on one line, with the stack of its error below. */
export function textOf({ level, message, timestamp, module, bean, messageId, error, ...rest }: LogEntry): string {
  const source = [[module, bean].filter(Boolean).join('/'), messageId].filter(Boolean).join(' ');
  if (rest.conversation === messageId) delete rest.conversation;
  const fields = Object.entries(rest).map(([name, value]) => ` ${name}=${stringify(value)}`);
  const line = `${source ? `[${source}] ` : ''}${message}${fields.join('')}`;
  return [line, ...(error === undefined ? [] : String(error).split('\n'))].map(printable).join('\n    ');
}

function textFormat(coloured: boolean): winston.Logform.Format {
  return winston.format.printf((entry) => {
    const { level, timestamp } = entry;
    const label = coloured ? `\x1b[${COLOURS[level] ?? 0}m${level.padEnd(5)}\x1b[0m` : level.padEnd(5);
    return `${String(timestamp).slice(11, 23)} ${label} ${textOf(entry as LogEntry)}`;
  });
}

function stringify(value: unknown): string {
  return inspect(value, { breakLength: Infinity, depth: 4 });
}

export function createLogger({ level, stream = process.stdout, format }: LogOptions = {}): Logger {
  const terminal = stream.isTTY === true;
  const text = format ? format === 'text' : terminal;
  const asked = level ?? (process.env.LOG_LEVEL?.trim().toLowerCase() || 'info');
  const meant = LEVEL_SYNONYMS.get(asked) ?? asked;
  const known = meant === 'silent' || Object.hasOwn(winston.config.npm.levels, meant);
  const logger = winston.createLogger({
    level: known ? meant : 'info',
    silent: meant === 'silent',
    format: winston.format.combine(winston.format.timestamp(), text ? textFormat(terminal) : winston.format.json()),
    transports: [new winston.transports.Stream({ stream })],
  });
  if (!known) logger.warn(`LOG_LEVEL is "${asked}", so info is used; set it to error, warn, info, debug or silent`);
  return logger;
}

function loggable(name: string, value: unknown): unknown {
  const isError = name === 'error' ? typeof value !== 'string' : types.isNativeError(value);
  const shown = isError && value !== undefined ? detailOf(value) : value;
  return typeof shown === 'string' ? withoutPasswords(shown) : shown;
}

/** Unlike a winston child logger, cheap enough to make one for each delivery. */
export class ScopedLog implements Log {
  constructor(
    private readonly logger: Logger,
    private readonly scope: LogFields = {},
  ) {}

  child(scope: LogFields): ScopedLog {
    return new ScopedLog(this.logger, { ...this.scope, ...scope });
  }

  readonly error: Log['error'] = (message, fields) => this.write('error', message, fields);
  readonly warn: Log['warn'] = (message, fields) => this.write('warn', message, fields);
  readonly info: Log['info'] = (message, fields) => this.write('info', message, fields);
  readonly debug: Log['debug'] = (message, fields) => this.write('debug', message, fields);

  private write(level: string, message: string, fields: LogFields = {}): void {
    // A JavaScript bean may well give them in pino's order.
    if (typeof message === 'object' && typeof fields === 'string') return this.write(level, fields, message);
    try {
      const given = types.isNativeError(fields) ? { error: fields } : fields;
      const shown = Object.fromEntries(Object.entries(given).map(([name, value]) => [name, loggable(name, value)]));
      this.logger.log({ ...shown, ...this.scope, level, message: withoutPasswords(String(message)) });
    } catch (error) {
      // A logger that fails must not change the outcome of a delivery.
      if (failedLoggers.has(this.logger)) return;
      failedLoggers.add(this.logger);
      process.emitWarning(withoutPasswords(`A log line was lost: ${messageOf(error)}`), { code: 'MDB_LOGGER' });
    }
  }
}

export function createLog(options?: LogOptions): ScopedLog {
  return new ScopedLog(createLogger(options));
}
