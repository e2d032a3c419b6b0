import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stage } from '../support/stage';
import { until } from '../support/until';

const MDB = join(__dirname, '../../dist/container/tools/cli/main.js');

/** As editors do: a new file takes the old one's name. */
function save(name, text) {
  const path = join(stage.directory, name);
  writeFileSync(`${path}~`, text);
  renameSync(`${path}~`, path);
}

function saveDescriptor(bean = {}) {
  const { name, broker, datasource } = stage;
  const beans = { Orders: { module: './orders.ts', destination: stage.queue(), ...bean } };
  save('mdb.json', JSON.stringify({ name, broker, datasource, beans }));
}

const ORDERS = `
import assert from 'node:assert';
import { version } from './version.mjs';
assert(version);
export default class {
  async onMessage(message: { text(): string }, ctx) {
    await ctx.db('effects').insert({ id: message.text(), note: version });
  }
}`;

async function startWatching() {
  save('orders.ts', ORDERS);
  save('version.mjs', "export const version = 'one';");
  saveDescriptor();
  const sender = await stage.deploy({}, { name: `${stage.name}-sender`, datasource: 'sqlite::memory:' });
  const child = spawn(process.execPath, [MDB, 'run', '--watch', 'mdb.json'], { cwd: stage.directory });
  const exited = once(child, 'exit');
  stage.defer(() => child.kill('SIGKILL') && exited);
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const awaitLog = async (pattern) => {
    const match = await until(() => pattern.exec(output));
    output = output.slice(match.index + match[0].length);
  };
  const versionFor = async (id) => {
    await sender.send(stage.queue(), id);
    return (await until(() => stage.db('effects').where({ id }).first())).note;
  };
  await awaitLog(/Deployed/);
  return { child, exited, sender, awaitLog, versionFor };
}

test('a change to a file that a bean imports takes effect under traffic, with nothing lost or doubled', async () => {
  const { child, exited, sender, awaitLog, versionFor } = await startWatching();
  expect(await versionFor('before')).toBe('one');

  const ids = [];
  let redeployed = false;
  save('version.mjs', "export const version = 'two';");
  const done = awaitLog(/Redeployed/).finally(() => (redeployed = true));
  await until(async () => (await sender.send(stage.queue(), `m${ids.push(`m${ids.length + 1}`)}`)) && redeployed);
  await done;

  expect(await versionFor('after')).toBe('two');
  expect((await stage.untilEffects(ids.length + 2)).sort()).toEqual(['after', 'before', ...ids].sort());
  child.kill();
  expect(await exited).toEqual([0, null]);
});

test('the old version keeps running through each kind of broken one, until one works', async () => {
  const { awaitLog, versionFor } = await startWatching();

  save('orders.ts', 'export default class {');
  await awaitLog(/old one keeps running.*does not load/);
  expect(await versionFor('syntax')).toBe('one');

  save('orders.ts', "export default class { postConstruct() { throw new Error('no key'); } onMessage() {} }");
  await awaitLog(/old one starts again.*no key/);
  expect(await versionFor('postConstruct')).toBe('one');

  saveDescriptor({ module: './new.ts' });
  await awaitLog(/old one keeps running.*does not exist/);
  expect(await versionFor('descriptor')).toBe('one');

  save('new.ts', ORDERS.replace('note: version', "note: 'new'"));
  await awaitLog(/Redeployed/);
  expect(await versionFor('mended')).toBe('new');
});
