// How long the test kit takes to start and stop examples/orders once its code is loaded: node test/bench/kit.cjs
const { join } = require('node:path');
const { testContainer } = require('mdb-container/testing');

const descriptor = join(__dirname, '../../examples/orders/mdb.yaml');
const WARM_UPS = 5;
const RUNS = 50;
const GOAL_MS = 100;

async function timed(work, times) {
  const before = performance.now();
  const result = await work();
  times.push(performance.now() - before);
  return result;
}

function percentile(times, share) {
  return times.slice(WARM_UPS).sort((a, b) => a - b)[Math.ceil(RUNS * share) - 1];
}

async function main() {
  const times = { start: [], 'send and settle': [], stop: [] };
  for (let run = 0; run < WARM_UPS + RUNS; run++) {
    const app = await timed(() => testContainer(descriptor), times.start);
    const order = { id: 'o1', item: 'book', quantity: 1, email: 'ada@example.com' };
    await timed(() => app.send('/queue/orders', order).then(app.settle), times['send and settle']);
    if (app.deliveries().length !== 2) throw new Error(`The order did not go through:\n${app.trace()}`);
    await timed(app.stop, times.stop);
  }
  for (const [step, all] of Object.entries(times)) {
    const [median, slow] = [0.5, 0.9].map((share) => percentile(all, share).toFixed(1));
    console.log(`${step}: median ${median} ms, 90th percentile ${slow} ms`);
  }
  if (percentile(times.start, 0.5) >= GOAL_MS) console.log(`MISSED: the goal for a warm start is under ${GOAL_MS} ms`);
}

main();
