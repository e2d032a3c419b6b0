import type { ListenerModel } from '../../../descriptors/model';
import type { Runtime } from '../../components/runtime';
import type { Inbox, Operation } from '../../store/contract';
import type { AttemptCounts, Sighting, Verdict } from '../../store/records';
import { inOwnTransaction, type Transaction } from '../../transactions/transaction';
import { detailOf } from '../../util/failures';
import type { ProcessKeeper } from '../processes/keeper';
import type { Process } from '../processes/process';
import { enlistHistory } from './attempt-history';
import { deadLetterCopy } from './dead-letter-copy';
import type { InboundMessage } from './inbound-message';
import type { DeliveryView } from './observer';
import { MAX_STORE_FAILURES } from './recovery';
import type { Parking, Sequencer } from './sequencer';
import type { Admission, Throttle } from './throttle';

export interface Completion {
  /** False if another delivery took one of the messages, or its number, first. Nothing was committed then. */
  won: boolean;
  /** A parked message's turn has come. */
  woke: boolean;
}

/** Records the fate of one bean's messages in the inbox. What stores a message resolves with false for a duplicate. */
export class Recorder {
  constructor(
    private readonly runtime: Runtime,
    private readonly bean: ListenerModel,
    private readonly inbox: Inbox,
    private readonly sequencer: Sequencer | undefined,
    private readonly throttle: Throttle,
    private readonly claimsAtCommit: boolean,
  ) {}

  /** Marks these as started. Those that are not this container's to deliver still need a mark afterwards. */
  async mark(entries: InboundMessage[]): Promise<void> {
    // A message in arrival order must keep its place even if this container dies now.
    for (const entry of entries)
      if (entry.position && entry.position.sequence === undefined) await this.sequencer!.judge(entry);
    const now = this.runtime.clock.now();
    const received = entries.filter(({ stored }) => !stored);
    const due = entries
      .filter(({ stored }) => stored)
      .map(({ key, counts }) => ({ key, crashCount: counts.crashCount }));
    const started = { state: 'waiting', dueAt: now, keepMark: true } as const;
    const puts = received.map((record) => ({ record, verdict: { ...started, counts: record.counts } }));
    const { won, loaded } = await this.inTransaction(async (transaction) => ({
      won: await this.inbox.put(transaction, puts, now),
      loaded: await this.inbox.mark(transaction, due, now),
    }));
    for (const [at, entry] of received.entries()) if (won[at]) entry.mark = 'held';
    for (const entry of entries) if (entry.stored && loaded.has(entry.key)) entry.load(loaded.get(entry.key)!);
  }

  /** Says which entries the bean may run on. This may wait for another transaction that has claimed the same key. */
  claim(entries: InboundMessage[], transaction: Transaction | undefined): Promise<boolean[]> {
    return transaction && !this.claimsAtCommit ? this.claimIn(transaction, entries) : this.inbox.claimable(entries);
  }

  /** As `claim`, for a message whose process must be held first. */
  async claimWithProcess(
    entry: InboundMessage,
    transaction: Transaction,
    processes: ProcessKeeper,
  ): Promise<[Process, boolean[]]> {
    const key = entry.processKey!;
    if (!this.claimsAtCommit) return processes.lock(key, transaction, this.claimOf([entry]));
    return [await processes.read(key, transaction), await this.inbox.claimable([entry])];
  }

  /** What the inbox has under the keys of those duplicates that came from the broker. */
  findOriginals(duplicates: InboundMessage[]): Promise<Map<string, Sighting>> {
    return this.inbox.confirm(duplicates.flatMap(({ receipt, key }) => (receipt ? key : [])));
  }

  async commit(entries: InboundMessage[], transaction: Transaction, delivery: DeliveryView): Promise<Completion> {
    enlistHistory(this.runtime, transaction, this.bean.id, entries, delivery);
    let won = !this.claimsAtCommit || !(await this.claimIn(transaction, entries)).includes(false);
    let woke = false;
    if (won && this.sequencer) ({ inTurn: won, woke } = await this.sequencer.advance(entries, transaction));
    await (won ? transaction.commit() : transaction.rollback());
    return { won, woke };
  }

  /** Records as done what a bean has handled outside any container transaction. */
  record(entries: InboundMessage[], delivery: DeliveryView): Promise<Completion> {
    return this.inTransaction(async (transaction) => {
      enlistHistory(this.runtime, transaction, this.bean.id, entries, delivery);
      await this.claimIn(transaction, entries);
      return { won: true, woke: (await this.sequencer?.advance(entries, transaction))?.woke ?? false };
    });
  }

  storeForRetry(
    entry: InboundMessage,
    dueAt: number | null,
    change: Partial<AttemptCounts>,
    delivery: DeliveryView,
  ): Promise<boolean> {
    const verdict: Verdict = { ...verdictOf(entry, change, delivery), state: 'waiting', dueAt };
    return this.inTransaction(async (transaction) => {
      enlistHistory(this.runtime, transaction, this.bean.id, [entry], delivery);
      return (await this.inbox.put(transaction, [{ record: entry, verdict }], this.runtime.clock.now()))[0]!;
    });
  }

  /** Stores a message from the broker as due, with no attempt made. */
  async storeUnstarted(entry: InboundMessage): Promise<boolean> {
    if (entry.position && entry.position.sequence === undefined) await this.sequencer!.judge(entry);
    const now = this.runtime.clock.now();
    const keepMark = this.bean.subscription.scope === 'instance';
    const verdict: Verdict = { state: 'waiting', dueAt: now, counts: entry.counts, keepMark };
    return this.inTransaction(
      async (transaction) => (await this.inbox.put(transaction, [{ record: entry, verdict }], now))[0]!,
    );
  }

  storeDeadLetters(entries: InboundMessage[], delivery: DeliveryView): Promise<boolean> {
    return this.inTransaction(async (transaction) => {
      let stored = false;
      for (const entry of entries) stored = (await this.storeDeadLetter(transaction, entry, delivery)) || stored;
      return stored;
    });
  }

  park(entry: InboundMessage): Promise<Parking> {
    return this.inTransaction(async (transaction) => {
      await this.throttle.withdraw(entry, transaction);
      return this.sequencer!.park(entry, transaction);
    });
  }

  /** Only a single message has a rate key. Those of a batch may have had one under an earlier descriptor. */
  async admit(entries: InboundMessage[]): Promise<Admission> {
    const { throttle, runtime } = this;
    const entry = entries[0]!;
    // A duplicate must not use up a start.
    if (entry.rateKey && !entry.marked && !(await this.inbox.claimable([entry]))[0]) return { result: 'duplicate' };
    const moved = entries.filter(({ waitsUnder, rateKey }) => waitsUnder && waitsUnder !== rateKey);
    return this.inTransaction(async (transaction) => {
      for (const each of moved) await throttle.withdraw(each, transaction);
      const admission: Admission = entry.rateKey ? await throttle.admit(entry, transaction) : { result: 'start' };
      return moved.length > 0 ? { ...admission, dueAt: runtime.clock.now() } : admission;
    });
  }

  private async storeDeadLetter(
    transaction: Transaction,
    entry: InboundMessage,
    delivery: DeliveryView,
  ): Promise<boolean> {
    const { inbox, runtime, bean } = this;
    const { reason = '', error, beanRan } = delivery;
    const now = runtime.clock.now();
    await this.throttle.withdraw(entry, transaction);
    if (entry.stored && !entry.marked) return inbox.markDead(transaction, entry.key, reason, now);
    // The database has refused this dead letter before, so leave out every optional part that may be the cause.
    const bare = entry.storeFailures > MAX_STORE_FAILURES;
    const change = { attempts: entry.counts.attempts + Number(beanRan) };
    const cause = bare ? { reason: ascii(reason), error: undefined } : { reason, error };
    const verdict: Verdict = { ...verdictOf(entry, change, cause), state: 'dead', dueAt: null };
    if (entry.claimCommitted) await transaction.run(inbox.forget(entry.key));
    const record = entry.claimCommitted ? { ...entry, marked: false } : entry;
    const [stored] = await inbox.put(transaction, [{ record, verdict }], now);
    if (!stored) return false;
    if (!bare) {
      await this.sequencer?.afterDeadLetter(entry, transaction);
      enlistHistory(runtime, transaction, bean.id, [entry], delivery);
    }
    const copy = deadLetterCopy(runtime, bean, entry, reason, bare);
    if (copy) transaction.enlist(runtime.datasource.outbox, copy);
    return true;
  }

  private claimIn(transaction: Transaction, entries: InboundMessage[]): Promise<boolean[]> {
    const { statements, read } = this.claimOf(entries);
    return transaction.run(statements).then(read);
  }

  private claimOf(entries: InboundMessage[]): Operation<boolean[]> {
    const claim = this.inbox.claim(entries, this.runtime.clock.now());
    const locks = this.sequencer?.locksForClaim(entries);
    return locks?.length ? { ...claim, statements: [...claim.statements, ...locks] } : claim;
  }

  private inTransaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return inOwnTransaction(this.runtime.datasource.database, work);
  }
}

function ascii(text: string): string {
  return text.slice(0, 200).replace(/[^ -~]/g, '?');
}

/** Whatever else happened, the message did not kill the process this time. */
function verdictOf(
  { counts }: InboundMessage,
  change: Partial<AttemptCounts>,
  { reason, error }: Pick<DeliveryView, 'reason' | 'error'>,
): Omit<Verdict, 'state' | 'dueAt'> {
  return {
    counts: { ...counts, crashCount: 0, ...change },
    reason,
    error: error === undefined ? undefined : detailOf(error),
  };
}
