import type { Connection, Result, Statement } from '../../store/database';
import type { Inbox } from '../../store/contract';
import type { Begun, Successor } from '../../transactions/successor';
import type { Transaction } from '../../transactions/transaction';
import type { Clock } from '../../util/clock';
import type { InboundMessage } from './inbound-message';

/**
 * The BEGIN and the claim of the message that runs next, sent in the same write as the COMMIT before it. This spares
 * one of a delivery's three round trips. It must end in `adopt` or `cancel`.
 */
export class EarlyClaim implements Successor {
  /** The message that was taken from the backlog for it, if any. */
  entry: InboundMessage | undefined;
  /** Set once the commit before it has succeeded. */
  begun: Begun | undefined;
  private cancelling: Connection | undefined;
  private won: ((results: Result[]) => boolean[]) | undefined;

  constructor(
    private readonly inbox: Inbox,
    private readonly clock: Clock,
    private readonly takeNext: () => InboundMessage | undefined,
  ) {}

  statements(): Statement[] | undefined {
    this.entry = this.takeNext();
    if (!this.entry) return undefined;
    const { statements, read } = this.inbox.claim([this.entry], this.clock.now());
    this.won = read;
    return statements;
  }

  /** Makes it the start of `transaction`, and says whether the message was claimed. */
  adopt(transaction: Transaction): Promise<boolean[]> {
    const results = transaction.adopt(this.begun!);
    this.begun = undefined;
    return results.then(this.won);
  }

  /** Rolls the claim back, unless it has been adopted. */
  cancel(): Promise<void> | undefined {
    const connection = this.begun?.connection;
    this.begun = undefined;
    this.cancelling = connection;
    return connection?.rollBack().then(() => {
      this.cancelling = undefined;
      connection.release();
    });
  }

  /** For a shutdown that can wait no longer. The rollback may be queued behind a claim that waits for a lock. */
  abandon(): void {
    this.cancelling?.interrupt();
  }
}
