// Shows that a container's memory does not follow what is waiting for it. Run with --expose-gc.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { setTimeout: pause } = require('node:timers/promises');
const jiti = require('jiti').createJiti(__filename);
const { deploy } = require('../../dist/container');

const { TcpProxy } = jiti('../support/tcp-proxy.ts');
const { until } = jiti('../support/until.ts');

const MB = 2 ** 20;
const COUNT = 10_000;
const BODY = 'x'.repeat(20 * 1024);
const MOST_GROWTH = 40 * MB;
const PATIENCE_MS = 300_000;

// In a process of its own, so that what it holds is not counted.
const BROKER = `require(${JSON.stringify(join(__dirname, '../../dist/container/transport/embedded'))})
  .startBroker({ port: 0, file: process.argv[1] }).then(({ port }) => console.log(port))`;

function retained() {
  // Buffers are freed by the collection after the one that finds them dead.
  global.gc();
  global.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

async function measure(situation, baseline, work) {
  let peak = 0;
  const sample = () => (peak = Math.max(peak, retained()));
  const sampling = setInterval(sample, 500);
  await work().finally(() => clearInterval(sampling));
  const growth = sample() - baseline;
  console.log(`${situation}: at most ${(growth / MB).toFixed(1)} MB more${growth > MOST_GROWTH ? ', TOO MUCH' : ''}`);
  if (growth > MOST_GROWTH) process.exitCode = 1;
}

async function exercise(proxy, directory) {
  const destination = `/queue/memory.${process.pid}`;
  let [handled, slow] = [0, true];
  const module = async () => {
    if (slow) await pause(500);
    handled++;
  };
  const app = await deploy(
    {
      name: 'memory',
      broker: proxy.url,
      datasource: `sqlite:${join(directory, 'memory.db')}`,
      beans: { Slow: { module, destination, concurrency: 8, paused: true } },
    },
    { logger: { log() {} } },
  );
  try {
    const baseline = retained();
    console.log(`${COUNT} messages, ${Math.round((COUNT * BODY.length) / MB)} MB in all`);
    await measure('a broker that accepts nothing', baseline, async () => {
      proxy.stall();
      for (let sent = 0; sent < COUNT; sent += 50)
        await app.transaction((ctx) => Promise.all(Array.from({ length: 50 }, () => ctx.send(destination, BODY))));
    });
    await measure('the outbox emptying into a backlog', baseline, async () => {
      proxy.restore();
      await until(async () => !(await app.db('mdb_outbox').first('id')), PATIENCE_MS);
    });
    await measure('a slow bean', baseline, async () => {
      await app.resume('Slow');
      await until(() => handled >= 64, PATIENCE_MS);
    });
    await measure('the backlog draining', baseline, async () => {
      slow = false;
      await until(() => handled >= COUNT, PATIENCE_MS);
    });
  } finally {
    await app.stop();
  }
}

async function main() {
  const directory = mkdtempSync(join(tmpdir(), 'mdb-memory-'));
  const { BROKER_URL } = process.env;
  const stdio = ['ignore', 'pipe', 'inherit'];
  const broker = BROKER_URL ? undefined : spawn(process.execPath, ['-e', BROKER, join(directory, 'b.db')], { stdio });
  const proxy = await TcpProxy.start(BROKER_URL || `stomp://127.0.0.1:${Number(await once(broker.stdout, 'data'))}`);
  try {
    await exercise(proxy, directory);
  } finally {
    await proxy.close();
    if (broker?.kill()) await once(broker, 'close');
    rmSync(directory, { recursive: true });
  }
}

main();
