import Denque from 'denque';

/**
 * Lets any number of deliveries run together, but runs a message alone if it may have crashed the process. A further
 * crash is then known to be its fault.
 */
export class Gate {
  private running = 0;
  private exclusive = false;
  private readonly waiting = new Denque<{ alone: boolean; admit(): void }>();

  get hasWaiting(): boolean {
    return this.waiting.length > 0;
  }

  /** Returns a promise only if there is a wait. */
  enter(alone: boolean): Promise<void> | undefined {
    if (this.waiting.length === 0 && this.tryEnter(alone)) return undefined;
    return new Promise((admit) => this.waiting.push({ alone, admit }));
  }

  leave(): void {
    this.running--;
    this.exclusive = false;
    while (this.waiting.length > 0 && this.tryEnter(this.waiting.peekFront()!.alone)) this.waiting.shift()!.admit();
  }

  private tryEnter(alone: boolean): boolean {
    if (this.exclusive || (alone && this.running > 0)) return false;
    this.running++;
    this.exclusive = alone;
    return true;
  }
}

/** A crash takes the whole process, whichever module caused it. */
export const processGate = new Gate();
