import Denque from 'denque';
import type { Clock } from '../../util/clock';

/** The longest that a suspect holds up other deliveries, unless it is on its last try. */
const ISOLATION_MS = 1000;

interface Ticket {
  alone: boolean;
}

/**
 * Lets any number of deliveries run together, but runs a message alone if it may have crashed the process. A further
 * crash is then known to be its fault.
 */
export class Gate {
  /** How many suspects are holding up other deliveries with no limit of time. */
  lastTries = 0;
  private running = 0;
  private latest: Ticket | undefined;
  private readonly waiting = new Denque<{ ticket: Ticket; admit(): void }>();

  get hasWaiting(): boolean {
    return this.waiting.length > 0;
  }

  /** Returns a promise only if there is a wait. */
  enter(alone: boolean, ticket = { alone }): Promise<void> | undefined {
    if (this.waiting.length === 0 && this.tryEnter(ticket)) return undefined;
    return new Promise((admit) => this.waiting.push({ ticket, admit }));
  }

  leave(): void {
    this.running--;
    this.admitWaiting();
  }

  /**
   * Runs a suspect. Slow work, its own or another's, ends its isolation, except on the try whose crash would make it a
   * dead letter. So no message becomes one for another's crashes.
   */
  async isolate<T>(lastTry: boolean, clock: Clock, work: () => Promise<T>): Promise<T> {
    const ticket = { alone: true };
    const relent = (): void => {
      ticket.alone = false;
      this.admitWaiting();
    };
    const cancel = lastTry ? undefined : clock.upkeep(ISOLATION_MS, relent);
    this.lastTries += Number(lastTry);
    try {
      await this.enter(true, ticket);
      return await work();
    } finally {
      cancel?.();
      this.lastTries -= Number(lastTry);
      this.leave();
    }
  }

  private admitWaiting(): void {
    while (this.waiting.length > 0 && this.tryEnter(this.waiting.peekFront()!.ticket)) this.waiting.shift()!.admit();
  }

  private tryEnter(ticket: Ticket): boolean {
    if (this.running > 0 && (ticket.alone || this.latest!.alone)) return false;
    this.running++;
    this.latest = ticket;
    return true;
  }
}

/** A crash takes the whole process, whichever module caused it. */
export const processGate = new Gate();
