import type { Runtime } from '../../components/runtime';
import type { Operation, Processes, Writes } from '../../store/contract';
import type { ProcessKey } from '../../store/records';
import type { Participant } from '../../transactions/participants';
import type { Transaction } from '../../transactions/transaction';
import type { Presence } from '../cluster/presence';
import { Process } from './process';

const WITH_COMMIT: Participant<Writes> = { statements: (writes) => writes.flat(), committed: () => {} };

/**
 * Loads and saves the processes of one bean. On a server, a process's row is locked from the claim to the commit.
 * With a single writer, that would hold up every other key, so `Turns` keeps this operating-system process's deliveries
 * apart, and the save is a compare-and-set.
 */
export class ProcessKeeper {
  private readonly processes: Processes;

  constructor(
    private readonly runtime: Runtime,
    private readonly presence: Presence,
    private readonly bean: string,
    consumer: number,
  ) {
    this.processes = runtime.store.processes(consumer);
  }

  private get locksRows(): boolean {
    return !this.runtime.datasource.database.singleWriter;
  }

  /** Runs `next` after the lock, in the same round trip. */
  async lock<T>(key: ProcessKey, transaction: Transaction, next: Operation<T>): Promise<[Process, T]> {
    const { statements, read } = this.processes.lock(key);
    const results = await transaction.run([...statements, ...next.statements]);
    return [new Process(key, read(results), transaction), next.read(results.slice(statements.length))];
  }

  /** For a single writer. Only the write lock can keep out a container that `Turns` does not reach. */
  async read(key: ProcessKey, transaction: Transaction): Promise<Process> {
    const locking = { run: (statements: Writes) => transaction.run(statements, 'read') };
    const found = await this.processes.read(key, this.presence.hasDistantPeers ? locking : undefined);
    return new Process(key, found, transaction);
  }

  /** Why the process takes no more messages, if that is so. */
  refusal({ key, found: { completedAt = -Infinity } }: Process): string | undefined {
    const { clock, model } = this.runtime;
    if (completedAt <= clock.now() - model.retentionMs) return undefined;
    return `Its process was already completed when it came: ${JSON.stringify(key.fields.join(', '))}`;
  }

  /** Resolves with false if another delivery has changed the process first. `firing` is the key of the message in hand. */
  async save(process: Process, transaction: Transaction, firing: string): Promise<boolean> {
    const { clock, scheduling } = this.runtime;
    const { key, found, change } = process;
    if (change === 'completed') await scheduling?.cancelTimersOf(this.bean, key.id, transaction, firing);
    if (!this.locksRows) return this.processes.saveUnlocked(transaction, key, found, change, clock.now());
    if (typeof change === 'string' || change.state !== found.state)
      transaction.enlist(WITH_COMMIT, this.processes.save(key, found, change, clock.now()));
    return true;
  }
}
