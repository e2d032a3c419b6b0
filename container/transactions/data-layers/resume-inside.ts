import { promiseHooks } from 'node:v8';
import { ambient, type Scope } from '../scope';
import { atEndOfTurn } from '../../util/clock';

/** Set during the turn of the event loop in which a BEGIN is answered. */
let entering: Scope | undefined;
let stopHook: (() => void) | undefined;

function beforeResuming(): void {
  if (entering && ambient.getStore() === entering.within) ambient.enterWith(entering);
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
 * Resolves, and moves the code that was waiting for this from `scope.within` into `scope`.
 *
 * A library shows the pool its BEGIN, but not the callback that it then runs. Yet a send or a nested transaction in
 * that callback belongs to the savepoint, and one that merely runs at the same time does not. So the promise is
 * resolved in a turn of the event loop of its own: whatever resumes in that turn was waiting for the BEGIN.
 */
export function resumeInside(scope: Scope): Promise<void> {
  return new Promise((resolve) => {
    atEndOfTurn(() => {
      entering = scope;
      resolve();
    });
    atEndOfTurn(() => (entering = undefined));
  });
}
