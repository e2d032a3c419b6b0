const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { readFileSync } = require('node:fs');
const { join } = require('node:path');

const MDB = join(__dirname, '../../dist/container/tools/cli/main.js');
const JARS = ['spring3-jdbc', 'postgresql', 'commons-logging'].map((name) => `/usr/share/java/${name}.jar`);

const mdb =
  (descriptor, BEAN, HISTORY = 'outcomes') =>
  () => [['node', MDB, 'run', join(__dirname, 'module', descriptor)], { BEAN, HISTORY }];
const bound = (MODE) => () => [['node', join(__dirname, 'peers/bound.cjs')], { MODE }];
const byHand = (MODE) => () => [['node', join(__dirname, 'peers/by-hand.cjs')], { MODE }];

function spring({ BROKER_URL, DATABASE_URL, QUEUE }) {
  const classPath = ['/usr/share/activemq/lib/*', '/usr/share/activemq/lib/optional/*', ...JARS].join(':');
  const { host, pathname, username } = new URL(DATABASE_URL);
  const openWire = `tcp://127.0.0.1:${Number(new URL(BROKER_URL).port) + 3}`;
  const jdbc = `jdbc:postgresql://${host}${pathname}?user=${username}`;
  return [['java', '-cp', classPath, join(__dirname, 'peers/SpringPeer.java'), openWire, jdbc, QUEUE, '8'], {}];
}

const CONSUMERS = {
  spring,
  'hand single': byHand('single'),
  'hand send': byHand('send'),
  'hand shared': byHand('shared'),
  'hand bulk': byHand('bulk'),
  'bound single': bound('single'),
  'bound cumulative': bound('cumulative'),
  'mdb history off': mdb('single.yaml', 'Each', 'off'),
  'mdb history full': mdb('single.yaml', 'Each', 'full'),
  'mdb single': mdb('single.yaml', 'Each'),
  'mdb send': mdb('single.yaml', 'Sending'),
  'mdb onMessage': mdb('batch.yaml', 'Each'),
  'mdb onMessages': mdb('batch.yaml', 'Bulk'),
};

/** `settings` are BROKER_URL, DATABASE_URL and QUEUE. */
function startConsumer(name, settings) {
  const [[program, ...args], env] = CONSUMERS[name](settings);
  const profile =
    program === 'node' && process.env.BENCH_PROFILE
      ? ['--cpu-prof', `--cpu-prof-dir=${process.env.BENCH_PROFILE}`]
      : [];
  const child = spawn(program, [...profile, ...args], {
    env: { ...process.env, ...settings, ...env },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(child, 'exit');
  return {
    assertRunning() {
      if (child.exitCode !== null) throw new Error(`${name} exited with ${child.exitCode}`);
    },
    peakMb: () => Math.round(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1] / 1024),
    async stop() {
      child.kill();
      await exited;
    },
  };
}

module.exports = { MDB, startConsumer };
