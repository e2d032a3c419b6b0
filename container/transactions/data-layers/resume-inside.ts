import { promiseHooks } from 'node:v8';
import { atEndOfTurn } from '../../util/clock';
import { ambient, type Surroundings } from '../scope';

interface Move {
  /** Whether code that resumes now is to be moved. */
  applies(): boolean;
  into: Surroundings;
}

/** Set during the turn of the event loop in which a BEGIN or a ROLLBACK is answered. */
let move: Move | undefined;
let stopHook: (() => void) | undefined;

function beforeResuming(): void {
  if (move?.applies()) ambient.enterWith(move.into);
}

/**
 * `resumeInside` needs this on well before the BEGIN. V8 tells a hook only of those `await`s that began while some
 * hook was on, and from Node 24 `AsyncLocalStorage` no longer keeps one on.
 */
export function watchPromises(on: boolean): void {
  stopHook?.();
  stopHook = on ? (promiseHooks.onBefore(beforeResuming) as () => void) : undefined;
}

/**
 * Resolves, and moves the code that was waiting for this `into` other surroundings, where that `applies`.
 *
 * A library shows the pool its BEGIN, but not the callback that it then runs. Yet a send or a nested transaction in
 * that callback belongs to what was begun, and one that merely runs at the same time does not. So the promise is
 * resolved in a turn of the event loop of its own: whatever resumes in that turn was waiting for the BEGIN.
 */
export function resumeInside(into: Surroundings, applies: () => boolean): Promise<void> {
  return new Promise((resolve) => {
    atEndOfTurn(() => {
      // Before Node 24 it must run after the hook of `AsyncLocalStorage`, which goes last whenever another is enabled.
      watchPromises(stopHook !== undefined);
      move = { into, applies };
      resolve();
    });
    atEndOfTurn(() => (move = undefined));
  });
}
