import type { TransactionAttribute } from '../../descriptors/model';
import { messageOf } from '../util/failures';
import { ambient } from './scope';
import type { Transaction, TransactionEvent } from './transaction';

export interface TransactionStep {
  readonly action: 'began' | 'joined' | 'suspended' | TransactionEvent;
  /** A delivery's transactions are numbered from 1, in the order that they began. */
  readonly transaction: number;
  /** Why it was doomed. */
  readonly reason?: string;
}

/** One call of a listener or a session bean, and what it did to which transaction. */
export interface BeanCall {
  readonly bean: string;
  readonly method: string;
  /** `Bean` for a bean that manages its own transactions. */
  readonly attribute: TransactionAttribute | 'Bean';
  /** 0 for the listener, 1 for a bean that it calls, and so on. */
  readonly depth: number;
  readonly transactions: readonly TransactionStep[];
  /** The message of the error that its caller got. */
  readonly error?: string;
}

/** A bean that loops must not fill the memory of whoever watches it. */
const MAX_CALLS = 1000;
const MAX_STEPS = 100;

/** The bean calls of one delivery, in the order that they started. It exists only if an observer wants it. */
export class CallLog {
  readonly calls: BeanCall[] = [];
  /** How many calls there were, those past the limit included. */
  count = 0;
  /** How many transactions have committed. */
  commits = 0;
  private begun = 0;
  private readonly numbers = new WeakMap<Transaction, number>();

  enter(bean: string, method: string, attribute: BeanCall['attribute'], depth = 0): LoggedCall {
    const call = { bean, method, attribute, depth, transactions: [] };
    if (++this.count <= MAX_CALLS) this.calls.push(call);
    return new LoggedCall(this, call);
  }

  numberOf(transaction: Transaction): number {
    if (!this.numbers.has(transaction)) this.numbers.set(transaction, ++this.begun);
    return this.numbers.get(transaction)!;
  }
}

/** Writes one call's part of the log. */
export class LoggedCall {
  constructor(
    readonly log: CallLog,
    private readonly call: { transactions: TransactionStep[]; error?: string },
  ) {}

  note(action: TransactionStep['action'], transaction: Transaction | undefined, reason?: string): void {
    if (!transaction) return;
    const step = { action, transaction: this.log.numberOf(transaction), ...(reason && { reason }) };
    // Past the limit the last step is replaced, so that it still says how the call ended.
    this.call.transactions[Math.min(this.call.transactions.length, MAX_STEPS - 1)] = step;
  }

  /** A transaction's end is attributed to the call that began it, and other events to the call that is running. */
  began(transaction: Transaction): void {
    this.note('began', transaction);
    transaction.onEvent = (event, reason) => {
      const ends = event !== 'doomed' && event !== 'rolled-back-to-savepoint';
      const running = ambient.getStore()?.role.logged;
      (!ends && running?.log === this.log ? running : this).note(event, transaction, reason);
      if (event === 'committed') this.log.commits++;
      if (ends) transaction.onEvent = undefined;
    };
  }

  threw(error: unknown): void {
    this.call.error = messageOf(error);
  }
}
