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
  /** How many steps are left out after the first 100. The end of a transaction that is listed is never left out. */
  readonly omittedSteps?: number;
  /** The message of the error that its caller got. */
  readonly error?: string;
}

/**
 * Work whose fate was not that of the delivery's own transaction: other transactions by their ends, savepoints that
 * were rolled back in a transaction that committed, and writes outside any transaction.
 */
export type SeparateWork = 'committed' | 'rolled-back' | 'in-doubt' | 'savepoint' | 'alone';

/** A bean that loops must not fill the memory of whoever watches it. */
const MAX_CALLS = 1000;
const MAX_STEPS = 100;
const ENDS: readonly string[] = ['committed', 'rolled-back', 'in-doubt'];

/** The bean calls of one delivery, in the order that they started. It exists only if an observer wants it. */
export class CallLog {
  readonly calls: BeanCall[] = [];
  /** How many calls there were, those past the limit included. */
  count = 0;
  /** How much of each there was, and in which methods. It is whole, however the calls are cut. */
  readonly separate = new Map<SeparateWork, { count: number; methods: Set<string> }>();
  private begun = 0;
  private readonly numbers = new WeakMap<Transaction, number>();

  enter(bean: string, method: string, attribute: BeanCall['attribute'], depth = 0): LoggedCall {
    const call = { bean, method, attribute, depth, transactions: [] };
    if (++this.count <= MAX_CALLS) this.calls.push(call);
    return new LoggedCall(this, call);
  }

  tally(work: SeparateWork, { bean, method }: BeanCall): void {
    const found = this.separate.get(work) ?? { count: 0, methods: new Set() };
    found.count++;
    found.methods.add(`${bean}.${method}`);
    this.separate.set(work, found);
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
    private readonly call: BeanCall & { transactions: TransactionStep[]; omittedSteps?: number; error?: string },
  ) {}

  note(action: TransactionStep['action'], transaction: Transaction | undefined, reason?: string): void {
    if (!transaction) return;
    const step = { action, transaction: this.log.numberOf(transaction), ...(reason && { reason }) };
    const { call } = this;
    const listed = (): boolean => call.transactions.some((other) => other.transaction === step.transaction);
    if (call.transactions.length < MAX_STEPS || (ENDS.includes(action) && listed())) call.transactions.push(step);
    else call.omittedSteps = (call.omittedSteps ?? 0) + 1;
  }

  /** A transaction's end is attributed to the call that began it, and other events to the call that is running. */
  began(transaction: Transaction): void {
    const { log, call } = this;
    this.note('began', transaction);
    const deliverysOwn = call.depth === 0 && call.attribute === 'Required' && log.numberOf(transaction) === 1;
    const undoneIn: BeanCall[] = [];
    transaction.onEvent = (event, reason) => {
      const running = ambient.getStore()?.role.logged;
      if (event === 'doomed' || event === 'rolled-back-to-savepoint') {
        const actor = running?.log === log ? running : this;
        // The first that `onException` undoes is the container's, around the listener.
        const containers = deliverysOwn && actor.call.method === 'onException' && actor.call.transactions.length === 1;
        if (event !== 'doomed' && !containers) undoneIn.push(actor.call);
        return actor.note(event, transaction, reason);
      }
      transaction.onEvent = undefined;
      this.note(event, transaction, reason);
      if (!deliverysOwn) log.tally(event, call);
      if (event === 'committed') for (const each of undoneIn) log.tally('savepoint', each);
    };
  }

  wroteAlone(): void {
    this.log.tally('alone', this.call);
  }

  threw(error: unknown): void {
    this.call.error = messageOf(error);
  }
}
