const { setTimeout: pause } = require('node:timers/promises');

const LONGEST_WAIT_MS = 3000;
/** MySQL is sent a short body in hex. */
const IN_A_SEND = ['"token"', Buffer.from('"token"').toString('hex')];
let strikes = 0;

/** Cuts at the next COMMIT of a bean's transaction: by turns before it arrives, and before it is answered. */
async function strike({ database }, { database: proxy }) {
  const arrives = strikes % 2 === 0;
  let caught = false;
  proxy.onClientData = (chunk) => {
    // A bean's COMMIT travels with its sends.
    if (caught || !database.isCommit(chunk) || !IN_A_SEND.some((text) => chunk.includes(text))) return;
    caught = true;
    if (arrives) process.nextTick(() => proxy.cut());
    else proxy.cut();
  };
  for (let waited = 0; !caught && waited < LONGEST_WAIT_MS; waited += 25) await pause(25);
  proxy.onClientData = undefined;
  strikes += Number(caught);
  return caught;
}

module.exports = { weight: 24, needs: 'replica', applies: ({ database }) => database.isCommit, strike };
