import type { EventEmitter } from 'node:events';
import type { Knex } from 'knex';
import { IllegalStateError, MdbError } from '../../../beans/errors';
import type { CompiledQuery, Connection, Database } from '../../store/database';
import { KnexRouter, type Ticket } from '../../store/knex-internals';
import { ambient, type Scope } from '../scope';
import { trackTransaction } from './running-transaction';
import { knexTransaction } from './knex-transaction';
import { runStatement } from './statement';
import { feeding, fromCursor, fromRows } from './streams';
import { controlRefused } from './transaction-control';

/** The scope supplies the real connection, statement by statement. */
interface ScopeTicket extends Ticket<Scope> {
  /** Set while a query with a timeout runs, for knex to cancel it. */
  connection?: Connection;
  cancelled?: boolean;
}

function execute<T>(
  ticket: ScopeTicket,
  query: CompiledQuery,
  perform: (driver: object, scope: Scope) => Promise<T>,
): Promise<T> {
  const classified = ticket.target.datasource.database.classify(query.sql);
  if (classified.control) {
    const remedy = 'use ctx.setRollbackOnly(), ctx.userTransaction, or db.transaction() for a savepoint';
    return Promise.reject(controlRefused(remedy));
  }
  // To rebuild a SQLite table, knex carries its connection into a transaction of its own.
  const scope = ticket.target.current();
  const run = (connection: Connection): Promise<T> => {
    if (ticket.cancelled) throw new MdbError('MDB_TIMEOUT', 'The query timed out before its turn came');
    const result = connection.query(query, () => perform(connection.driver, scope));
    if (!query.timeout) return result;
    ticket.connection = connection;
    return result.finally(() => (ticket.connection = undefined));
  };
  return runStatement(scope, classified, run);
}

/** Makes knex instances whose queries run in a scope. */
export class ScopedKnex {
  private readonly router: KnexRouter<Scope>;

  constructor(private readonly database: Database) {
    this.router = new KnexRouter<Scope>(database.knex, {
      query: (ticket, { compiled, run }) => execute(ticket, compiled, run),
      stream: (ticket, { compiled, stream, pipe, rows }) =>
        feeding(stream, async () =>
          database.dialect.streamsRows
            ? execute(ticket, compiled, (driver, scope) =>
                fromCursor(
                  stream,
                  driver as EventEmitter,
                  (into) => pipe(driver, into),
                  (hurry) => scope.whenWanted(hurry),
                ),
              )
            : fromRows(stream, await execute(ticket, compiled, rows)),
        ),
      cancel(ticket: ScopeTicket) {
        ticket.cancelled = true;
        ticket.connection?.interrupt();
      },
      transaction: (outer, body, config) =>
        knexTransaction(outer, body, config, (scope) => this.for(() => scope.current())),
      destroy: () =>
        Promise.reject(new IllegalStateError("The container's database closes when the application stops")),
    });
  }

  for(scope: () => Scope): Knex {
    return this.router.for(scope);
  }

  /**
   * Makes the application's own instance join a bean's transaction when a bean is using it, and lets sends join its
   * transactions elsewhere. Returns the undoing.
   */
  adopt(): () => void {
    const { database } = this;
    const inBean = (): Scope | undefined => {
      const scope = ambient.getStore();
      return scope?.datasource.database === database ? scope : undefined;
    };
    return this.router.intercept(inBean, (body) => trackTransaction(database.knex, body));
  }
}
