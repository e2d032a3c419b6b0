const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { createWriteStream } = require('node:fs');
const { join } = require('node:path');
const { setTimeout: pause } = require('node:timers/promises');
const { TcpProxy } = require('jiti').createJiti(__filename)('../support/tcp-proxy.ts');

const MDB = join(__dirname, '../../dist/container/cli/main.js');

/** One `mdb run`, behind proxies of its own, and restarted whenever it ends, as a supervisor would. */
class Replica {
  /** Exits that nobody asked for after a successful deploy, and stops that did not end with 0. */
  badExits = 0;
  deployed = false;

  static async start(brokerUrl, databaseUrl, logFile) {
    const replica = new Replica();
    replica.broker = await TcpProxy.start(brokerUrl);
    replica.database = await TcpProxy.start(databaseUrl);
    replica.supervision = replica.supervise(createWriteStream(logFile));
    return replica;
  }

  async supervise(log) {
    const env = { ...process.env, BROKER_URL: this.broker.url, DATABASE_URL: this.database.url };
    while (!this.retired) {
      const child = (this.child = spawn(process.execPath, [MDB, 'run'], { cwd: __dirname, env }));
      child.stdout.on('data', (chunk) => (this.deployed ||= chunk.includes('Deployed')));
      for (const stream of [child.stdout, child.stderr]) stream.pipe(log, { end: false });
      const [code, signal] = await (this.exit = once(child, 'close'));
      log.write(`ended with ${signal ?? code}\n`);
      if (this.deployed && signal !== 'SIGKILL' && !(child.killed && code === 0)) this.badExits++;
      this.deployed = false;
      await pause(200);
    }
    log.end();
  }

  async signal(name) {
    this.child.kill(name);
    await this.exit;
  }

  async retire(signal) {
    this.retired = true;
    await this.signal(signal);
    await Promise.all([this.supervision, this.broker.close(), this.database.close()]);
  }
}

module.exports = { Replica };
