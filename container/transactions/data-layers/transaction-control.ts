import { IllegalStateError } from '../../../beans/errors';
import type { TransactionModes } from '../../store/database';

/** Reads what follows BEGIN or SET TRANSACTION. */
export function modesIn(words: string): TransactionModes {
  const text = words.toLowerCase().replace(/[\s,]+/g, ' ');
  const [level = '', isolationLevel] = /isolation level (serializable|\w+ \w+)/.exec(text) ?? [];
  const unknown = text
    .replace(level, '')
    .replace(/read (only|write)|not deferrable/g, '')
    .trim();
  if (unknown) throw controlRefused(`inside a bean, a transaction cannot be begun with "${unknown}"`);
  return { ...(isolationLevel && { isolationLevel }), readOnly: text.includes('read only') } as TransactionModes;
}

export function controlRefused(remedy: string): IllegalStateError {
  return new IllegalStateError(`The container begins and ends transactions, not SQL; ${remedy}`);
}
