import { MdbError } from '../../beans/errors';
import { quote } from '../../descriptors/problems';
import { textOf, type Logger } from './logging';

/** A logger with a method for each level, such as pino's or Fastify's. */
export interface LevelLogger {
  error(...line: never[]): unknown;
  warn(...line: never[]): unknown;
  info(...line: never[]): unknown;
  debug?(...line: never[]): unknown;
}

type Methods = Partial<Record<string, (...line: unknown[]) => unknown>>;

/** Tells loggers apart by their methods, since the same name takes other arguments in each. */
export function adaptLogger(given: Logger | LevelLogger): Logger {
  const logger = Object(given) as Methods;
  const has = (...names: string[]): boolean => names.every((name) => typeof logger[name] === 'function');

  const isConsole = has('log', 'info', 'warn', 'error', 'table');
  if (isConsole) return { log: (entry) => logger[entry.level]?.(textOf(entry)) };

  const isNest = has('log', 'warn', 'error', 'verbose') && !has('info');
  if (isNest) return { log: (entry) => logger[entry.level === 'info' ? 'log' : entry.level]?.(textOf(entry)) };

  if (has('log')) return given as Logger;

  if (has('info', 'warn', 'error')) {
    const isPino = has('child') || has('fatal');
    return {
      log: ({ level, message, ...fields }) => logger[level]?.(...(isPino ? [fields, message] : [message, fields])),
    };
  }
  const what = Object(given) === given ? 'has neither `log` nor `info`, `warn` and `error`' : `is ${quote(given)}`;
  throw new MdbError(
    'MDB_BAD_ARGUMENT',
    `The logger ${what}, so nothing can be written to it; give a winston, pino or Nest logger, or console`,
  );
}
