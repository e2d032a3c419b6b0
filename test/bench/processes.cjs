// What `state` costs, beside a bean that locks and updates its own row, and as processes pile up. Build first, then:
//   MDB_TEST_DATABASE=postgres://... node test/bench/processes.cjs [SMALL LARGE MESSAGES ROUNDS]
// Each measurement has a process of its own, and the contenders take turns.
const { fork } = require('node:child_process');
const { randomInt } = require('node:crypto');
const { once } = require('node:events');
const { deploy } = require('../../dist/container');
const { processKeyOf } = require('../../dist/container/store/keys');
const { startBroker } = require('../../dist/container/transport/embedded');
const { connectDatabase } = require('./database.cjs');

const LEAST_SHARE = 0.7;
const MOST_GROWTH = 1.5;
const ROWS_AT_ONCE = 20_000;
const { MDB_TEST_DATABASE: database } = process.env;
const logger = { log: ({ level, message }) => level === 'error' && console.error(message) };

const BEANS = {
  state: { state: { key: 'body.order' }, onMessage: (_, ctx) => void ctx.state.steps++ },
  row: {
    async onMessage(message, ctx) {
      const id = message.json().order;
      const { steps } = await ctx.db('orders').where({ id }).forUpdate().first();
      await ctx
        .db('orders')
        .where({ id })
        .update({ steps: steps + 1 });
    },
  },
};

function start({ kind, broker, datasource }, afterCommit) {
  const { onMessage, ...keys } = BEANS[kind];
  const Orders = { destination: '/queue/steps', concurrency: 4, ...keys, module: { onMessage, afterCommit } };
  return deploy({ name: 'bench', broker, datasource, beans: { Orders } }, { logger });
}

/** Runs in the child, so that the broker's and the producer's time and memory are not counted. */
async function consume(run) {
  const warmUp = Math.floor(run.count / 5);
  const marks = [];
  let [handled, finish] = [0];
  const finished = new Promise((resolve) => (finish = resolve));
  const app = await start(run, () => {
    if (++handled === warmUp || handled === run.count) marks.push([performance.now(), process.cpuUsage()]);
    if (handled === run.count) finish();
  });
  await finished;
  globalThis.gc();
  const heap = process.memoryUsage().heapUsed / 2 ** 20;
  await app.stop();
  const [[from, before], [to, after]] = marks;
  const measured = run.count - warmUp;
  const cpu = (after.user + after.system - before.user - before.system) / measured;
  process.send({ wall: ((to - from) * 1000) / measured, cpu, heap }, () => process.disconnect());
}

/** Gives a contender a schema with this many open orders. */
async function prepare(server, contender) {
  await server.raw(`create schema ${contender.schema}`);
  await (await start(contender)).stop();
  const db = connectDatabase(contender.datasource);
  await db.raw('create table orders (id text primary key, steps integer not null)');
  for (let from = 0; from < contender.size; from += ROWS_AT_ONCE) {
    const ids = Array.from({ length: Math.min(ROWS_AT_ONCE, contender.size - from) }, (_, at) => `order-${from + at}`);
    if (contender.kind === 'row') await db.raw('insert into orders select unnest(?::text[]), 0', [ids]);
    else {
      await db.raw(
        `insert into mdb_processes (consumer, process_key, fields, state, stamp, version, completed)
          select id, decode(hex, 'hex'), json_build_array(name), '{"steps":0}', ${from} + place, 1, 0
          from mdb_consumers, unnest(?::text[], ?::text[]) with ordinality as given (name, hex, place)`,
        [ids, ids.map((id) => processKeyOf([id]).id)],
      );
    }
  }
  await db.raw('vacuum analyze orders, mdb_processes').finally(() => db.destroy());
}

async function measure(contender, count) {
  const { broker, size } = contender;
  const producer = await deploy({ name: 'producer', broker, datasource: 'sqlite::memory:' }, { logger });
  await producer.transaction(async (ctx) => {
    for (let sent = 0; sent < count; sent++) await ctx.send('/queue/steps', { order: `order-${randomInt(size)}` });
  });
  await producer.stop();
  const child = fork(__filename, [JSON.stringify({ ...contender, count })], { execArgv: ['--expose-gc'] });
  let result;
  child.on('message', (message) => (result = message));
  await once(child, 'close');
  if (!result) throw new Error('The consumer ended without a result');
  return result;
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** Prints the median of the rounds' ratios. */
function compare(label, ours, theirs, cost, isMet) {
  const ratios = ours.rounds.map((round, at) => round[cost] / theirs.rounds[at][cost]);
  const [middle, least, most] = [median(ratios), Math.min(...ratios), Math.max(...ratios)];
  console.log(
    `${label}: ${middle.toFixed(2)} (${least.toFixed(2)} to ${most.toFixed(2)})${isMet(middle) ? '' : ', MISSED'}`,
  );
  if (!isMet(middle)) process.exitCode = 1;
}

async function main(small = 10_000, large = 1_000_000, count = 5000, rounds = 5) {
  if (!database?.startsWith('postgres')) throw new Error('Set MDB_TEST_DATABASE to a postgres:// URL');
  const [server, embedded] = [connectDatabase(database), await startBroker({ port: 0 })];
  const contenders = Object.entries({ row: ['row', small], few: ['state', small], many: ['state', large] }).map(
    ([name, [kind, size]]) => {
      const schema = `bench${process.pid}${name}`;
      const datasource = `${database}?options=-c%20search_path%3D${schema}`;
      return { kind, size, schema, datasource, broker: `stomp://127.0.0.1:${embedded.port}`, rounds: [] };
    },
  );
  try {
    for (const contender of contenders) await prepare(server, contender);
    for (let round = 0; round < rounds; round++)
      for (const contender of contenders) contender.rounds.push(await measure(contender, count));
  } finally {
    await embedded.close();
    for (const { schema } of contenders) await server.raw(`drop schema if exists ${schema} cascade`);
    await server.destroy();
  }
  console.table(
    contenders.map(({ kind, size, rounds }) => {
      const [wall, cpu, heap] = ['wall', 'cpu', 'heap'].map((cost) => median(rounds.map((round) => round[cost])));
      const costs = { 'a second': Math.round(1e6 / wall), 'CPU µs': Math.round(cpu), 'heap, MiB': +heap.toFixed(1) };
      return { bean: kind, open: size, ...costs };
    }),
  );
  const [row, few, many] = contenders;
  compare('The rate with state, over that with a row', row, few, 'wall', (share) => share >= LEAST_SHARE);
  for (const cost of ['wall', 'cpu', 'heap'])
    compare(`Growth of ${cost}`, many, few, cost, (growth) => growth <= MOST_GROWTH);
}

void (process.send ? consume(JSON.parse(process.argv[2])) : main(...process.argv.slice(2).map(Number)));
