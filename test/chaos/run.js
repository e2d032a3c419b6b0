// Puts messages through three containers while servers and connections fail. README.md has the method, and
// catalogue.js says how to add a workload, a fault, a database or a broker.
const { execFile } = require('node:child_process');
const { appendFileSync, chmodSync, mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { promisify } = require('node:util');
const { InvalidArgumentError, Option, program } = require('commander');
const { knex } = require('knex');
const { systemClock } = require('../../dist/container/util/clock');
const { readModule } = require('../../dist/container/app/blueprint');
const { linkBroker } = require('../../dist/container/app/broker-link');
const { BROKERS, DATABASES, FAULTS, WORKLOADS } = require('./catalogue');
const { writeDescriptor } = require('./descriptor');
const { exercise } = require('./exercise');
const { MDB } = require('./replica');

const ROOT = join(__dirname, '../..');
const OFFSET = Number(process.env.PORT_OFFSET ?? 300);
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

const execute = (file, words, env) => promisify(execFile)(file, words, { env: { ...process.env, ...env } });
const names = (parts) => parts.map(({ name }) => name);
const chosen = (parts, wanted) => parts.filter(({ name }) => !wanted || wanted.includes(name));

/** What workloads and faults are given. */
function makeRig(brokerKind, options) {
  const directory = mkdtempSync(join(tmpdir(), 'mdb-chaos-'));
  // A server may run as another user.
  chmodSync(directory, 0o755);
  const service = (verb, name) => () =>
    execute(join(ROOT, '.ci/services'), [verb, name], { SERVICES_DIR: directory, PORT_OFFSET: OFFSET });
  const services = (name) => ({ start: service('start', name), kill: service('kill', name) });
  const site = { directory, offset: OFFSET, services, options };
  const broker = brokerKind.open(site);
  const database = DATABASES.find(({ name }) => name === options.database).open(site);
  const env = { BROKER_URL: broker.url, DATABASE_URL: database.url };
  const rig = {
    directory,
    broker,
    database,
    env,
    db: knex({ pool: { min: 0, max: 4 }, log: SILENT, ...database.knex }),
    replicas: [],
    workloads: chosen(WORKLOADS, options.workload),
    retentionMs: options.retention * 1000,
    changed: false,
    mdb: (...words) => execute(process.execPath, [join(ROOT, MDB), ...words, '-d', writeDescriptor(rig)], env),
    note: (text) => appendFileSync(join(directory, 'run.log'), `${new Date().toISOString()} ${text}\n`),
  };
  rig.faults = chosen(FAULTS, options.fault).filter(({ applies }) => !applies || applies(rig));
  if (rig.faults.length === 0) program.error(`None of those faults applies to ${options.database}`);
  return rig;
}

async function runOn(brokerKind, options) {
  const { count, seed, inbox } = options;
  console.log(`${brokerKind.name}, ${options.database}: ${count} messages, seed ${seed}${inbox ? '' : ', no inbox'}`);
  const started = Date.now();
  const rig = makeRig(brokerKind, options);
  const { directory, broker, database } = rig;
  let link;
  let passed = false;
  try {
    await database.start?.();
    await broker.start();
    link = await linkBroker(readModule(writeDescriptor(rig), { env: rig.env }), systemClock, SILENT);
    rig.transport = link.transport;
    const findings = await exercise(rig, options);
    const figures = Object.entries(findings).map(([name, figure]) => `${figure} ${name}`);
    console.log(`  ${figures.join(', ')}`);
    passed = inbox ? Object.values(findings).every((figure) => figure === 0) : findings.doubled > 0;
  } finally {
    await Promise.all(rig.replicas.map((replica) => replica.retire('SIGKILL')));
    await Promise.all([link?.close(), rig.db.destroy()]);
    await Promise.all([broker.kill(), database.kill?.(), database.close?.()]);
    if (passed) rmSync(directory, { recursive: true });
    else console.log(`  The logs and the data are in ${directory}`);
  }
  const success = inbox ? 'passed' : 'passed, since doubles were found';
  console.log(`  ${passed ? success : 'FAILED'}, in ${Math.round((Date.now() - started) / 1000)} s`);
  return passed;
}

function positive(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

program
  .name('npm run chaos --')
  .addOption(new Option('--broker <name>', 'only this broker').choices(names(BROKERS)))
  .addOption(new Option('--database <name>', 'the database').choices(names(DATABASES)).default('postgres'))
  .addOption(new Option('--workload <name...>', 'only these workloads').choices(names(WORKLOADS)))
  .addOption(new Option('--fault <name...>', 'only these kinds of fault').choices(names(FAULTS)))
  .option('--count <messages>', 'how many messages', positive, 50_000)
  .option('--faults <number>', 'how many faults; each kind strikes at least once', positive, 60)
  .option('--rounds <number>', 'in place of --faults: this many for each kind', positive)
  .option('--retention <seconds>', "the module's retention", positive, 120)
  .option('--seed <text>', 'decides the messages and the order of the faults', '1')
  .addOption(new Option('--short', '6,000 messages and 20 faults').implies({ count: 6000, faults: 20 }))
  .addOption(new Option('--long', '1,000,000 messages and 1,000 faults').implies({ count: 1e6, faults: 1000 }))
  .option('--no-inbox', 'make the inbox forget, and pass only if doubles are found')
  .action(async (options) => {
    if (options.rounds) options.faults = options.rounds * chosen(FAULTS, options.fault).length;
    for (const broker of BROKERS.filter(({ name, usual }) => (options.broker ? name === options.broker : usual)))
      if (!(await runOn(broker, options))) process.exitCode = 1;
  })
  .parseAsync();
