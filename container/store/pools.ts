import { knex, type Knex } from 'knex';
import type { Log } from '../../beans/log';

export function openPool(config: Knex.Config, log: Log): Knex {
  // The container reports an outage once, itself; knex would print every failed connection to the console.
  const quiet = (message: unknown): void => log.debug(String(message));
  return knex({
    // Bound values would otherwise be written into error messages, and from there into logs.
    compileSqlOnError: false,
    log: { warn: quiet, error: quiet, deprecate: quiet, debug: quiet },
    ...config,
  });
}
