import type { EventEmitter } from 'node:events';
import type { Pipeline, Wire } from './pipeline';

/** The members of a pg client that the container uses. */
export interface PgClient {
  query(pipeline: Pipeline): void;
  connection: EventEmitter & Wire;
  pipeline?: boolean;
  host: string;
  port: number;
  processID: number;
  secretKey: number;
}

const ENDINGS: Record<string, 'commit' | 'rollback'> = {
  COMMIT: 'commit',
  'PREPARE TRANSACTION': 'commit',
  ROLLBACK: 'rollback',
};
const PLAIN_WRITE = /^(INSERT|UPDATE|DELETE) /;

/** What the server has said about one connection. It lasts as long as the connection, through every loan. */
export class Session {
  private static readonly all = new WeakMap<PgClient, Session>();

  /** The names of the container's statements that the server knows. */
  readonly prepared = new Set<string>();
  configured = false;
  inTransaction = false;
  /** Whose statement is running, or ran last. */
  lastUser: 'container' | 'application' = 'container';
  /** A statement of the application's ended the transaction. `commit; begin` leaves no other sign than its tag. */
  endedBy: 'commit' | 'rollback' | undefined;
  /** The application has run, in this transaction, something that may have changed a setting. */
  unsettled = false;
  foreignEncoding = false;
  /** Set once `session_authorization` has changed. */
  user: string | undefined;

  private constructor({ connection }: PgClient) {
    connection.prependListener('readyForQuery', ({ status }: { status: string }) => {
      this.inTransaction = status !== 'I';
    });
    connection.prependListener('commandComplete', ({ text }: { text: string }) => {
      if (this.lastUser === 'container' || PLAIN_WRITE.test(text)) return;
      this.unsettled = true;
      // A failure that follows is reported before the status is.
      if (text === 'BEGIN' || text === 'START TRANSACTION') this.inTransaction = true;
      this.endedBy ??= ENDINGS[text];
    });
    connection.on('parameterStatus', ({ parameterName, parameterValue }: Record<string, string>) => {
      if (parameterName === 'client_encoding') this.foreignEncoding = parameterValue !== 'UTF8';
      if (parameterName === 'session_authorization') this.user = parameterValue;
    });
  }

  static of(client: PgClient): Session {
    let session = Session.all.get(client);
    if (!session) Session.all.set(client, (session = new Session(client)));
    return session;
  }

  /** A transaction of the container's is about to open. */
  reset(): void {
    this.endedBy = undefined;
    this.unsettled = false;
  }
}
