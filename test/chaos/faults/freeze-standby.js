const { setTimeout: pause } = require('node:timers/promises');

/** Longer than the 15 s after which a container gives up on a silent database, and so on its waiting commits. */
const FROZEN_MS = 18_000;

async function strike({ database: { pair } }) {
  pair.link.stall();
  await pause(FROZEN_MS);
  pair.link.restore();
}

module.exports = { weight: 2, needs: 'database', applies: ({ database }) => database.pair, strike };
