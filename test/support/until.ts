import { setTimeout as pause } from 'node:timers/promises';

/** Awaits an outcome that another process or connection produces, and resolves with the first truthy value. */
export async function until<T>(outcome: () => T | Promise<T>, limitMs = 30_000): Promise<NonNullable<T>> {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const value = await outcome();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Still not so after ${limitMs} ms: ${outcome}`);
    await pause(10);
  }
}
