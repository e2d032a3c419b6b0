/**
 * For one destination, an id at or below which no undelayed send waits, or ever will. PostgreSQL keeps deleted rows in
 * an index for as long as any old snapshot is open, and a page that started at the beginning would walk over them all.
 *
 * Ids are not given in commit order, so having sent an id proves nothing about lower ones. The floor rises to it only
 * once every transaction that was running at the time has ended, and a later page has found nothing below.
 */
export class OutboxFloor {
  id = 0;
  private candidate: { id: number; transaction: number; settled: boolean } | undefined;

  get inUse(): boolean {
    return this.id > 0 || this.settled;
  }

  /** Whether a page that is read from now on can raise the floor. */
  get settled(): boolean {
    return this.candidate?.settled ?? false;
  }

  /** `transaction` removed rows up to `id`, while none older than `oldestRunning` was still running. */
  removed(id: number, transaction: number, oldestRunning: number): void {
    if (!this.candidate) this.candidate = { id, transaction, settled: false };
    else if (oldestRunning > this.candidate.transaction) this.candidate.settled = true;
  }

  /** A page, begun when the floor was `settled`, found no row below `lowestId`. */
  paged(lowestId: number): void {
    if (!this.candidate?.settled) return;
    this.id = Math.max(this.id, Math.min(this.candidate.id, lowestId - 1));
    this.candidate = undefined;
  }

  /** An operator can make an old row undelayed, and a restored database can give ids again. */
  found(id: number): void {
    this.id = Math.min(this.id, id - 1);
  }
}
