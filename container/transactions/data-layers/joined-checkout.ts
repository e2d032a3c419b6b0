import { IllegalStateError } from '../../../beans/errors';
import type { Classified, Control } from '../../store/classify';
import type { TransactionModes } from '../../store/database';
import type { Outgoing } from '../../store/records';
import { KeptConnection } from '../kept-connection';
import { openNested, refuseModesOfSavepoint, type Nested } from '../nested';
import type { Savepoint } from '../savepoints';
import { ambient, type Datasource, type Scope } from '../scope';
import { Mutex } from '../../util/mutex';
import { enlistIn, releasedError, runIn, type Checkout, type DriverStatement } from './checkout';
import { resumeInside } from './resume-inside';
import { controlRefused, modesIn } from './transaction-control';

const SETS_MODES = /^set transaction ((?:isolation|read) .*)/;

/** A client inside a bean. Its statements run in the bean's transaction, where its BEGIN opens a savepoint. */
export class JoinedCheckout implements Checkout {
  readonly exclusive = false;
  private readonly mutex = new Mutex();
  private readonly kept: KeptConnection;
  /** From BEGIN to COMMIT or ROLLBACK. */
  private nested: Nested | undefined;
  private savepoints: { name: string; savepoint: Savepoint }[] = [];
  /** MySQL sets the modes before BEGIN. */
  private nextModes: TransactionModes = {};
  private hasBegun = false;
  private released = false;

  constructor(private readonly origin: Scope) {
    this.kept = new KeptConnection(origin);
  }

  get driver(): object | undefined {
    return this.scope.transaction?.link.connection?.driver ?? this.kept.driver;
  }

  get inTransaction(): boolean {
    return this.scope.transaction !== undefined;
  }

  /** Takes the connection now, as an ordinary pool does, so that the client can say which one it has. */
  async connect(): Promise<this> {
    const { scope } = this;
    scope.assertLive();
    if (!scope.transaction) (await this.kept.lend()).release();
    else if (!scope.transaction.link.hasConnected) await scope.transaction.run([], 'read');
    return this;
  }

  get idle(): boolean {
    return !this.nested && this.savepoints.length === 0 && !this.mutex.taken;
  }

  run<Result>(statement: DriverStatement<Result>): Promise<Result> {
    return this.inTurn(async () => {
      const classified = this.origin.datasource.database.classify(statement.sql);
      const { control, head } = classified;
      const modes = SETS_MODES.exec(head)?.[1];
      if (statement.readAhead) this.mutex.whenWanted(statement.readAhead);
      if (!control && !modes) return this.perform(classified, statement);
      if (control) await this.control(control);
      else await this.setModes(modesIn(modes!), () => this.perform(classified, statement));
      const scope = modes || control?.kind === 'begin' ? this.nested?.scope : undefined;
      if (scope) await resumeInside(scope, () => ambient.getStore() === scope.within);
      return statement.answer(control?.kind.split(' ')[0]!.toUpperCase() ?? 'SET');
    });
  }

  send(datasource: Datasource, message: Outgoing): Promise<void> {
    return this.inTurn(() => enlistIn(this.scope, datasource, message));
  }

  release(discard: boolean): void {
    if (this.released) return;
    this.released = true;
    void this.mutex.run(async () => {
      // Without `discard` an open BEGIN stays, and fails the call: a forgotten COMMIT must not lose writes in silence.
      if (discard) {
        await this.end(false);
        this.kept.discard();
      }
      this.kept.abort();
    });
  }

  private get scope(): Scope {
    return (this.nested?.scope ?? this.origin.acting).current();
  }

  private async inTurn<T>(work: () => Promise<T>): Promise<T> {
    if (this.released) throw releasedError();
    const turn = this.mutex.acquire();
    try {
      if (turn) await this.waitFor(turn);
      return await work();
    } finally {
      this.mutex.release();
    }
  }

  /** The transaction does not know of a statement that waits here, and must not commit without it. */
  private async waitFor(turn: Promise<void>): Promise<void> {
    const scope = this.origin.acting;
    const { transaction } = scope;
    const waiting = scope.join(scope.role);
    transaction?.unfinished.add(waiting);
    await turn;
    scope.acting.assertLive();
    transaction?.unfinished.delete(waiting);
  }

  private perform<Result>(classified: Classified, statement: DriverStatement<Result>): Promise<Result> {
    const { scope } = this;
    scope.assertLive();
    const where = scope.transaction ? scope : this.apartFrom(scope);
    return runIn(where, classified, statement);
  }

  /** Clients work side by side, so the new scope does not suspend a transaction that another client has open. */
  private apartFrom(outer: Scope): Scope {
    const scope = outer.suspend(outer.role);
    scope.suspended = outer.suspended;
    scope.connect = () => this.kept.lend();
    return scope;
  }

  private async setModes(modes: TransactionModes, perform: () => Promise<unknown>): Promise<void> {
    const outer = this.nested?.scope.within ?? this.scope;
    this.hasBegun = true;
    if (outer.transaction) refuseModesOfSavepoint(modes);
    else if (this.nested) await perform();
    else this.nextModes = modes;
  }

  private async control(control: Control): Promise<void> {
    switch (control.kind) {
      case 'begin':
        return this.begin(control.modes);
      case 'commit':
      case 'rollback':
        // Libraries roll back after a BEGIN or a COMMIT that failed, when there is nothing left to end.
        if (this.hasBegun) return control.kind === 'commit' ? this.end(true) : this.rollBack();
        throw controlRefused(`this client has had no BEGIN for its ${control.kind.toUpperCase()} to end`);
      case 'other':
        throw controlRefused('give the pool a plain BEGIN, COMMIT or ROLLBACK, each as a query of its own');
      default:
        return this.useSavepoint(control.kind, control.name);
    }
  }

  private async begin(words: string): Promise<void> {
    if (this.nested) throw controlRefused('this client has had a BEGIN already, so use SAVEPOINT');
    const outer = this.scope;
    this.hasBegun = true;
    const modes = { ...this.nextModes, ...modesIn(words) };
    this.nextModes = {};
    this.nested = await openNested(outer, modes, () => this.apartFrom(outer));
    if (!outer.transaction) outer.setAside(this.nested.scope.transaction!);
  }

  /** Only the code that waits for the ROLLBACK goes on outside. A callback that is still running is refused. */
  private async rollBack(): Promise<void> {
    const scope = this.nested?.scope;
    await this.end(false, false);
    if (scope) await resumeInside(scope.within!, () => ambient.getStore() === scope);
  }

  private async end(commit: boolean, handBack = true): Promise<void> {
    if (!this.nested) return;
    const { scope, end } = this.nested;
    const { transaction, undone } = scope;
    this.nested = undefined;
    this.savepoints = [];
    scope.closed = true;
    scope.handedBack = handBack;
    await end(commit).catch((error: unknown) => {
      if (commit) throw error;
      // The library has an error of its own to report, which this one must not replace.
      if (!undone) transaction?.fail('a ROLLBACK through the pool failed', error);
    });
  }

  private async useSavepoint(action: 'savepoint' | 'release' | 'rollback to', name: string): Promise<void> {
    const { scope, savepoints } = this;
    scope.assertLive();
    if (!scope.transaction) throw new IllegalStateError('A savepoint needs a transaction; run BEGIN first');
    if (action !== 'savepoint') {
      const index = savepoints.findLastIndex((open) => open.name === name);
      if (index < 0) throw new IllegalStateError(`This client has no savepoint named ${name}`);
      const { savepoint } = savepoints[index]!;
      // After a failed statement a RELEASE is refused, and the ROLLBACK TO that follows must still find its savepoint.
      if (action === 'release') await scope.transaction.assertUsable();
      savepoints.length = index;
      await (action === 'release' ? savepoint.release() : savepoint.rollback());
    }
    // As in SQL, a savepoint outlasts a rollback to it.
    if (action !== 'release') savepoints.push({ name, savepoint: await scope.transaction.savepoint(scope) });
  }
}
