import type { TransactionAttribute } from '../../descriptors/model';

export type Demarcation = 'join' | 'begin' | 'none' | 'missing' | 'forbidden';

const DEMARCATIONS: Record<TransactionAttribute, [withCaller: Demarcation, without: Demarcation]> = {
  Required: ['join', 'begin'],
  RequiresNew: ['begin', 'begin'],
  Supports: ['join', 'none'],
  NotSupported: ['none', 'none'],
  Mandatory: ['join', 'missing'],
  Never: ['forbidden', 'none'],
};

/** Which transaction a container-managed method runs in. */
export function demarcate(attribute: TransactionAttribute, callerHasTransaction: boolean): Demarcation {
  return DEMARCATIONS[attribute][callerHasTransaction ? 0 : 1];
}

/** Only a method that is sure to have a transaction may doom it. */
export function mayDoom(attribute: TransactionAttribute): boolean {
  return attribute === 'Required' || attribute === 'RequiresNew' || attribute === 'Mandatory';
}
