import type { Connection } from '../../store/database';
import type { Scope } from '../scope';
import { connectBeneath } from '../lanes';

/**
 * The connection of a client that a bean with no transaction has checked out. It is kept from one statement to the
 * next, since session locks, settings and temporary tables depend on that, but never beyond the bean's call.
 */
export class KeptConnection {
  private connecting: Promise<Connection> | undefined;
  private users = 0;
  private finished = false;

  constructor(private readonly scope: Scope) {}

  /** The connection, with a `release` that only says that this user is done with it. */
  async lend(): Promise<Connection> {
    const { datasource, suspended, call } = this.scope;
    call.hold(this);
    this.users++;
    const done = (): void => {
      this.users--;
      this.releaseIfUnused();
    };
    const connection = await (this.connecting ??= connectBeneath(datasource.database, suspended, 'write')).catch(
      (error: unknown) => {
        this.connecting = undefined;
        done();
        throw error;
      },
    );
    return {
      driver: connection.driver,
      get endedBy() {
        return connection.endedBy;
      },
      run: (statements) => connection.run(statements),
      rollBack: () => connection.rollBack(),
      query: (query, perform) => connection.query(query, perform),
      interrupt: () => connection.interrupt(),
      release: done,
    };
  }

  discard(): void {
    void this.connecting?.then(
      (connection) => connection.interrupt(),
      () => {},
    );
  }

  /** Gives the connection back as soon as nothing runs on it. */
  abort(): void {
    this.finished = true;
    this.scope.call.forget(this);
    this.releaseIfUnused();
  }

  private releaseIfUnused(): void {
    if (!this.finished || this.users > 0) return;
    void this.connecting?.then((connection) => connection.release());
    this.connecting = undefined;
  }
}
