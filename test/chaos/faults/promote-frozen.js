const { setTimeout: pause } = require('node:timers/promises');

/** A cancel and a restart each make the commits that wait for a frozen standby visible, and the promotion then loses them. */
async function strike({ database: { pair } }) {
  pair.link.stall();
  await pause(1000);
  await pair.primary.query(
    "select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep' and query = 'commit'",
  );
  await pause(1000);
  await pair.primary.kill().then(pair.primary.start);
  await pause(3000);
  await pair.failOver();
}

module.exports = { weight: 4, needs: 'database', applies: ({ database }) => database.pair, strike };
