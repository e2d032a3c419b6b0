const { setTimeout: pause } = require('node:timers/promises');

const LOST_MS = 5000;
let strikes = 0;

/** Kills each of a cluster's nodes in turn. */
async function strike({ broker: { nodes } }) {
  const node = nodes[strikes++ % nodes.length];
  await node.kill();
  await pause(LOST_MS);
  await node.start();
}

module.exports = { weight: 10, needs: 'broker', applies: ({ broker }) => broker.nodes, strike };
