import type { Statement } from '../store/database';
import type { Origin } from './participants';

export interface Savepoint {
  release(): Promise<void>;
  /** Undoes the work, what was enlisted and the failures since the savepoint. A `setRollbackOnly` stands. */
  rollback(): Promise<void>;
}

export interface OpenSavepoint {
  readonly level: number;
  readonly owner: Origin | undefined;
  /** Work outside its owner has run a statement since it was opened. */
  shared: boolean;
}

/** The open savepoints of one transaction. Each is made with the next statement, so an unused one costs nothing. */
export class Savepoints {
  /** Outermost first. */
  private readonly open: OpenSavepoint[] = [];
  private made = 0;

  get any(): boolean {
    return this.open.length > 0;
  }

  add(owner: Origin | undefined): OpenSavepoint {
    const savepoint = { level: this.open.length + 1, owner, shared: false };
    this.open.push(savepoint);
    return savepoint;
  }

  /** An outer savepoint may have ended this one, and a new savepoint may have its level by now. */
  has(savepoint: OpenSavepoint): boolean {
    return this.open[savepoint.level - 1] === savepoint;
  }

  /** Ends it and those inside it. Returns the statements for that, which are none if it was never made. */
  end({ level }: OpenSavepoint, undo: boolean): Statement[] {
    this.open.length = level - 1;
    if (this.made < level) return [];
    this.made = level - 1;
    return [...(undo ? [{ sql: `rollback to mdb_${level}` }] : []), { sql: `release savepoint mdb_${level}` }];
  }

  noteStatementOf(origin: Origin): void {
    for (const open of this.open) if (open.owner && !origin.isInside(open.owner)) open.shared = true;
  }

  /** Adds the statements for those that have not been made yet. */
  makeAfter(opening: Statement[]): Statement[] {
    while (this.made < this.open.length) opening = [...opening, { sql: `savepoint mdb_${++this.made}` }];
    return opening;
  }

  /** The connection has gone, so they must be made again on the next one. */
  unmake(): void {
    this.made = 0;
  }
}
