const { setTimeout: pause } = require('node:timers/promises');
const { turnHolders } = require('../stored');

/** Its peers take it for dead after 8 s, and take over its leases. */
const FROZEN_MS = 12_000;

/** Freezes the container that consumes in arrival order, if one does, since it has the most to lose. */
async function strike({ db, replicas }, replica) {
  const pids = await turnHolders(db).catch(() => []);
  const { child } = replicas.find((each) => pids.includes(each.child.pid)) ?? replica;
  child.kill('SIGSTOP');
  await pause(FROZEN_MS);
  child.kill('SIGCONT');
}

module.exports = { weight: 1, needs: 'replica', strike };
