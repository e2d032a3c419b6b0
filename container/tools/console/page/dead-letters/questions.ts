import type { Question } from '../shared/actions';
import { counted, number } from '../shared/format';

function naming(cause: string | undefined): string {
  return cause === undefined ? '' : `The cause is "${cause}". `;
}

export function replaying(count: number, cause?: string): Question {
  return {
    title: `Replay ${counted(count, 'dead letter')}?`,
    text: `${naming(cause)}Each message is delivered to its bean again, from the first attempt.`,
    verb: `Replay ${number(count)}`,
  };
}

export function discarding(count: number, cause?: string): Question {
  return {
    title: `Discard ${counted(count, 'dead letter')}?`,
    text: `${naming(cause)}A discarded message is deleted for good, and cannot be replayed.`,
    verb: `Discard ${number(count)}`,
    destructive: true,
  };
}
