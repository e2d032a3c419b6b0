import type { Ending } from '../../engine/delivery/ending';
import type { DeliveryView } from '../../engine/delivery/observer';
import { messageOf } from '../../util/failures';
import type { Tone } from './contract';
import { clipError } from './excerpt';

export interface Explanation {
  why: string;
  tone: Tone;
  caveat: string | undefined;
}

/** What became of the bean's work: all of it committed, only that of `onException` did, or the attempt failed. */
type Work = 'kept' | 'handlerKept' | 'failed';

const DEAD = 'The message is kept as a dead letter until it is replayed or discarded.';
const ACKNOWLEDGED = 'The message was then acknowledged.';
const FREE = 'The message comes back with no attempt spent.';
const APART = 'Its parts run next, with no attempt spent.';

/** For each ending: what happened, what that means for the work, what becomes of the message, and the colour. */
const ENDINGS: Record<Ending, [cause: string, work: Work | undefined, fate: string, tone: Tone]> = {
  returned: ['The listener returned.', 'kept', ACKNOWLEDGED, 'good'],
  applicationError: ['The listener threw an application error that does not roll back.', 'kept', ACKNOWLEDGED, 'warn'],
  handled: ['The listener threw, and onException returned.', 'handlerKept', ACKNOWLEDGED, 'warn'],
  handledKeepingWork: [
    'The listener threw an application error that does not roll back, and onException returned.',
    'kept',
    ACKNOWLEDGED,
    'warn',
  ],
  ignored: ['Its type has no method, and dispatch ignores such types.', undefined, ACKNOWLEDGED, 'neutral'],
  duplicate: ['The inbox already has this message.', 'failed', 'This copy was acknowledged.', 'neutral'],
  copyKept: [
    'The bean failed.',
    'failed',
    'The message is acknowledged all the same, and is not retried. A copy is kept with the dead letters.',
    'bad',
  ],
  deadLetterRequested: [
    'The bean called deadLetter, or passed the message on more often than maxHops.',
    'failed',
    DEAD,
    'bad',
  ],
  undecodable: ['The message could not be decoded, so another attempt would not help.', 'failed', DEAD, 'bad'],
  attemptsExhausted: ['It failed on the last attempt that its redelivery policy allows.', 'failed', DEAD, 'bad'],
  outOfTime: ['It timed out although it had been given the whole of maxTimeout.', 'failed', DEAD, 'bad'],
  deferredTooLong: ['The bean was still deferring it when its maxAge ran out.', 'failed', DEAD, 'bad'],
  transactionEnded: [
    "A statement of the bean's ended the container's transaction. Whatever that statement committed stays.",
    undefined,
    DEAD,
    'bad',
  ],
  unusable: ['It could not be given to the bean, or the database would not record it.', undefined, DEAD, 'bad'],
  retry: ['Attempt # failed.', 'failed', 'The message comes back after its delay.', 'warn'],
  excused: [
    'It failed, and pauseAfter has paused the bean.',
    'failed',
    'No attempt is spent. The message has no due time: it comes back as a probe, or when the bean resumes.',
    'warn',
  ],
  deferred: ['The bean called defer.', 'failed', FREE, 'later'],
  aborted: ['The function of forEachMessage aborted it.', 'failed', 'The message is left for the next call.', 'warn'],
  early: ['It came ahead of its turn.', undefined, 'It waits for the earlier messages of its key.', 'later'],
  throttled: ['Its key has reached its rate limit.', undefined, 'It waits, with no attempt spent.', 'later'],
  mixedBatch: ['The messages of the batch cannot go on together.', undefined, APART, 'neutral'],
  failedBatch: ['The batch failed as a whole.', 'failed', APART, 'warn'],
  shutdown: ['The container was stopping, and could wait no longer.', 'failed', FREE, 'neutral'],
  noInstance: ['No instance of the bean could be made.', undefined, FREE, 'warn'],
  databaseDown: ['The database could not be reached.', 'failed', FREE, 'warn'],
  serverTrouble: ['The database lacked something that any work needs, such as disk space.', 'failed', FREE, 'warn'],
  contention: ['It met a deadlock, a serialisation failure or a stale plan.', 'failed', FREE, 'warn'],
  storeFailed: ["The database refused one of the container's own statements.", 'failed', FREE, 'warn'],
  commitInDoubt: [
    'The connection was lost during the commit, which may or may not have happened.',
    undefined,
    'The message comes back, and the inbox then shows whether it is a duplicate.',
    'warn',
  ],
  overtaken: ['Another delivery took the message, or its number, first.', 'failed', FREE, 'neutral'],
};

/** What the outcome alone would hide. */
const CAVEATS: Partial<Record<Ending, string>> = {
  copyKept: 'failed',
  applicationError: 'threw',
  handled: 'threw',
  handledKeepingWork: 'threw',
};

const IN_TRANSACTION: Record<Work, string> = {
  kept: 'The work, the sends and the receipt committed together.',
  handlerKept: "The listener's work and sends were undone. Only what onException did committed, with the receipt.",
  failed: 'The work and the sends in its transaction were undone.',
};

function describeWork(work: Work, { transacted, callLog }: DeliveryView): string {
  if (!transacted) {
    const open = work === 'kept' ? '' : ', except in a transaction that did not commit';
    return `It ran outside a container transaction, so what it wrote and sent stays${open}.`;
  }
  const inDoubt = callLog?.calls[0]?.transactions.some(({ action }) => action === 'in-doubt');
  if (inDoubt) return 'The connection was lost during its commit, so only the inbox knows whether that happened.';
  const apart = (callLog?.commits ?? 0) - Number(work !== 'failed');
  if (work === 'kept' || apart <= 0) return IN_TRANSACTION[work];
  const separate = apart === 1 ? 'A separate transaction' : `${apart} separate transactions`;
  return `${IN_TRANSACTION[work]} ${separate} had committed, and that work stays.`;
}

/** Why a finished delivery ended as it did, and what became of its work and its message. */
export function explain(delivery: DeliveryView): Explanation {
  const { ending, beanRan, afterCommitError, messages } = delivery;
  const [cause, work, fate, tone] = ENDINGS[ending!];
  const afterCommitFailed = afterCommitError !== undefined;
  const sentences = [
    cause.replace('#', String(messages[0]!.deliveryCount)),
    !beanRan ? 'The bean did not run.' : work && describeWork(work, delivery),
    fate,
    afterCommitFailed &&
      `afterCommit failed, which undoes nothing and is not retried: ${clipError(messageOf(afterCommitError), 500)}`,
  ];
  return {
    why: sentences.filter(Boolean).join(' '),
    tone: afterCommitFailed ? 'warn' : tone,
    caveat: afterCommitFailed ? 'afterCommit failed' : CAVEATS[ending!],
  };
}
