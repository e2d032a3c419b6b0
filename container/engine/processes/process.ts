import { MdbError } from '../../../beans/errors';
import { exactJson } from '../../../beans/json';
import type { ProcessChange, ProcessKey, StoredProcess } from '../../store/records';
import type { RunningProcess } from '../../transactions/call';

const MAX_STATE_BYTES = 2 ** 20;
const EMPTY = '{}';

/** What one delivery makes of a stored process. */
export class Process implements RunningProcess {
  state: unknown;
  completed = false;
  hasSetTimer = false;

  constructor(
    readonly key: ProcessKey,
    readonly found: StoredProcess,
  ) {
    this.reset();
  }

  /** Throws if the state cannot be kept as it is. */
  get change(): ProcessChange {
    if (this.completed) return 'completed';
    const state = exactJson(this.state, 'ctx.state', MAX_STATE_BYTES);
    if (!state.startsWith('{'))
      throw new MdbError('MDB_BAD_ARGUMENT', 'ctx.state must stay an object; call ctx.complete() to end the process');
    // Otherwise every stray message would leave a process that nothing completes.
    return state === EMPTY && this.found.state === undefined && !this.hasSetTimer ? 'unused' : { state };
  }

  /** Undoes what the delivery has done to it. */
  reset(): void {
    this.state = JSON.parse(this.found.state ?? EMPTY);
    this.completed = this.hasSetTimer = false;
  }
}
