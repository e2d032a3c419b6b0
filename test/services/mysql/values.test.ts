import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { TLSSocket } from 'node:tls';
import { promisify } from 'node:util';
import { failureOf } from '../../support/beans';
import { stage } from '../../support/stage';
import { TABLES } from '../../support/tables';

test.each(['the descriptor', 'a knex instance'])('a BIGINT keeps every digit, with %s', async (source) => {
  await stage.db.raw('create table accounts (id bigint primary key)');
  await stage.db.raw('insert into accounts values (7), (9007199254740993)');
  const app = await stage.deploy({}, {}, source === 'a knex instance' ? { datasource: stage.db } : {});
  expect(await app.transaction(({ db }) => db('accounts').orderBy('id').pluck('id'))).toEqual([7, '9007199254740993']);
});

/** Runs a function in a process of its own in Berlin, where it has `deploy` and a descriptor. */
async function inBerlin(work, datasource = stage.datasource) {
  const descriptor = JSON.stringify({ name: stage.name, broker: stage.broker, datasource });
  const script = `const { deploy } = require('./dist/container');
    (${work})((overrides) => deploy(${descriptor}, { logger: { log() {} }, ...overrides }), ${JSON.stringify(datasource)})
      .catch((error) => error.message).then((result) => (console.log(JSON.stringify(result)), process.exit()));`;
  const { stdout } = await promisify(execFile)('node', ['-e', script], {
    env: { ...process.env, TZ: 'Europe/Berlin' },
  });
  return JSON.parse(stdout);
}

const STORE_DATES = `async (deploy) => {
  const app = await deploy();
  // The second of the two half past twos of that night.
  await app.db('events').insert({ at: new Date('2026-10-25T01:30:00Z'), stamp: new Date('2026-10-25T01:30:00Z') });
  const [[row]] = await app.db.raw('select cast(at as char) as text, at, unix_timestamp(stamp) as epoch from events');
  return { ...row, escaped: app.pool.escape(row.at) };
}`;

test.each([
  ['', '01:30'],
  ['?timezone=%2B09:00', '10:30'],
])("dates keep their meaning whatever the host's zone is, with %j", async (options, time) => {
  await stage.db.raw('create table events (at datetime, stamp timestamp null)');
  expect(await inBerlin(STORE_DATES, stage.datasource + options)).toEqual({
    text: `2026-10-25 ${time}:00`,
    at: '2026-10-25T01:30:00.000Z',
    epoch: Date.parse('2026-10-25T01:30:00Z') / 1000,
    escaped: `'2026-10-25 ${time}:00.000'`,
  });
});

test('a module with upgraded tables on a host outside UTC must state its timezone, and then reads as before', async () => {
  await (await stage.deploy({})).stop();
  await stage.db(TABLES.formats).insert({ version: 1 });
  const read = `async (deploy) =>
    (await (await deploy()).db.raw("select timestamp '2026-07-01 12:00:00' as at, @@time_zone = @@global.time_zone as servers"))[0][0]`;
  expect(await inBerlin(read)).toMatch(/state mysql2's option `timezone`.*`local` keeps/);
  expect(await inBerlin(read, `${stage.datasource}?timezone=local`)).toEqual({
    at: '2026-07-01T10:00:00.000Z',
    servers: 1,
  });
  expect(await inBerlin(read, `${stage.datasource}?timezone=Z`)).toEqual({
    at: '2026-07-01T12:00:00.000Z',
    servers: 1,
  });
});

test('a knex instance on a host outside UTC must state its timezone', async () => {
  const work = `async (deploy, connection) => (await deploy({ datasource: require('knex')({ client: 'mysql2', connection }) })).name`;
  expect(await inBerlin(work)).toContain("state mysql2's option `timezone`");
  expect(await inBerlin(work, `${stage.datasource}?timezone=local`)).toBe(stage.name);
});

/** A server that offers TLS with a certificate for this name, and counts the logins that it gets. */
async function serverWithCertificateFor(name) {
  const command = `req -x509 -newkey rsa:2048 -nodes -subj /CN=db -addext subjectAltName=${name} -keyout key -out cert`;
  execFileSync('openssl', command.split(' '), { cwd: stage.directory, stdio: 'pipe' });
  const [key, cert] = ['key', 'cert'].map((file) => readFileSync(join(stage.directory, file), 'utf8'));
  const real = connect(Number(new URL(stage.datasource).port), new URL(stage.datasource).hostname);
  const [greeting] = await once(real, 'data');
  real.destroy();
  // The flag for TLS is in the second byte of the capabilities, which follow the version, an id and a salt.
  greeting[greeting.indexOf(0, 5) + 15] |= 0x08;
  const state = { logins: 0, cert, port: 0 };
  const server = createServer((socket) => {
    socket.on('error', () => {}).write(greeting);
    socket.once('readable', () => {
      socket.read(36);
      const secure = new TLSSocket(socket, { isServer: true, key, cert }).on('error', () => {});
      secure.once('data', () => (state.logins++, secure.destroy()));
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  stage.defer(() => server.close());
  return Object.assign(state, { port: server.address().port });
}

test.each([
  ['DNS:other.example', false],
  ['DNS:localhost', false],
  ['IP:127.0.0.1', true],
])('with a private authority and a certificate for %s, a login to 127.0.0.1 follows: %s', async (name, follows) => {
  const server = await serverWithCertificateFor(name);
  const connection = { host: '127.0.0.1', port: server.port, database: 'shop', ssl: { ca: server.cert } };
  const { message } = await failureOf(stage.deploy({}, { datasource: { client: 'mysql2', connection } }));
  expect([server.logins > 0, /does not match/.test(message)]).toEqual([follows, !follows]);
});
