import type { ListenerModel } from '../../../descriptors/model';
import type { Runtime } from '../../components/runtime';
import { write, type Statement } from '../../store/database';
import { detailOf, messageOf } from '../../util/failures';
import { headersAfter, logFieldsOf } from '../../transport/conversation';
import { ID_HEADER } from '../../transport/headers';
import { Inbox, isFromOtherDestination, type AttemptCounts, type Verdict } from '../../store/legacy/inbox';
import { storable } from '../../store/legacy/keys';
import type { Outgoing } from '../../store/legacy/outbox';
import type { Participant } from '../../transactions/participants';
import { inOwnTransaction, type Transaction } from '../../transactions/transaction';
import type { InboundMessage } from './inbound-message';
import type { HeldCopies } from './held-copies';
import { routeThrough } from '../../components/sending/route';
import type { DeliveryView } from './observer';
import { MAX_STORE_FAILURES } from './recovery';
import type { Parking, Sequencer } from './sequencer';

export interface Completion {
  /** False if another delivery took one of the messages, or its number, first. Nothing was committed then. */
  won: boolean;
  /** A parked message's turn has come. */
  woke: boolean;
}

const WITH_THE_COMMIT: Participant<Statement[]> = { statements: (lists) => lists.flat(), committed() {} };

/** Records the fate of one bean's messages, keeping the inbox and the broker's copies in step. */
export class Recorder {
  /**
   * On SQLite, an early claim would hold the one write lock while the bean runs, so the claim is made at the commit. So
   * is a timer's: its mark already keeps other containers out, and a cancel then neither waits for the bean nor
   * deadlocks with it.
   */
  private readonly claimsAtCommit: boolean;

  constructor(
    private readonly runtime: Runtime,
    private readonly bean: ListenerModel,
    private readonly inbox: Inbox,
    private readonly held: HeldCopies,
    private readonly sequencer: Sequencer | undefined,
  ) {
    this.claimsAtCommit = runtime.datasource.database.writeLock !== undefined || bean.method !== undefined;
  }

  /** Marks as started the entries that need it, and says which are still this container's to deliver. */
  async mark(entries: InboundMessage[]): Promise<boolean[]> {
    const { inbox } = this;
    const seen = entries.filter(({ needsMark }) => needsMark);
    // A message in arrival order must keep its place even if this container dies now.
    for (const entry of seen)
      if (entry.position && entry.position.sequence === undefined) await this.sequencer!.judge(entry);
    const now = this.runtime.clock.now();
    // In one order everywhere, so that two containers marking the same rows cannot deadlock.
    const marks = seen
      .map((entry) => ({
        entry,
        statement: entry.stored
          ? inbox.mark(entry.key, entry.counts.crashCount, now)
          : inbox.store(entry, { state: 'waiting', dueAt: now, counts: entry.counts, keepMark: true }, now),
      }))
      .sort((a, b) => (a.entry.key < b.entry.key ? -1 : 1));
    const results = await write(
      this.runtime.datasource.database,
      0,
      marks.map(({ statement }) => statement),
    );
    marks.forEach(({ entry }, index) => {
      entry.marked = results[index]!.count === 1;
      if (entry.marked && entry.stored) entry.load(Inbox.marked(results[index]!));
      else if (entry.marked && entry.id === undefined) this.held.hold(entry, now, now);
    });
    return entries.map(({ needsMark }) => !needsMark);
  }

  /**
   * Says which entries the bean may run on. On a database server, this waits for any other transaction that has claimed
   * the same key.
   */
  claim(entries: InboundMessage[], transaction: Transaction | undefined): Promise<boolean[]> {
    return transaction && !this.claimsAtCommit ? this.claimIn(transaction, entries) : this.inbox.claimable(entries);
  }

  async commit(entries: InboundMessage[], transaction: Transaction, delivery: DeliveryView): Promise<Completion> {
    this.enlistHistory(transaction, entries, delivery);
    let won = !this.claimsAtCommit || !(await this.claimIn(transaction, entries)).includes(false);
    let woke = false;
    if (won && this.sequencer) ({ inTurn: won, woke } = await this.sequencer.advance(entries, transaction));
    await (won ? transaction.commit() : transaction.rollback());
    return { won, woke };
  }

  /** Records as done what a bean has handled outside any container transaction. */
  record(entries: InboundMessage[], delivery: DeliveryView): Promise<Completion> {
    return this.inTransaction(async (transaction) => {
      this.enlistHistory(transaction, entries, delivery);
      await this.claimIn(transaction, entries);
      return { won: true, woke: (await this.sequencer?.advance(entries, transaction))?.woke ?? false };
    });
  }

  /**
   * Stores the entry as waiting. Resolves with false if the inbox had it already, as `storeDeadLetters` and `leave` do.
   */
  async storeForRetry(
    entry: InboundMessage,
    dueAt: number | null,
    change: Partial<AttemptCounts>,
    delivery: DeliveryView,
  ): Promise<boolean> {
    const { reason, error } = delivery;
    const now = this.runtime.clock.now();
    const keepMark = this.bean.subscription.scope === 'instance';
    const statement = this.inbox.store(
      entry,
      { ...verdict(entry, change, reason, error), state: 'waiting', dueAt, keepMark },
      now,
    );
    const [stored] = await write(this.runtime.datasource.database, 0, [
      statement,
      ...this.historyOf([entry], delivery),
    ]);
    if (stored!.count === 1) this.held.hold(entry, dueAt, now);
    return stored!.count === 1;
  }

  async storeDeadLetters(entries: InboundMessage[], delivery: DeliveryView): Promise<boolean> {
    const anyStored = await this.inTransaction(async (transaction) => {
      let stored = false;
      for (const entry of entries) stored = (await this.storeDeadLetter(transaction, entry, delivery)) || stored;
      return stored;
    });
    // A dead letter that may lack its body is no substitute for the original.
    for (const { receipt, key } of anyStored ? entries : []) {
      receipt?.reject?.();
      this.held.reject(key);
    }
    return anyStored;
  }

  /** Leaves an aborted message for the next `forEachMessage`: with the broker, or else in the inbox. */
  async leave(entry: InboundMessage, withBroker: boolean, delivery: DeliveryView): Promise<boolean> {
    if (withBroker) {
      entry.receipt?.unload?.();
      return true;
    }
    const stored = await this.storeForRetry(entry, null, {}, delivery);
    this.held.release(entry.key);
    return stored;
  }

  async park(entry: InboundMessage): Promise<Parking> {
    const sequencer = this.sequencer!;
    const parking = await this.inTransaction((transaction) => sequencer.park(entry, transaction));
    if (parking.result === 'parked') this.held.hold(entry, parking.dueAt, this.runtime.clock.now());
    if ('skipped' in parking && parking.skipped) {
      const { from, to } = parking.skipped;
      this.runtime.log.warn(`Skipped sequence numbers ${from} to ${to} of key ${sequencer.nameOf(entry)}`, {
        bean: this.bean.name,
      });
    }
    return parking;
  }

  /**
   * For duplicates whose inbox rows are still waiting, holds the redelivered copies unacknowledged. Resolves with
   * whether there were any.
   */
  async holdRedelivered(entries: InboundMessage[]): Promise<boolean> {
    const received = entries.filter(({ receipt }) => receipt);
    // If the lookup fails, the copies can safely be acknowledged. Under a wildcard they are looked up again instead.
    const rows = await this.inbox.find(received.map(({ key }) => key)).catch(() => undefined);
    for (const entry of received) {
      entry.needsLookup = rows
        ? isFromOtherDestination(rows.get(entry.key), entry)
        : entry.realDestination !== undefined;
    }
    const copies = received.filter(({ needsLookup }) => !needsLookup);
    for (const entry of copies) {
      if (entry.redelivered || rows?.get(entry.key)?.state !== 'dead') continue;
      this.runtime.log.warn(
        'A message was dropped because a dead letter has its id. Replay the dead letter, or purge it and send again',
        { bean: this.bean.name, ...logFieldsOf(entry) },
      );
    }
    const waiting = copies.filter(({ key, redelivered }) => redelivered && rows?.get(key)?.state === 'waiting');
    for (const entry of waiting) this.held.hold(entry, null, this.runtime.clock.now());
    for (const { key, receipt } of copies) if (rows?.get(key)?.state !== 'done') receipt?.reject?.();
    return waiting.length > 0;
  }

  acknowledge(entries: InboundMessage[], finishedHere: boolean): void {
    for (const { receipt, key, needsLookup } of entries) {
      if (!needsLookup) receipt?.acknowledge();
      if (finishedHere) this.held.release(key, true);
    }
  }

  private async storeDeadLetter(
    transaction: Transaction,
    entry: InboundMessage,
    delivery: DeliveryView,
  ): Promise<boolean> {
    const { inbox, runtime } = this;
    const { reason = '', error, beanRan } = delivery;
    const attempts = entry.counts.attempts + Number(beanRan);
    const now = runtime.clock.now();
    if (entry.stored && !entry.marked)
      return (await transaction.run([inbox.markDead(entry.key, reason, now)]))[0]!.count === 1;
    // The database has refused this dead letter before, so leave out every optional part that may be the cause.
    const bare = entry.storeFailures > MAX_STORE_FAILURES;
    const dead: Verdict = {
      ...(bare ? verdict(entry, { attempts }, ascii(reason)) : verdict(entry, { attempts }, reason, error)),
      state: 'dead',
      dueAt: null,
    };
    if (entry.claimCommitted) await transaction.run([inbox.forgetDone(entry.key)]);
    const record = entry.claimCommitted ? { ...entry, marked: false } : entry;
    const following = bare ? [] : (this.sequencer?.afterDeadLetter(entry) ?? []);
    const stored = (await transaction.run([inbox.store(record, dead, now), ...following]))[0]!.count === 1;
    if (stored && !bare) this.enlistHistory(transaction, [entry], delivery);
    const copy = stored && this.copyOf(entry, reason, bare);
    if (copy) transaction.enlist(runtime.datasource.outbox, copy);
    return stored;
  }

  private enlistHistory(transaction: Transaction, entries: InboundMessage[], delivery: DeliveryView): void {
    const statements = this.historyOf(entries, delivery);
    if (statements.length > 0) transaction.enlist(WITH_THE_COMMIT, statements);
  }

  private historyOf(entries: InboundMessage[], delivery: DeliveryView): Statement[] {
    const { model, store, clock } = this.runtime;
    if (model.history !== 'full') return [];
    const { outcome, states, reason, error, beanRan } = delivery;
    const shared = {
      bean: this.bean.id,
      outcome: outcome!,
      states,
      reason,
      error: error === undefined ? undefined : detailOf(error),
    };
    return entries.map(({ key, id, content, counts }) =>
      store.history.insert(
        { ...shared, inboxKey: key, id, content, deliveryCount: counts.attempts + Number(beanRan) },
        clock.now(),
      ),
    );
  }

  private claimIn(transaction: Transaction, entries: InboundMessage[]): Promise<boolean[]> {
    const { statements, won } = this.inbox.claim(entries, this.runtime.clock.now());
    const locks = this.sequencer?.locksForClaim(entries);
    return transaction.run(locks?.length ? [...statements, ...locks] : statements).then(won);
  }

  private inTransaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return inOwnTransaction(this.runtime.datasource.database, work);
  }

  /** The copy for `deadLetterTo`. The dead letter is stored even if its copy cannot be sent. */
  private copyOf(
    { content, id, hop, source, realDestination }: InboundMessage,
    reason: string,
    refused: boolean,
  ): Outgoing | undefined {
    const { deadLetterTo, name, redelivery } = this.bean;
    if (!deadLetterTo) return undefined;
    const { expires: _expires, ...kept } = content.headers;
    const headers = {
      'mdb-reason': storable(reason, 500).replace(/\p{Cc}/gu, ' '),
      'mdb-bean': name,
      'mdb-source': realDestination ?? source,
      ...headersAfter({ id, content }),
      ...routeThrough(this.inbox.owner, content.headers),
    };
    try {
      if (refused) throw new Error('the database refused the dead letter together with its copy');
      if (hop > redelivery.maxHops) throw new Error('it has been passed on too often');
      const options = { id: content.headers[ID_HEADER] || id, headers };
      return this.runtime.composer.address(deadLetterTo, { ...content, headers: kept }, options, hop + 1);
    } catch (error) {
      this.runtime.log.error(`No copy goes to ${deadLetterTo}: ${messageOf(error)}`, {
        bean: name,
        ...logFieldsOf({ id, content }),
      });
      return undefined;
    }
  }
}

function ascii(text: string): string {
  return text.slice(0, 200).replace(/[^ -~]/g, '?');
}

/** Whatever else happened, the message did not kill the process this time. */
function verdict(
  { counts }: InboundMessage,
  change: Partial<AttemptCounts>,
  reason?: string,
  error?: unknown,
): Omit<Verdict, 'state' | 'dueAt'> {
  return {
    counts: { ...counts, crashCount: 0, ...change },
    reason,
    error: error === undefined ? undefined : detailOf(error),
  };
}
