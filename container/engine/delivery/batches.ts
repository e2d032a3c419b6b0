import type { Message } from '../../../beans/message';
import type { Instance } from '../../components/instance';

/** Splits a batch, keeping its order, into runs of one kind that can go on together. Without `kinds`, into halves. */
export function divide<T>(items: T[], kinds: string[] | undefined): T[][] {
  const half = Math.ceil(items.length / 2);
  if (!kinds) return [items.slice(0, half), items.slice(half)];
  const parts: T[][] = [];
  items.forEach((item, index) => {
    const kind = kinds[index];
    if (kind === kinds[index - 1] && (kind === 'DONE' || kind === 'DUPLICATE')) parts.at(-1)!.push(item);
    else parts.push([item]);
  });
  return parts;
}

/** Asks the bean's `runsAlone` whether a message needs a transaction of its own. */
export function runsAlone({ target }: Instance, message: Message): boolean {
  try {
    return Boolean(target.runsAlone!(message));
  } catch {
    // On its own, the message causes the same error in the listener, where it gets a proper outcome.
    return true;
  }
}
