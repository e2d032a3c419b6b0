// What the record of ids costs: DATABASE_URL=... BROKER_URL=... node test/bench/store.cjs [size] [upgrade] [--scale 1]
// It works in a database of its own on that PostgreSQL or MariaDB. README.md has the method.
const { execFileSync } = require('node:child_process');
const { randomUUID } = require('node:crypto');
const { mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { parseArgs } = require('node:util');
const { readModule } = require('../../dist/container/app/blueprint');
const { messageKey } = require('../../dist/container/store/keys');
const { migrateTables } = require('../../dist/container/store/migrate');
const { openDatabase } = require('../../dist/container/store/open');
const { openStore } = require('../../dist/container/store/tables');
const releases = require('../support/upgrade/releases.cjs');
const { MDB } = require('./consumers.cjs');
const { connectDatabase, resetTables } = require('./database.cjs');
const { drain } = require('./drain.cjs');

const MOST_BYTES = 220;
const BATCH = 100;

const options = { scale: { type: 'string', default: '1' } };
const { values: flags, positionals: chosen } = parseArgs({ allowPositionals: true, options });
const scaled = (count) => Math.ceil(count * Number(flags.scale));
const name = `mdb_bench_${process.pid}`;
const url = Object.assign(new URL(process.env.DATABASE_URL), { pathname: `/${name}` }).href;
const onPostgres = url.startsWith('postgres');

const MESSAGES = {
  "ActiveMQ's ids": (n) => ({ id: `ID:orders-1-40123-1760000000000-1:1:1:1:${n}`, headers: {} }),
  UUIDs: () => ({ id: randomUUID(), headers: {} }),
  'UUIDs, with lineage': () => ({
    id: randomUUID(),
    headers: { 'mdb-cause': randomUUID(), 'mdb-conversation': randomUUID() },
  }),
};

async function bytesOfRecord(db) {
  if (onPostgres) return (await db.raw("select pg_total_relation_size('mdb_seen') as bytes")).rows[0].bytes;
  await db.raw('analyze table mdb_seen');
  const table = db('information_schema.tables').where({ table_schema: name, table_name: 'mdb_seen' });
  return (await table.first(db.raw('data_length + index_length as bytes'))).bytes;
}

/** Finishes messages as batches do, and then prunes all but the newest. */
async function finishAndPrune(db, count, messageOf) {
  await resetTables(db);
  const database = await openDatabase(readModule({ name: 'bench', datasource: url }), { ...console, debug() {} });
  try {
    await migrateTables(database);
    const store = openStore(database, 'bench');
    await store.consumers.add([{ bean: 'Orders', method: '' }]);
    const [{ id: consumer }] = await store.consumers.list();
    const keySpace = [randomUUID(), '', '', ''];
    await store.sources.add([{ consumer, destination: '/queue/orders', signature: 's', settings: {}, keySpace }]);
    const [{ id: sourceId }] = await store.sources.list();
    const connection = await database.connect(0, 'write');
    const perSecond = (since) => Math.round(count / ((performance.now() - since) / 1000));
    const recordingAt = performance.now();
    for (let first = 0; first < count; first += BATCH) {
      const records = Array.from({ length: BATCH }, (_, at) => {
        const { id, headers } = messageOf(first + at);
        return { key: messageKey(keySpace, id), sourceId, id, digest: first + at, content: { headers } };
      });
      await connection.run(store.inbox(consumer, 'bench').claim(records, Date.now()).statements);
    }
    const recordedPerSecond = perSecond(recordingAt);
    connection.release();
    const rows = async () => Number((await db('mdb_seen').count({ count: '*' }))[0].count);
    const finished = await rows();
    const bytes = Math.round((await bytesOfRecord(db)) / finished);
    const [now, startedAt] = [Date.now() + 3_600_000, performance.now()];
    await store.prune({ consumers: new Map([[consumer, now]]), history: now, now }, () => false);
    const prunedPerSecond = perSecond(startedAt);
    if ((await rows()) !== 1) throw new Error('Pruning has not left exactly the newest message');
    return { bytes, recordedPerSecond, prunedPerSecond };
  } finally {
    await database.close();
  }
}

/** `mdb migrate` on tables that the last release has made, with `count` more finished messages. */
async function timeUpgrade(db, directory, count) {
  await resetTables(db);
  await db.raw('create table effects (id text)');
  await releases.write(directory, 'format 2', { datasource: url, table: 'effects' });
  // As with ids that count up, every thousand keys share a prefix.
  await db.raw(`insert into mdb_inbox (key, module, bean, state, source, stamp, message_id)
    select left(md5((n / 1000)::text), 6) || encode(convert_to(lpad((n % 1000)::text, 3, '0'), 'UTF8'), 'hex')
      || left(md5(n::text), 20), 'shop', 'Orders', 'done', '/queue/orders', ${Date.now() * 1000} + n,
      'ID:orders-1-40123-1760000000000-1:1:1:1:' || n from generate_series(1, ${count}) as n`);
  await db.raw('analyze mdb_inbox');
  const [{ count: before }] = await db('mdb_inbox').count();
  const [descriptor, report] = ['mdb.json', 'report.cjs'].map((file) => join(directory, file));
  writeFileSync(descriptor, JSON.stringify({ name: 'shop', datasource: url, beans: {} }));
  writeFileSync(report, "process.on('exit', () => console.log(JSON.stringify(process.resourceUsage())));");
  const startedAt = performance.now();
  const output = execFileSync(process.execPath, ['--require', report, MDB, 'migrate', descriptor], { stdio: 'pipe' });
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(`${output}`.trim().split('\n').at(-1));
  const [{ count: after }] = await db('mdb_seen').count();
  if (after !== before) throw new Error(`${after} of ${before} ids were upgraded`);
  return { seconds, processorSeconds: Math.round((userCPUTime + systemCPUTime) / 1e6), peakMb: maxRSS >> 10 };
}

const CASES = {
  async size(db) {
    const results = {};
    for (const [ids, messageOf] of Object.entries(MESSAGES))
      results[ids] = await finishAndPrune(db, scaled(200_000), messageOf);
    console.table(results);
    const { perSecond } = await drain('mdb onMessages', scaled(90_000), { ...process.env, DATABASE_URL: url });
    const slowest = Math.min(...Object.values(results).map(({ prunedPerSecond }) => prunedPerSecond));
    console.log(`Consumed in batches: ${perSecond} a second${slowest > perSecond ? '' : ', and pruning is SLOWER'}`);
    if (results["ActiveMQ's ids"].bytes > MOST_BYTES) throw new Error(`A message takes over ${MOST_BYTES} bytes`);
  },

  async upgrade(db) {
    if (!onPostgres) return console.log('The upgrade is measured on PostgreSQL only');
    const directory = mkdtempSync(join(tmpdir(), 'mdb-bench-'));
    try {
      releases.build(directory);
      for (const count of [scaled(300_000), scaled(3_000_000)])
        console.log(`Upgrade of ${count} finished ids: ${JSON.stringify(await timeUpgrade(db, directory, count))}`);
    } finally {
      rmSync(directory, { recursive: true });
    }
  },
};

async function main() {
  const [server, db] = [connectDatabase(process.env.DATABASE_URL), connectDatabase(url)];
  await server.raw(`create database ${name}`);
  try {
    for (const each of chosen.length > 0 ? chosen : Object.keys(CASES)) await CASES[each](db);
  } finally {
    await db.destroy();
    await server.raw(`drop database ${name}`).finally(() => server.destroy());
  }
}

main();
