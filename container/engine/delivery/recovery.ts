import { worded } from '../../../beans/duration';
import type { ListenerModel } from '../../../descriptors/model';
import type { FailureKind } from '../../store/errors';
import type { AttemptCounts } from '../../store/records';
import { backoff } from '../../util/backoff';
import type { Ending } from './ending';
import { deferralDelay, outOfTime, redeliveryDelay } from './policies';

/** How often a message may run again, with no attempt spent, after contention that was not its bean's doing. */
const MAX_FREE_RETRIES = 20;
/** How often the database may refuse a message's own statements before the message is a dead letter. */
export const MAX_STORE_FAILURES = 3;

/** What is known of an attempt that did not commit. */
export interface Failure {
  batch: boolean;
  transacted: boolean;
  /** What was thrown is an application error that does not roll back. */
  tolerated: boolean;
  timedOut: boolean;
  shuttingDown: boolean;
  deadLetterRequested: boolean;
  undecodable: boolean;
  transactionEnded: boolean;
  /** The commit met contention, or a statement a stale plan. */
  contended: boolean;
  deferMs: number | undefined;
  /** `pauseAfter` takes this failure for an outage. */
  excused: boolean;
  /** The delivery serves `forEachMessage`. */
  polling: boolean;
  counts: AttemptCounts;
  /** How often it has already run again for free. */
  freeRetries: number;
}

export interface Recovery {
  action: 'suspend' | 'split' | 'deadLetter' | 'leave' | 'defer' | 'keepCopy' | 'excuse' | 'retry';
  ending: Ending;
  /** How long until the message comes back. */
  delayMs: number;
  /** The counts to store with it. */
  counts: AttemptCounts;
  /** Whether `pauseAfter` counts this against the bean. */
  beanFailed: boolean;
  /** In place of the attempt's own. */
  reason?: string;
}

/** Decides what becomes of a message after a rollback. The first rule that applies wins. */
export function recover(bean: ListenerModel, failure: Failure, now: number): Recovery {
  const { redelivery } = bean;
  const { counts, deferMs, timedOut } = failure;
  const attempts = counts.attempts + 1;
  const decide = (action: Recovery['action'], ending: Ending, more?: Partial<Recovery>): Recovery => ({
    action,
    ending,
    delayMs: 0,
    counts,
    beanFailed: false,
    ...more,
  });

  // This rule is first because running the message again, even after a shutdown or a split, could repeat committed
  // work.
  if (failure.transactionEnded) return decide('deadLetter', 'transactionEnded');
  if (failure.shuttingDown) return decide('suspend', 'shutdown');
  if (failure.contended && failure.freeRetries < MAX_FREE_RETRIES)
    return decide('suspend', 'contention', { delayMs: contentionDelay(failure.freeRetries) });
  if (failure.batch) return decide('split', 'failedBatch');
  if (failure.deadLetterRequested) return decide('deadLetter', 'deadLetterRequested');
  if (failure.undecodable) return decide('deadLetter', 'undecodable');
  if (failure.polling) return decide('leave', 'aborted');

  if (deferMs !== undefined) {
    const timeLeft = counts.receivedAt + redelivery.maxAgeMs - now;
    const reason = `It was still being deferred after the maxAge of ${worded(redelivery.maxAgeMs)}`;
    if (timeLeft <= 0) return decide('deadLetter', 'deferredTooLong', { reason });
    const delayMs = Math.min(deferralDelay(deferMs, counts.deferrals), timeLeft);
    return decide('defer', 'deferred', { delayMs, counts: { ...counts, deferrals: counts.deferrals + 1 } });
  }

  const failed = { beanFailed: true };
  if (!failure.transacted && (bean.acknowledge === 'always' || failure.tolerated))
    return decide('keepCopy', 'copyKept', failed);
  if (failure.excused)
    return decide('excuse', 'excused', { ...failed, delayMs: redeliveryDelay(redelivery, counts.attempts) });
  if (timedOut && outOfTime(bean, counts.timeouts)) return decide('deadLetter', 'outOfTime', failed);
  if (attempts >= redelivery.maxDeliveries) return decide('deadLetter', 'attemptsExhausted', failed);
  return decide('retry', 'retry', {
    ...failed,
    delayMs: redeliveryDelay(redelivery, attempts),
    counts: { ...counts, attempts, timeouts: counts.timeouts + Number(timedOut) },
  });
}

export interface StoreRecovery {
  ending: Ending;
  delayMs: number;
  /** The message is to be a dead letter, without running again. */
  giveUp: boolean;
}

/** Decides what follows the failure of one of the container's own statements. `earlier` counts those of its kind. */
export function recoverStore(kind: FailureKind, earlier: number): StoreRecovery {
  if (kind === 'outage') return { ending: 'databaseDown', delayMs: 0, giveUp: false };
  if (kind === 'contention') return { ending: 'contention', delayMs: contentionDelay(earlier), giveUp: false };
  const delayMs = backoff({ firstMs: 100, slowestMs: 30_000 }, earlier);
  return { ending: 'storeFailed', delayMs, giveUp: earlier + 1 >= MAX_STORE_FAILURES };
}

/**
 * Whether a message is still to be a dead letter after storing that dead letter has failed. After an outage the bean
 * gets another try, since the outage may be why it failed, unless some of its work may have been committed.
 */
export function staysDeadLetter({ action, ending }: Recovery, kind: FailureKind, transacted: boolean): boolean {
  if (action !== 'deadLetter' && action !== 'keepCopy') return false;
  return kind !== 'outage' || !transacted || ending === 'transactionEnded';
}

function contentionDelay(earlier: number): number {
  return earlier === 0 ? 0 : backoff({ firstMs: 1, slowestMs: 1000 }, earlier);
}
