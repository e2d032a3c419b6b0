// Whether ordering costs more per message as a backlog grows. Build first, then:
//   node test/bench/sequences.cjs [SMALL LARGE]
// It uses SQLite, or the postgres:// URL in MDB_TEST_DATABASE. Each measurement has a process of its own.
const { fork } = require('node:child_process');
const { once } = require('node:events');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { setTimeout: pause } = require('node:timers/promises');
const { knex } = require('knex');
const { deploy } = require('../../dist/container');
const { startBroker } = require('../../dist/container/transport/embedded');

const MOST_GROWTH = 1.5;
const SENDS_AT_ONCE = 1000;
const HEAP_SAMPLES = 10;
const { MDB_TEST_DATABASE: database = 'sqlite' } = process.env;
const logger = { log: ({ level, message }) => level === 'error' && console.error(message) };

/** The body of each message. In both cases nothing can be released until the second half has begun to arrive. */
const CASES = {
  'one key, in reverse': (size) => Array.from({ length: size }, (_, index) => ({ key: 0, n: size - index })),
  'keys, each 2 then 1': (size) => [2, 1].flatMap((n) => Array.from({ length: size }, (_, key) => ({ key, n }))),
};

/** Runs in the child, so that the broker's and the producer's time and memory are not counted. */
async function consume({ broker, datasource, count }) {
  let [handled, heap, samples] = [0, 0, 0];
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const sample = () => {
    globalThis.gc();
    heap = Math.max(heap, process.memoryUsage().heapUsed);
  };
  const module = {
    onMessage() {},
    afterCommit() {
      if (handled++ >= (samples * count) / HEAP_SAMPLES) sample(samples++);
      if (handled === count) finish();
    },
  };
  const bean = {
    destination: '/queue/events',
    concurrency: 4,
    ordering: { key: 'body.key', sequence: 'body.n' },
    module,
  };
  const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()];
  const app = await deploy({ name: 'bench', broker, datasource, beans: { Events: bean } }, { logger });
  await finished;
  const [wallMs, { user, system }] = [performance.now() - startedAt, process.cpuUsage(cpuBefore)];
  await app.stop();
  process.send({ wall: (wallMs * 1000) / count, cpu: (user + system) / count, heap: heap / 2 ** 20 }, () =>
    process.disconnect(),
  );
}

async function produce(broker, bodies) {
  const app = await deploy({ name: 'producer', broker, datasource: 'sqlite::memory:' }, { logger });
  for (let from = 0; from < bodies.length; from += SENDS_AT_ONCE) {
    await app.transaction(async (ctx) => {
      for (const body of bodies.slice(from, from + SENDS_AT_ONCE)) await ctx.send('/queue/events', body);
    });
  }
  while (await app.db('mdb_outbox').first('id')) await pause(50);
  await app.stop();
}

async function measure(bodies) {
  const directory = mkdtempSync(join(tmpdir(), 'mdb-bench-'));
  const schema = `bench${process.pid}`;
  const postgres = database.startsWith('postgres') ? knex({ client: 'pg', connection: database }) : undefined;
  const datasource = postgres
    ? `${database}?options=-c%20search_path%3D${schema}`
    : `${database}:${join(directory, 'bench.db')}`;
  const server = await startBroker({ port: 0 });
  const broker = `stomp://127.0.0.1:${server.port}`;
  try {
    await postgres?.raw(`create schema ${schema}`);
    await produce(broker, bodies);
    const child = fork(__filename, [JSON.stringify({ broker, datasource, count: bodies.length })], {
      execArgv: ['--expose-gc'],
    });
    let result;
    child.on('message', (message) => (result = message));
    await once(child, 'close');
    if (!result) throw new Error('The consumer ended without a result');
    return result;
  } finally {
    await server.close();
    await postgres?.raw(`drop schema ${schema} cascade`);
    await postgres?.destroy();
    rmSync(directory, { recursive: true });
  }
}

async function main(small = 10_000, large = 100_000) {
  const table = {};
  const row = ({ wall, cpu, heap }, digits) => ({
    'µs a message': Number(wall.toFixed(digits)),
    'CPU µs a message': Number(cpu.toFixed(digits)),
    'live heap, MiB': Number(heap.toFixed(2)),
  });
  for (const [name, bodiesOf] of Object.entries(CASES)) {
    const [few, many] = [await measure(bodiesOf(small)), await measure(bodiesOf(large))];
    const growth = { wall: many.wall / few.wall, cpu: many.cpu / few.cpu, heap: many.heap / few.heap };
    table[`${name}: ${small}`] = row(few, 0);
    table[`${name}: ${large}`] = row(many, 0);
    table[`${name}: growth`] = row(growth, 2);
    if (Math.max(...Object.values(growth)) > MOST_GROWTH) process.exitCode = 1;
  }
  console.table(table);
  console.log(`${process.exitCode ? 'Some' : 'No'} cost grew by more than ${MOST_GROWTH} times.`);
}

void (process.send ? consume(JSON.parse(process.argv[2])) : main(...process.argv.slice(2).map(Number)));
