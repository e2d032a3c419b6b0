import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from './format';

export interface Polled<T> {
  /** The latest answer, which is kept through an error and while the next is on its way. */
  value?: T;
  at?: number;
  /** Why the latest try failed. */
  error?: string;
  /** Asks now, even while the value is held. */
  reload(): void;
}

interface Pace<T> {
  /** The pause after an answer, given how long that took. Without it, it asks again only after a failure. */
  restMs?: number | ((tookMs: number) => number);
  /** While this is true of the value, it is kept, unless an input changes or `reload` is called. */
  holds?(value: T): boolean;
}

const RETRY_MS = 1000;

/** Watching takes at most a tenth of one connection's time, however slow the query. */
export function gently(tookMs: number): number {
  return Math.max(1000, tookMs * 10);
}

/** Asks when `inputs` change, and then at its pace while the page can be seen. */
export function usePoll<T>(ask: () => Promise<T>, inputs: unknown[], pace: Pace<T> = {}): Polled<T> {
  const [state, setState] = useState<Omit<Polled<T>, 'reload'>>({});
  const [reloads, setReloads] = useState(0);
  const latest = useRef({ ask, ...pace, value: state.value });
  latest.current = { ask, ...pace, value: state.value };

  useEffect(() => {
    let timer: number | undefined;
    let ended = false;
    let owed = true;
    const held = (): boolean => document.hidden || (latest.current.holds?.(latest.current.value!) ?? false);
    const wanted = (): boolean => !ended && (owed || !held());
    const run = async (): Promise<void> => {
      const started = performance.now();
      try {
        const value = wanted() ? await latest.current.ask() : undefined;
        // The user may have pointed at it meanwhile.
        if (value !== undefined && wanted()) {
          latest.current.value = value;
          setState({ value, at: Date.now() });
        }
        owed = false;
      } catch (error) {
        owed = true;
        if (!ended) setState((last) => ({ ...last, error: messageOf(error) }));
      }
      const { restMs } = latest.current;
      const rest = owed ? RETRY_MS : typeof restMs === 'function' ? restMs(performance.now() - started) : restMs;
      if (!ended && rest !== undefined) timer = setTimeout(() => void run(), rest);
    };
    void run();
    return () => {
      ended = true;
      clearTimeout(timer);
    };
  }, [...inputs, reloads]);

  return { ...state, reload: () => setReloads((count) => count + 1) };
}
