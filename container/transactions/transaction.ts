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
import { connectBeneath, laneBeneath, laneOfLockHolder } from './lanes';
import { byParticipant, type Enlisted, type Origin, type Participant, type Participation } from './participants';

/** `in-doubt`: the connection was lost during the commit. */
export type TransactionEvent = 'doomed' | 'rolled-back-to-savepoint' | 'committed' | 'rolled-back' | 'in-doubt';

export interface Savepoint {
  release(): Promise<void>;
  /** Undoes the work, what was enlisted and the failures since the savepoint. A `setRollbackOnly` stands. */
  rollback(): Promise<void>;
}

interface OpenSavepoint extends Savepoint {
  readonly owner: Origin | undefined;
  /** Work outside its owner has written since it was opened. */
  shared: boolean;
}

/** A transaction whose first statements have been sent, and which nobody has adopted yet. */
export interface Begun {
  connection: Connection;
  results: Promise<Result[]>;
}

/** The transaction that follows another on its connection, and begins in the same write as that one's COMMIT. */
export interface Successor {
  /** What to run after its BEGIN, or undefined if nothing follows after all. */
  statements(): Statement[] | undefined;
  /** Set if the commit succeeded. The connection is then the successor's to release. */
  begun: Begun | undefined;
}

/** One database transaction and what is enlisted in it. It takes a connection at its first statement. */
export class Transaction {
  /** Its lane: how many suspended transactions are waiting for it, or one more if `holdsLock` made it change pools. */
  depth: number;
  /** The code that runs in it has a singleton's lock. */
  holdsLock = false;
  /** Bean calls and savepoints still running in this transaction. A commit now would keep half of their work. */
  readonly unfinished = new Set<{ readonly undone: boolean }>();
  private phase: 'open' | 'ending' | 'aborted' = 'open';
  rollbackOnly = false;
  private failure: Doom | undefined;
  /** As on PostgreSQL, nothing more runs after a failed statement. */
  private failedStatement: Doom | undefined;
  /** Set if a statement of the application's has ended the transaction, which no savepoint can undo. */
  endedBy: Connection['endedBy'];
  /** For the call log. The end may be reported more than once, and only the first report counts. */
  onEvent: ((event: TransactionEvent, reason?: string) => void) | undefined;
  successor: Successor | undefined;
  private enlisted: Enlisted[] = [];
  private connection: Connection | undefined;
  /** It has had a connection, which on SQLite means the write lock. */
  hasConnected = false;
  private busy = false;
  private hasWritten = false;
  /** The open savepoints, outermost first. */
  private readonly savepoints: OpenSavepoint[] = [];
  /** Savepoints are made with the next statement, so that an unused one takes no connection or lock. */
  private savepointsMade = 0;
  private readonly mutex = new Mutex();

  constructor(
    private readonly database: Database,
    readonly suspended?: Transaction,
    private readonly modes?: TransactionModes,
    private readonly connect?: () => Promise<Connection>,
  ) {
    this.depth = laneBeneath(suspended);
  }

  get open(): boolean {
    return this.phase === 'open';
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
    this.enlisted.push({ participant, item, origin: this.savepoints.length > 0 ? origin : undefined });
  }

  /** Runs a statement on the transaction's connection, after those before it. */
  use<T>(access: Access, perform: (connection: Connection) => Promise<T>, origin?: Origin): Promise<T> {
    return this.step(access, (connection, opening) => {
      if (origin && access === 'write') {
        for (const open of this.savepoints) if (open.owner && !origin.isInside(open.owner)) open.shared = true;
      }
      if (opening.length === 0) return perform(connection);
      return connection
        .run(opening)
        .then(() => (this.phase === 'aborted' ? Promise.reject(endedError()) : perform(connection)));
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
    this.connection = connection;
    this.hasConnected = true;
    return this.step('write', () => results);
  }

  /** With an `owner`, a rollback is meant to undo only the owner's work. Without one, it undoes all later work. */
  savepoint(owner?: Origin): Promise<Savepoint> {
    const earlier = this.enlisted.length;
    return this.mutex.run(async () => {
      const level = this.savepoints.length + 1;
      const { failure, failedStatement, hasWritten } = this;
      const end = (undo: boolean): Promise<void> =>
        this.mutex.run(async () => {
          // An outer savepoint may have ended this one, and a new savepoint may have its level by now.
          if (!this.open || this.savepoints[level - 1] !== savepoint) throw endedError();
          const release = { sql: `release savepoint mdb_${level}` };
          const made = this.savepointsMade >= level && !this.endedBy;
          this.savepoints.length = level - 1;
          this.savepointsMade = Math.min(this.savepointsMade, level - 1);
          const swallowed = undo ? undefined : this.failedStatement;
          const undoing = undo || swallowed !== undefined;
          try {
            if (made) await this.connection?.run(undoing ? [{ sql: `rollback to mdb_${level}` }, release] : [release]);
          } catch (cause) {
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
          this.hasWritten = hasWritten;
          if (swallowed) throw rollbackError('The savepoint', swallowed);
        });
      const savepoint: OpenSavepoint = { owner, shared: false, release: () => end(false), rollback: () => end(true) };
      this.savepoints.push(savepoint);
      return savepoint;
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

  /** Resolves only if the database says that it committed. Otherwise: a `RollbackError`, or `MDB_COMMIT_IN_DOUBT`. */
  commit(): Promise<void> {
    if (!this.open) return Promise.reject(endedError());
    this.phase = 'ending';
    for (const { undone } of this.unfinished) {
      if (!undone) this.failure ??= { reason: 'a bean call or savepoint in it is still running; await it' };
    }
    return this.mutex.run(async () => {
      const participants = byParticipant(this.enlisted);
      try {
        const { doom } = this;
        if (doom) throw rollbackError('The transaction', doom);
        if (this.connection || participants.length > 0) await this.commitOnConnection(participants);
      } catch (error) {
        if (hasCode(error, 'MDB_COMMIT_IN_DOUBT')) this.onEvent?.('in-doubt');
        await this.undo();
        throw error;
      }
      this.onEvent?.('committed');
      this.releaseConnection();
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
    if (this.open) this.phase = 'ending';
    return this.mutex.run(() => this.undo());
  }

  /** Rolls back without waiting for the running statement or those behind it. */
  abort(): Promise<void> {
    this.phase = 'aborted';
    if (this.busy) this.connection?.interrupt();
    const rolledBack = this.rollback();
    if (!this.connection) this.onEvent?.('rolled-back');
    // Without a connection there is nothing to undo, and the rollback may be queued behind a wait for a pool or lock.
    return this.connection ? rolledBack : Promise.resolve();
  }

  /**
   * Frees SQLite's one write lock for work that this transaction is waiting for. Its own next statement is held back
   * until `connect` has the lock, since it could otherwise take it again first.
   */
  yieldLock(lock: object, connect: () => Promise<Connection>): Promise<Connection> {
    const passOn = (): Promise<Connection> => this.suspended?.yieldLock(lock, connect) ?? connect();
    if (this.database.writeLock !== lock || !this.open) return passOn();
    return this.mutex.run(async () => {
      if (this.hasWritten && this.connection) {
        throw new MdbError(
          'MDB_SQLITE_ONE_WRITER',
          'SQLite has one writer, and the calling transaction has already written, so a separate transaction would wait ' +
            'for ever. Make this call before the first write, join the transaction instead, or use PostgreSQL',
        );
      }
      await this.rollBackAndRelease();
      return passOn();
    });
  }

  private async commitOnConnection(participants: Participation[]): Promise<void> {
    let asked = false;
    let begun: Begun | undefined;
    try {
      const results = await this.onConnection((connection, opening) => {
        const statements = participants.flatMap(([participant, items]) => participant.statements(items));
        asked = true;
        const committed = connection.run([...opening, ...statements, COMMIT]);
        begun = this.beginSuccessor(connection);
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
      throw new MdbError('MDB_COMMIT_IN_DOUBT', message, { cause });
    }
    if (!begun) return;
    this.successor!.begun = begun;
    this.connection = undefined;
  }

  /** If the commit fails, the rollback that follows it ends the successor too. */
  private beginSuccessor(connection: Connection): Begun | undefined {
    const statements = this.successor && connection.canRunBehind ? this.successor.statements() : undefined;
    if (!statements) return undefined;
    const begin = this.database.begin(this.depth, this.modes);
    const results = connection.runBehind!([...begin, ...statements]).then((all) => all.slice(begin.length));
    // A failure matters only to a transaction that adopts it.
    results.catch(() => {});
    return { connection, results };
  }

  private async step<T>(
    access: Access,
    perform: (connection: Connection, opening: Statement[]) => Promise<T>,
  ): Promise<T> {
    if (!this.open) throw endedError();
    const turn = this.mutex.acquire();
    if (turn) await turn;
    try {
      if (this.failedStatement || this.endedBy) throw rollbackError('The transaction', this.doom!);
      if (access === 'write') this.hasWritten = true;
      const result = await this.onConnection(perform);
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

  private async onConnection<T>(perform: (connection: Connection, opening: Statement[]) => Promise<T>): Promise<T> {
    let opening: Statement[] = [];
    if (!this.connection && this.phase !== 'aborted') {
      if (this.holdsLock && !this.connect) this.depth = laneOfLockHolder(this.database, this.depth);
      this.connection = await (this.connect?.() ?? connectBeneath(this.database, this.suspended, 'write', this.depth));
      this.hasConnected = true;
      opening = this.database.begin(this.depth, this.modes);
    }
    if (!this.connection || this.phase === 'aborted') throw endedError();
    while (this.savepointsMade < this.savepoints.length)
      opening = [...opening, { sql: `savepoint mdb_${++this.savepointsMade}` }];
    const { connection } = this;
    this.busy = true;
    try {
      return await perform(connection, opening);
    } finally {
      this.endedBy ??= connection.endedBy;
      this.busy = false;
    }
  }

  private undo(): Promise<void> {
    this.onEvent?.(this.endedBy === 'commit' ? 'committed' : 'rolled-back');
    return this.rollBackAndRelease();
  }

  private async rollBackAndRelease(): Promise<void> {
    await this.connection?.rollBack();
    this.endedBy ??= this.connection?.endedBy;
    this.releaseConnection();
  }

  private releaseConnection(): void {
    this.connection?.release();
    this.connection = undefined;
    this.savepointsMade = 0;
  }
}

/** A transaction for the container's statements alone. It commits if `work` succeeds. */
export function inOwnTransaction<T>(database: Database, work: (transaction: Transaction) => Promise<T>): Promise<T> {
  return new Transaction(database, undefined, { isolationLevel: 'read committed' }).around(work);
}
