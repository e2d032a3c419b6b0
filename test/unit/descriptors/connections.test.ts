import { join } from 'node:path';
import { readDescriptor } from '../../../descriptors';
import { containing, inspect } from './support';

const read = (keys, options = {}) => inspect({ 'mdb.json': JSON.stringify({ name: 'shop', ...keys }) }, options);

test.each([
  ['Embedded', ['embedded://127.0.0.1:61613']],
  ['embedded://localhost:0', ['embedded://127.0.0.1:0']],
  ['stomp://a, stomp+ssl://b', ['stomp://a:61613', 'stomp+ssl://b:61614']],
  [
    'failover:(stomp+ssl://a:61614,stomp+ssl://b:61614)?randomize=false',
    ['stomp+ssl://a:61614', 'stomp+ssl://b:61614'],
  ],
  [' Failover://( stomp+nio://u:p)@a , stomp+nio+ssl://b ) ', ['stomp://u:p)@a:61613', 'stomp+ssl://b:61614']],
  ['failover:stomps://a,stomps://b?randomize=false', ['stomp+ssl://a:61614', 'stomp+ssl://b:61614']],
  [
    ['stomp://u:p,q@a:1', 'stomp://b:2'],
    ['stomp://u:p,q@a:1', 'stomp://b:2'],
  ],
])('the broker %j is %j', (broker, urls) => {
  expect(read({ broker })).toMatchObject({ model: { broker: { urls } }, errors: [], warnings: [] });
});

test("a broker's options are read, and its URL's path is the virtual host", () => {
  const { model } = read({
    broker: { url: 'stomp://a:1/%2Fprod', profile: 'RabbitMQ', heartbeat: 0, maxMessageSize: '1 MB' },
  });
  expect(model.broker).toMatchObject({
    urls: ['stomp://a:1'],
    virtualHost: '/prod',
    profile: 'rabbitmq',
    heartbeatMs: 0,
    maxMessageBytes: 2 ** 20,
  });
});

test.each([
  [{ broker: 'tcp://u:hunter2@a:61616' }, 'starts with tcp://'],
  [{ broker: 'u:hunter2@a:61613' }, 'is not a URL'],
  [{ broker: 'stomp://u:hunter2#x@a' }, 'percent-encode'],
  [{ broker: 'stomp://u:12/hunter2@a' }, 'percent-encode'],
  [{ broker: 'stomp://a?password=hunter2' }, 'options after a ?'],
  [{ broker: 'failover:(stomp://a)?jms.password=hunter2' }, 'a login among its options'],
  [{ broker: 'failover:(ssl://u:hunter2@a:61617)' }, 'starts with ssl://'],
  [{ broker: 'stomp://a?trace=hunter2' }, 'does not have: "trace"'],
  [{ broker: 'failover:(stomp://a,stomp://b)?randomize=true' }, 'does not have: "randomize"'],
  [{ broker: { url: 'stomp://u:hunter2@a', tls: { servername: 'a' } } }, 'would not be encrypted'],
  [{ broker: 'embedded://0.0.0.0:1' }, 'loopback only'],
  [{ broker: ['embedded', 'stomp://a'] }, 'one of several'],
  [{ broker: { url: 'stomp://a', password: 'hunter2' } }, 'unknown key "password"'],
  [{ broker: { url: 'stomp+ssl://a', tls: { ca: 'hunter2' } } }, 'tls.ca does not exist'],
  [{ datasource: 'mssql://u:hunter2@a/db' }, '"mssql" is not supported'],
  [{ datasource: 'mysql://u:hunter2@a' }, 'names no database'],
  [{ datasource: 'mysql://u:hunter2%@a/db' }, 'percent-encode'],
  [{ datasource: 'mysql://u:hunter2@a/db?ssl-mode=REQUIRED' }, 'would connect without TLS'],
  [{ datasource: { client: 'oracledb', connection: { password: 'hunter2' } } }, '"oracledb" is not supported'],
  [{ datasource: 'jdbc:postgresql://a/db?password=hunter2' }, 'JDBC'],
  [{ datasource: 'postgres://u:hunter2/x@a/db' }, 'percent-encode'],
  [{ datasource: 'sqlite:' }, 'names no SQLite file'],
  [{ datasource: '' }, 'is not a URL'],
])('%j is refused, without its password', (keys, cause) => {
  const { errors } = read(keys);
  expect(errors).toEqual(containing(cause));
  expect(errors[0]).not.toContain('hunter2');
});

test('a datasource is a URL, with a SQLite file relative to the descriptor', () => {
  const { model, folder } = read({ datasource: 'better-sqlite3:data/a.db' });
  expect(model.datasource.knex).toMatchObject({
    client: 'better-sqlite3',
    connection: { filename: join(folder, 'data/a.db') },
  });
  expect(read({ datasource: 'sqlite::memory:' }).model.datasource.knex.connection).toEqual({ filename: ':memory:' });
  expect(read({ datasource: 'postgresql://u:p@a/db' }).model.datasource).toMatchObject({
    dialect: 'postgres',
    knex: { client: 'pg', connection: 'postgresql://u:p@a/db' },
  });
});

test("a MySQL URL's parameters are mysql2's options, and ssl=true also checks the host's name", () => {
  const { connection } = read({ datasource: 'mariadb://u:p%2F@a:1/db?ssl=true&timezone=Z' }).model.datasource.knex;
  const address = { host: 'a', port: 1, user: 'u', password: 'p/', database: 'db' };
  expect(connection).toEqual({ ...address, ssl: {}, timezone: 'Z' });
});

test('a knex configuration keeps its functions and its hidden password', () => {
  const afterCreate = () => {};
  const connection = Object.defineProperty({ host: 'a' }, 'password', { value: 'p', enumerable: false });
  const { datasource } = readDescriptor({
    name: 'm',
    datasource: { client: 'postgres', connection, pool: { max: 3, afterCreate }, preparedStatements: false },
  });
  expect(datasource.preparedStatements).toBe(false);
  expect(datasource.knex).toEqual({
    client: 'pg',
    connection: { host: 'a', password: 'p' },
    pool: { max: 3, afterCreate },
  });
});

test('an overridden broker and datasource are not looked at', () => {
  const { model, errors } = read(
    { broker: { url: '${UNSET}', profile: 'rabbitmq' }, datasource: { client: 'mysql' } },
    { broker: { url: 'embedded://127.0.0.1:0' }, datasource: 'sqlite::memory:' },
  );
  expect(errors).toEqual([]);
  expect(model.broker.profile).toBeUndefined();
});

describe('in production', () => {
  const variables = { NODE_ENV: 'production' };
  const defaults = { broker: '${BROKER_URL:-embedded}', datasource: '${DATABASE_URL:-sqlite:a.db}' };

  test('a default that leads to the embedded broker or SQLite is refused', () => {
    expect(read({}, { variables }).errors).toEqual(containing('set broker', 'set datasource'));
    expect(read(defaults, { variables }).errors).toEqual(containing('set BROKER_URL', 'set DATABASE_URL'));
  });

  test('choosing them outright is allowed', () => {
    expect(read({ broker: 'embedded', datasource: 'sqlite:${FILE:-a.db}' }, { variables }).errors).toEqual([]);
    const chosen = { ...variables, BROKER_URL: 'embedded', DATABASE_URL: 'sqlite:b.db' };
    expect(read(defaults, { variables: chosen }).errors).toEqual([]);
  });
});
