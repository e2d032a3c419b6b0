import type { Holder } from '../database';
import { listenToServer, type PgClient, type ServerListener } from './driver';
import type { Residue } from './reset';

const ENDINGS: Record<string, 'commit' | 'rollback'> = {
  COMMIT: 'commit',
  'PREPARE TRANSACTION': 'commit',
  ROLLBACK: 'rollback',
};
const PLAIN_WRITE = /^(INSERT|UPDATE|DELETE) /;

/** What the server has said about one connection. It lasts as long as the connection, through every loan. */
export class Session implements ServerListener {
  private static readonly all = new WeakMap<PgClient, Session>();
  private static era = 0;
  private era = Session.era;

  /** The names of the container's statements that the server knows. */
  readonly prepared = new Set<string>();
  /** What the application's statements may have left in it. Nothing is known of a new one. */
  residue: Residue | undefined = 'anything';
  /** Whose residue that is. */
  holder: Holder | undefined;
  inTransaction = false;
  /** Whose statement is running, or ran last. */
  lastUser: 'container' | 'application' = 'container';
  /** A statement of the application's ended the transaction. `commit; begin` leaves no other sign than its tag. */
  endedBy: 'commit' | 'rollback' | undefined;
  /** The application has run, in this transaction, something that may have changed a setting. */
  unsettled = false;
  foreignEncoding = false;
  /** Somebody has cancelled a commit's wait for the standby. */
  unconfirmed = false;
  /** Set once `session_authorization` has changed. */
  user: string | undefined;

  /** For when knex has used connections without the container, as it does for migrations. */
  static distrustAll(): void {
    Session.era++;
  }

  static of(client: PgClient): Session {
    let session = Session.all.get(client);
    if (session && session.era !== Session.era)
      Object.assign(session, { era: Session.era, residue: 'anything', holder: undefined });
    if (session) return session;
    Session.all.set(client, (session = new Session()));
    listenToServer(client, session);
    return session;
  }

  onReady(inTransaction: boolean): void {
    this.inTransaction = inTransaction;
  }

  onCompleted(tag: string): void {
    if (this.lastUser === 'container' || PLAIN_WRITE.test(tag)) return;
    this.unsettled = true;
    this.residue = 'anything';
    // A failure that follows is reported before the status is.
    if (tag === 'BEGIN' || tag === 'START TRANSACTION') this.inTransaction = true;
    this.endedBy ??= ENDINGS[tag];
  }

  onSetting(name: string, value: string): void {
    if (name === 'client_encoding') this.foreignEncoding = value !== 'UTF8';
    if (name === 'session_authorization') this.user = value;
  }

  onUnconfirmedCommit(): void {
    this.unconfirmed = true;
  }

  /** A transaction of the container's is about to open. */
  reset(): void {
    this.endedBy = undefined;
    this.unsettled = false;
  }
}
