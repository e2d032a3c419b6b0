// Whether `rateLimit.key` costs more per message as the number of keys grows. Build first, then:
//   node test/bench/rate-keys.cjs [SMALL LARGE]
// It uses SQLite, or the postgres:// URL in MDB_TEST_DATABASE. Each measurement has a process of its own.
const { execFileSync } = require('node:child_process');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { setTimeout: pause } = require('node:timers/promises');
const { knex } = require('knex');
const { deploy } = require('../../dist/container');
const { startBroker } = require('../../dist/container/transport/embedded');

const MOST_GROWTH = 1.5;
/** Each gets three messages. The first starts, and the other two have to wait. */
const MEASURED_KEYS = 500;
const { MDB_TEST_DATABASE: database = 'sqlite' } = process.env;
const onPostgres = database.startsWith('postgres');
const logger = { log: ({ level, message }) => level === 'error' && console.error(message) };

/** Copies the one key that is stored, and for every tenth key its waiting message. Sending them would take too long. */
async function multiply(db, keys) {
  const numbers = (count) => `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${count})`;
  const hex = onPostgres ? 'md5(i::text)' : 'lower(hex(randomblob(16)))';
  const bytes = onPostgres ? `decode(${hex}, 'hex')` : 'randomblob(16)';
  for (const [table, count] of [
    ['mdb_rate_keys', keys],
    ['mdb_messages', keys / 10],
  ]) {
    const columns = Object.keys(await db(table).first());
    const values = columns.map((column) => ({ rate_key: hex, message_key: bytes })[column] ?? column);
    await db.raw(`${numbers(count)} insert into ${table} (${columns}) select ${values} from ${table}, n`);
  }
}

async function drain(settings, tenants) {
  const last = `after ${tenants[0]}`;
  let started = 0;
  const rateLimit = { max: 1, per: '1d', key: 'body.tenant' };
  const module = { onMessage: ({ id }) => void (started += Number(id === last)) };
  const Calls = { destination: '/queue/calls', concurrency: 4, rateLimit, module };
  const app = await deploy({ ...settings, beans: { Calls } }, { logger });
  await app.pause('Calls');
  await app.transaction(async (ctx) => {
    for (const tenant of tenants) await ctx.send('/queue/calls', { tenant });
  });
  const [startedAt, cpuBefore] = [performance.now(), process.cpuUsage()];
  await app.send('/queue/calls', { tenant: last }, { id: last });
  await app.resume('Calls');
  while (!started || app.health().beans.Calls.inFlight > 0) await pause(10);
  const [wallMs, { user, system }] = [performance.now() - startedAt, process.cpuUsage(cpuBefore)];
  globalThis.gc();
  const heap = process.memoryUsage().heapUsed / 2 ** 20;
  await app.stop();
  return {
    'µs a message': (wallMs * 1000) / tenants.length,
    'CPU µs a message': (user + system) / tenants.length,
    'live heap, MiB': heap,
  };
}

async function measure(keys) {
  const directory = mkdtempSync(join(tmpdir(), 'mdb-bench-'));
  const [schema, filename] = [`bench${process.pid}`, join(directory, 'bench.db')];
  const datasource = onPostgres ? `${database}?options=-c%20search_path%3D${schema}` : `sqlite:${filename}`;
  const db = knex(
    onPostgres
      ? { client: 'pg', connection: datasource }
      : { client: 'sqlite3', connection: { filename }, useNullAsDefault: true },
  );
  const server = await startBroker({ port: 0 });
  const settings = { name: 'bench', broker: `stomp://127.0.0.1:${server.port}`, datasource };
  try {
    if (onPostgres) await db.raw(`create schema ${schema}`);
    await drain(settings, ['seed', 'seed']);
    await db('mdb_rate_keys').whereNotIn('rate_key', db('mdb_messages').select('rate_key')).delete();
    await multiply(db, keys);
    const tenants = Array.from({ length: MEASURED_KEYS * 3 }, (_, at) => at % MEASURED_KEYS);
    console.log(JSON.stringify(await drain(settings, tenants)));
  } finally {
    await server.close();
    if (onPostgres) await db.raw(`drop schema ${schema} cascade`);
    await db.destroy();
    rmSync(directory, { recursive: true });
  }
}

function main(small = 10_000, large = 1_000_000) {
  const [few, many] = [small, large].map((keys) =>
    JSON.parse(
      execFileSync(process.execPath, ['--expose-gc', __filename, String(keys)], {
        stdio: ['ignore', 'pipe', 'inherit'],
      }),
    ),
  );
  const row = (valueOf) => Object.fromEntries(Object.keys(few).map((name) => [name, Number(valueOf(name).toFixed(2))]));
  const growth = row((name) => many[name] / few[name]);
  console.table({ [`${small} keys`]: row((name) => few[name]), [`${large} keys`]: row((name) => many[name]), growth });
  if (Math.max(...Object.values(growth)) > MOST_GROWTH) process.exitCode = 1;
  console.log(`${process.exitCode ? 'Some' : 'No'} cost grew by more than ${MOST_GROWTH} times.`);
}

void (globalThis.gc ? measure : main)(...process.argv.slice(2).map(Number));
