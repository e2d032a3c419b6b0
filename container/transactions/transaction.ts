import { MdbError, RollbackError } from '../../beans/errors';
import {
  COMMIT,
  type Access,
  type Connection,
  type Database,
  type Result,
  type Statement,
  type TransactionModes,
} from '../store/database';
import { isConnectionLost } from '../store/errors';
import { hasCode, messageOf } from '../util/failures';
import { Mutex } from '../util/mutex';
import { endedByStatement, endedError, rollbackError, UNDID_OUTSIDE_WRITE, type Doom } from './doom';
import { Link, type Perform } from './link';
import { byParticipant, type Enlisted, type Origin, type Participant, type Participation } from './participants';
import { Savepoints, type Savepoint } from './savepoints';
import { beginBehind, type Begun, type Successor } from './successor';

/** For the container's own transactions, which wait for nothing but the database between their statements. */
const OWN_TIMEOUT_MS = 30_000;

/** `in-doubt`: the connection was lost during the commit. */
export type TransactionEvent = 'doomed' | 'rolled-back-to-savepoint' | 'committed' | 'rolled-back' | 'in-doubt';

/** One database transaction: what is enlisted in it, and whether it can still commit. */
export class Transaction {
  readonly link: Link;
  /** Bean calls and savepoints still running in this transaction. A commit now would keep half of their work. */
  readonly unfinished = new Set<{ readonly undone: boolean }>();
  /** False once it has begun to commit or roll back. */
  open = true;
  rollbackOnly = false;
  /** For the call log. The end may be reported more than once, and only the first report counts. */
  onEvent: ((event: TransactionEvent, reason?: string) => void) | undefined;
  successor: Successor | undefined;
  /** Set if nobody knows whether it has committed. */
  doubt: MdbError | undefined;
  private failure: Doom | undefined;
  /** As on PostgreSQL, nothing more runs after a failed statement. */
  private failedStatement: Doom | undefined;
  private enlisted: Enlisted[] = [];
  private readonly savepoints = new Savepoints();
  private readonly mutex = new Mutex();

  constructor(
    database: Database,
    readonly suspended?: Transaction,
    modes?: TransactionModes,
    connect?: () => Promise<Connection>,
  ) {
    this.link = new Link(database, this.savepoints, suspended, modes, connect);
  }

  /** Set if a statement of the application's has ended the transaction, which no savepoint can undo. */
  get endedBy(): Connection['endedBy'] {
    return this.link.endedBy;
  }

  get doom(): Doom | undefined {
    if (this.endedBy) return endedByStatement(this.endedBy);
    return (
      this.failedStatement ?? this.failure ?? (this.rollbackOnly ? { reason: 'setRollbackOnly was called' } : undefined)
    );
  }

  /** The bean knows that it is doomed. That is not so after a failed statement that it swallowed or never awaited. */
  get knowinglyDoomed(): boolean {
    return this.rollbackOnly || this.failure !== undefined;
  }

  setRollbackOnly(): void {
    if (!this.rollbackOnly) this.onEvent?.('doomed', 'setRollbackOnly was called');
    this.rollbackOnly = true;
  }

  fail(reason: string, cause: unknown): void {
    if (!this.doom) this.onEvent?.('doomed');
    this.failure ??= { reason: `${reason}: ${messageOf(cause)}`, cause };
  }

  /** Gives `item` to the participant if this transaction commits, and no savepoint around `origin` is rolled back. */
  enlist<Item>(participant: Participant<Item>, item: Item, origin?: Origin): void {
    if (!this.open) throw endedError();
    this.enlisted.push({ participant, item, origin: this.savepoints.any ? origin : undefined });
  }

  hasEnlisted<Item>(participant: Participant<Item>): boolean {
    return this.enlisted.some((each) => each.participant === participant);
  }

  /** Runs a statement on the transaction's connection, after those before it. Give `origin` if it could write. */
  use<T>(access: Access, perform: (connection: Connection) => Promise<T>, origin?: Origin): Promise<T> {
    return this.step(access, (connection, opening) => {
      if (origin) this.savepoints.noteStatementOf(origin);
      if (opening.length === 0) return perform(connection);
      return connection
        .run(opening)
        .then(() => (this.link.aborted ? Promise.reject(endedError()) : perform(connection)));
    });
  }

  /** Runs the container's statements, in the same round trip as a pending BEGIN. */
  run(statements: Statement[], access: Access = 'write'): Promise<Result[]> {
    return this.step(access, (connection, opening) =>
      connection.run([...opening, ...statements]).then((results) => results.slice(opening.length)),
    );
  }

  /** Takes over what was begun behind another's commit. If this throws, it has not taken the connection. */
  adopt({ connection, results }: Begun): Promise<Result[]> {
    if (!this.open) throw endedError();
    this.link.take(connection);
    return this.step('write', () => results);
  }

  /** With an `owner`, a rollback is meant to undo only the owner's work. Without one, it undoes all later work. */
  savepoint(owner?: Origin): Promise<Savepoint> {
    const earlier = this.enlisted.length;
    return this.mutex.run(async () => {
      const { link, savepoints, failure, failedStatement } = this;
      const { hasWritten } = link;
      const savepoint = savepoints.add(owner);
      const end = (undo: boolean): Promise<void> =>
        this.mutex.run(async () => {
          if (!this.open || !savepoints.has(savepoint)) throw endedError();
          const swallowed = undo ? undefined : this.failedStatement;
          const undoing = undo || swallowed !== undefined;
          const statements = savepoints.end(savepoint, undoing);
          try {
            if (statements.length > 0 && !this.endedBy) await link.connection?.run(statements);
          } catch (cause) {
            link.endedBy ??= link.connection?.endedBy;
            this.failedStatement = { reason: `a savepoint could not be ended: ${messageOf(cause)}`, cause };
            throw cause;
          }
          if (!undoing) return;
          this.onEvent?.('rolled-back-to-savepoint');
          this.enlisted = this.enlisted.filter(
            ({ origin }, index) => index < earlier || (owner && !origin?.isInside(owner)),
          );
          this.failure = failure;
          this.failedStatement = failedStatement ?? (savepoint.shared ? UNDID_OUTSIDE_WRITE : undefined);
          link.hasWritten = hasWritten;
          if (swallowed) throw rollbackError('The savepoint', swallowed);
        });
      return { release: () => end(false), rollback: () => end(true) };
    });
  }

  /** Rejects, once the statements so far have finished, if one of them failed. */
  async assertUsable(): Promise<void> {
    await this.settled();
    if (this.failedStatement) throw rollbackError('The savepoint', this.failedStatement);
  }

  /** Resolves when the statements so far have finished, whether or not anyone awaited them; undefined if they have. */
  settled(): Promise<void> | undefined {
    return this.mutex.idle();
  }

  /** For the running statement: calls `hurry` as soon as other work waits for it to end. */
  whenWanted(hurry: () => void): void {
    this.mutex.whenWanted(hurry);
  }

  /** Resolves only if the database says that it committed. Otherwise: a `RollbackError`, or `MDB_COMMIT_IN_DOUBT`. */
  commit(): Promise<void> {
    if (!this.open) return Promise.reject(endedError());
    this.open = false;
    for (const { undone } of this.unfinished) {
      if (!undone) this.failure ??= { reason: 'a bean call or savepoint in it is still running; await it' };
    }
    return this.mutex.run(async () => {
      const participants = byParticipant(this.enlisted);
      try {
        const { doom } = this;
        if (doom) throw rollbackError('The transaction', doom);
        if (this.link.connection || participants.length > 0) await this.commitOnConnection(participants);
      } catch (error) {
        if (hasCode(error, 'MDB_COMMIT_IN_DOUBT')) this.onEvent?.('in-doubt');
        await this.undo();
        throw error;
      }
      this.onEvent?.('committed');
      this.link.release();
      for (const [participant, items] of participants) participant.committed(items);
    });
  }

  /** Commits if `work` succeeds, and otherwise rolls back. */
  async around<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    try {
      const result = await work(this);
      await this.commit();
      return result;
    } catch (error) {
      await this.rollback();
      throw error;
    }
  }

  /** Never rejects. */
  rollback(): Promise<void> {
    this.open = false;
    return this.mutex.run(() => this.undo());
  }

  /** Rolls back without waiting for the running statement or those behind it. */
  abort(): Promise<void> {
    const { link } = this;
    link.abort();
    const rolledBack = this.rollback();
    if (!link.connection) this.onEvent?.('rolled-back');
    // Without a connection there is nothing to undo, and the rollback may be queued behind a wait for a pool or lock.
    return link.connection ? rolledBack : Promise.resolve();
  }

  /**
   * Frees SQLite's one write lock for work that this transaction is waiting for. Its own next statement is held back
   * until `connect` has the lock, since it could otherwise take it again first.
   */
  yieldLock(lock: object, connect: () => Promise<Connection>): Promise<Connection> {
    const passOn = (): Promise<Connection> => this.suspended?.yieldLock(lock, connect) ?? connect();
    if (this.link.database.lockFor?.('write') !== lock || !this.open) return passOn();
    return this.mutex.run(() => this.link.giveWay().then(passOn));
  }

  private async commitOnConnection(participants: Participation[]): Promise<void> {
    let asked = false;
    let begun: Begun | undefined;
    try {
      const results = await this.link.use((connection, opening) => {
        const statements = participants.flatMap(([participant, items]) => participant.statements(items));
        asked = true;
        const committed = connection.run([...opening, ...statements, COMMIT]);
        begun = this.successor && beginBehind(connection, this.successor, this.link.begin);
        return committed;
      });
      if (results.at(-1)?.command === 'ROLLBACK') throw new Error('a statement in it had failed');
    } catch (cause) {
      // pg warns of a statement, here the rollback, that has to wait behind two others.
      await begun?.results.catch(() => {});
      if (!asked || !isConnectionLost(cause)) {
        throw new RollbackError(`The database refused the commit: ${messageOf(cause)}`, { cause });
      }
      const message = `The connection was lost during COMMIT, which may or may not have happened: ${messageOf(cause)}`;
      throw (this.doubt = new MdbError('MDB_COMMIT_IN_DOUBT', message, { cause }));
    }
    if (!begun) return;
    this.successor!.begun = begun;
    this.link.connection = undefined;
  }

  private async step<T>(access: Access, perform: Perform<T>): Promise<T> {
    if (!this.open) throw endedError();
    const turn = this.mutex.acquire();
    if (turn) await turn;
    try {
      if (this.failedStatement || this.endedBy) throw rollbackError('The transaction', this.doom!);
      if (access === 'write') this.link.hasWritten = true;
      const result = await this.link.use(perform);
      if (this.endedBy) throw rollbackError('The transaction', this.doom!);
      return result;
    } catch (cause) {
      if (!this.failedStatement && this.open) this.onEvent?.('doomed', 'a statement failed');
      this.failedStatement ??= { reason: `a statement failed: ${messageOf(cause)}`, cause };
      throw cause;
    } finally {
      this.mutex.release();
    }
  }

  private undo(): Promise<void> {
    this.onEvent?.(this.endedBy === 'commit' ? 'committed' : 'rolled-back');
    return this.link.rollBack();
  }
}

/** A transaction for the container's statements alone. It commits if `work` succeeds. */
export function inOwnTransaction<T>(database: Database, work: (transaction: Transaction) => Promise<T>): Promise<T> {
  return new Transaction(database, undefined, { isolationLevel: 'read committed', timeoutMs: OWN_TIMEOUT_MS }).around(
    work,
  );
}
