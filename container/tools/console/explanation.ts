import { listOf } from '../../../descriptors/problems';
import type { Ending } from '../../engine/delivery/ending';
import type { DeliveryView } from '../../engine/delivery/observer';
import type { SeparateWork } from '../../transactions/call-log';
import { messageOf } from '../../util/failures';
import { counted } from '../../util/words';
import type { Tone } from './contract';
import { clip, clipError } from './excerpt';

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

const NAMED_METHODS = 3;

/** For each kind of work that had a fate of its own: what to call one, and what became of it. */
const SEPARATE: Record<SeparateWork, [noun: string, fate: string]> = {
  'rolled-back': ['separate transaction', 'rolled back, so that work was undone'],
  savepoint: ['savepoint', 'rolled back, so that work was undone'],
  'in-doubt': ['separate transaction', 'lost the connection while committing, so that work may or may not stay'],
  committed: ['separate transaction', 'committed, and that work stays'],
  alone: ['write', 'ran outside any transaction, and that work stays'],
};

function describeOwn(work: Work, { transacted, callLog }: DeliveryView): string {
  if (!transacted) return 'It ran outside a container transaction.';
  const inDoubt = callLog?.calls[0]?.transactions.some(
    ({ action, transaction }) => action === 'in-doubt' && transaction === 1,
  );
  if (inDoubt) return 'The connection was lost during its commit, so only the inbox knows whether that happened.';
  if (work === 'kept' && callLog?.separate.size) return 'Its own transaction committed, with the receipt.';
  return IN_TRANSACTION[work];
}

function describeSeparate({ callLog }: DeliveryView): string[] {
  return Object.entries(SEPARATE).flatMap(([kind, [noun, fate]]) => {
    const found = callLog?.separate.get(kind as SeparateWork);
    if (!found) return [];
    const methods = [...found.methods].slice(0, NAMED_METHODS).map((name) => clip(name));
    if (found.methods.size > NAMED_METHODS) methods.push('others');
    return `${found.count === 1 ? `A ${noun}` : counted(found.count, noun)} in ${listOf(methods, 'and')} ${fate}.`;
  });
}

/** Why a finished delivery ended as it did, and what became of its work and its message. */
export function explain(delivery: DeliveryView): Explanation {
  const { ending, beanRan, afterCommitError, messages, callLog } = delivery;
  const [cause, work, fate, tone] = ENDINGS[ending!];
  const afterCommitFailed = afterCommitError !== undefined;
  const sentences = [
    cause.replace('#', String(messages[0]!.deliveryCount)),
    !beanRan ? 'The bean did not run.' : work && describeOwn(work, delivery),
    ...describeSeparate(delivery),
    fate,
    afterCommitFailed &&
      `afterCommit failed, which undoes nothing and is not retried: ${clipError(messageOf(afterCommitError), 500)}`,
  ];
  const undone = (['rolled-back', 'savepoint', 'in-doubt'] as const).some((kind) => callLog?.separate.has(kind));
  const caveat = afterCommitFailed
    ? 'afterCommit failed'
    : (CAVEATS[ending!] ?? (undone && tone === 'good' ? 'partly undone' : undefined));
  return { why: sentences.filter(Boolean).join(' '), tone: caveat && tone === 'good' ? 'warn' : tone, caveat };
}
