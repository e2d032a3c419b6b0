import Denque from 'denque';

/**
 * Lets the users of one connection go one at a time, in the order that they asked. Unlike a library's, a free lock is
 * taken without an `await`, so a statement reaches its connection before the caller's next one, or a timeout, can.
 */
export class Mutex {
  taken = false;
  private waiting: Denque<() => void> | undefined;
  private onWanted: (() => void) | undefined;

  /** Returns a promise only if there is a wait. The caller must `release` afterwards. */
  acquire(): Promise<void> | undefined {
    if (!this.taken) return void (this.taken = true);
    const turn = new Promise<void>((admit) => (this.waiting ??= new Denque()).push(admit));
    if (this.onWanted) this.whenWanted(this.onWanted);
    return turn;
  }

  /** For the holder: calls `hurry` once, as soon as somebody is waiting for it. */
  whenWanted(hurry: () => void): void {
    this.onWanted = this.waiting?.length ? undefined : hurry;
    if (!this.onWanted) hurry();
  }

  release(): void {
    this.onWanted = undefined;
    const admit = this.waiting?.shift();
    if (admit) admit();
    else this.taken = false;
  }

  async run<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.acquire();
    if (turn) await turn;
    try {
      return await work();
    } finally {
      this.release();
    }
  }

  /** Resolves when all who have asked so far are done; undefined if they are already. */
  idle(): Promise<void> | undefined {
    return this.taken ? this.run(() => Promise.resolve()) : undefined;
  }
}
