import type { Connection } from '../store/database';
import { Mutex } from '../util/mutex';
import type { Call } from './call';
import { connectBeneath, laneBeneath } from './lanes';
import type { Scope } from './scope';

/** By lane, so that a loop over a session bean keeps one connection and not one for each turn. */
const ofCalls = new WeakMap<Call, KeptConnection[]>();

/**
 * The connection of a bean that has no transaction, or of a client that it has checked out. It is kept from one
 * statement to the next, since session locks, settings and temporary tables depend on that, but never beyond the call.
 */
export class KeptConnection {
  /** Known once it has been lent. */
  driver: object | undefined;
  private readonly turns = new Mutex();
  private connecting: Promise<Connection> | undefined;
  private users = 0;
  private finished = false;

  constructor(private readonly scope: Scope) {}

  static ofCall(scope: Scope): KeptConnection {
    const kept = ofCalls.get(scope.call) ?? [];
    ofCalls.set(scope.call, kept);
    return (kept[laneBeneath(scope.suspended)] ??= new KeptConnection(scope));
  }

  /** As `lend`, for users that do not take turns by themselves. */
  readonly lendInTurn = async (): Promise<Connection> => {
    await this.turns.acquire();
    return this.lend(() => this.turns.release());
  };

  whenWanted(hurry: () => void): void {
    this.turns.whenWanted(hurry);
  }

  /** The connection, with a `release` that only says that this user is done with it. */
  async lend(onReturn?: () => void): Promise<Connection> {
    const { datasource, suspended, call, holder } = this.scope;
    call.hold(this);
    this.users++;
    const done = (): void => {
      this.users--;
      this.releaseIfUnused();
      onReturn?.();
    };
    const connection = await (this.connecting ??= connectBeneath(
      datasource.database,
      suspended,
      'write',
      undefined,
      holder,
    )).catch((error: unknown) => {
      this.connecting = undefined;
      done();
      throw error;
    });
    this.driver = connection.driver;
    connection.keep?.();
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
