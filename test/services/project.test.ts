import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { knex } from 'knex';
import { parse } from 'yaml';
import { until } from '../support/until';
import { cleanEnv, folder, pack, root, shell } from './installing';

// The tests share one installation and one database, and run in order.
const cwd = folder('service');
const ENV = 'BROKER_URL=embedded://127.0.0.1:0\nDATABASE_URL=sqlite:../shop.db\nADMIN=0\nPORT=0\n';
const running = new Set<() => Promise<unknown>>();

beforeAll(async () => {
  cpSync(join(__dirname, 'project'), cwd, { recursive: true });
  writeFileSync(join(cwd, '.env'), ENV);
  await shell(`npm install --no-audit --no-fund ./${await pack(cwd)}`, cwd);
});

afterEach(() => Promise.all([...running].map((stop) => stop())));

function start(...args) {
  const child = spawn(process.execPath, args, { cwd, env: cleanEnv });
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const stop = async () => {
    running.delete(stop);
    child.kill('SIGTERM');
    await closed;
    return output;
  };
  running.add(stop);
  const logged = (pattern) => until(() => pattern.exec(output)).catch(() => expect(output).toMatch(pattern));
  return { logged, stop };
}

/** Places an order through Fastify, and resolves with all that the service logged. */
async function serve(id, ...args) {
  const { logged, stop } = start('--env-file=.env', '--import', './telemetry.js', ...args);
  const [, web] = await logged(/Server listening at ([^"]+)/);
  const [, admin] = await logged(/The console is at ([^"]+)/);
  const body = JSON.stringify({ id });
  await fetch(`${web}/orders`, { method: 'POST', body, headers: { 'content-type': 'application/json' } });
  await logged(new RegExp(`"level":30,.*"id":"${id}".*"bean":"Orders".*"msg":"Charged"`));
  await logged(/"span":"process \/queue\/orders"/);
  expect(await (await fetch(`${web}/charged`)).json()).toEqual([id]);
  expect(await (await fetch(`${web}/metrics`)).text()).toContain('bean="Orders",outcome="committed"} 1');
  const [{ livenessProbe, readinessProbe }] = parse(readFileSync(join(cwd, 'probes.yaml'), 'utf8')).containers;
  for (const { httpGet } of [livenessProbe, readinessProbe])
    expect((await fetch(new URL(httpGet.path, admin))).status).toBe(200);
  return stop();
}

test('under vitest a mock reaches the bean, and the matchers work', async () => {
  expect(await shell('npm test', cwd, { NO_COLOR: '1' })).toMatch(/Tests +1 passed/);
});

test('it runs from source under tsx, and shares its modules with the beans', async () => {
  expect(await serve('source', '--conditions=source', '--import', 'tsx', 'src/server.ts')).toMatch(
    /Migrated 001_orders\.ts[^]*"msg":"Stopped"/,
  );
});

test("mdb run compiles the source with the project's TypeScript and aliases", async () => {
  const mdb = start('node_modules/.bin/mdb', 'run', 'src', '--env-file', '.env');
  await mdb.logged(/Deployed: Orders/);
  expect(
    await shell('npm ls --all --parseable', cwd).then((tree) =>
      tree.match(/\/(typescript|@opentelemetry\/api)$/gm).sort(),
    ),
  ).toEqual(['/@opentelemetry/api', '/typescript']);
});

test('it passes tsc, and runs from the build with no migration repeated', async () => {
  await shell('npm run build', cwd);
  expect(await serve('build', 'dist/server.js')).not.toContain('Migrated');
});

test("under jest's ES modules a mock reaches the bean", async () => {
  const jest = `node --experimental-vm-modules "${join(root, 'node_modules/jest/bin/jest.js')}"`;
  const config = JSON.stringify({ transform: {}, testMatch: ['**/esm.case.js'] });
  expect(await shell(`${jest} -i --config '${config}'`, cwd)).toMatch(/Tests: +1 passed/);
});

test('Nest makes the bean, TypeORM joins its transaction, and messages wait for the providers', async () => {
  const schema = `nest${process.pid}`;
  const url = `${process.env.MDB_TEST_DATABASE}?options=-c%20search_path%3D${schema}`;
  const db = knex({ client: 'pg', connection: url });
  writeFileSync(join(cwd, 'nest.env'), `${ENV}DATABASE_URL=${url}\n`);
  await db.raw(`create schema ${schema}; create table invoices (id text primary key, total integer)`);
  try {
    const { logged, stop } = start('--env-file=nest.env', 'dist/nest.js');
    await logged(/piano has no price[^]*LOG.*\[mdb\].*\[invoicing\/Invoicing \S+\] Invoiced id='early'/);
    expect(await stop()).toMatch(/Stopped\S*\s*$/);
    expect(await db('invoices')).toEqual([{ id: 'early', total: 12 }]);
  } finally {
    await db.raw(`drop schema ${schema} cascade`).finally(() => db.destroy());
  }
});

test("it runs as a bundle, without the bean's own file", async () => {
  await shell('npm run bundle', cwd);
  rmSync(join(cwd, 'dist/orders.js'));
  const { logged, stop } = start('--env-file=.env', 'dist/bundle.js');
  await logged(/"id":"bundle".*"message":"Charged"/);
  expect(await stop()).toContain('Stopped');
});
