const { setTimeout: pause } = require('node:timers/promises');

const STUCK_MS = 90_000;

const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interruption.abort());

/** Resolves with whether `remaining` came down to 0, which it may do as slowly as it likes, but without stalling. */
async function countdown(remaining, everyMs = 25, stuckMs = STUCK_MS) {
  for (let least = Infinity, movedAt = Date.now(); Date.now() - movedAt < stuckMs; await pause(everyMs)) {
    interruption.signal.throwIfAborted();
    const left = await remaining().catch(() => Infinity);
    if (left <= 0) return true;
    if (left < least) [least, movedAt] = [left, Date.now()];
  }
  return false;
}

/** Repeats `work` through an outage. */
async function persist(work) {
  let failure;
  const attempt = () =>
    work().then(
      () => 0,
      (error) => ((failure = error), 1),
    );
  if (!(await countdown(attempt, 100))) throw failure;
}

module.exports = { countdown, persist };
