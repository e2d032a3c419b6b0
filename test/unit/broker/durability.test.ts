import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sqlite3 from 'sqlite3';
import { BrokerFile } from '../../../container/transport/embedded/file';
import { bodies, broker, Client, scratchFolder, subscriber } from './client';

const Q = '/queue/q';
const durable = { 'subscription-name': 'n', durable: 'true', selector: 'a = 1' };
let file;

beforeEach(() => void (file = join(scratchFolder(), 'nested', 'broker.db')));
afterEach(() => jest.restoreAllMocks());

function execute(path, sql) {
  const database = new sqlite3.Database(path);
  return new Promise((resolve, reject) =>
    database.exec(sql, (error) => database.close(() => (error ? reject(error) : resolve()))),
  );
}

test('a restart keeps unacknowledged persistent messages, with their ids, and flags only those delivered', async () => {
  const first = await broker({ file });
  const producer = await Client.connect(first);
  await producer.sendAll(Q, 'abcd');
  await producer.send(Q, 'fleeting', { persistent: 'false' });
  const consumer = await subscriber(first, Q, { 'prefetch-count': '1' });
  await consumer.ack((await consumer.messages(1))[0]);
  const before = await consumer.messages(2);
  await first.close();
  await (await broker({ file })).close();

  const third = await broker({ file });
  await (await Client.connect(third)).send(Q, 'e');
  const after = await (await subscriber(third, Q)).messages(4);
  expect(after.map(({ text, headers }) => text + (headers.redelivered ? '!' : ''))).toEqual(['b!', 'c', 'd', 'e']);
  expect(after[0].headers['message-id']).toBe(before[1].headers['message-id']);
  expect(new Set([...before, ...after].map(({ headers }) => headers['message-id'])).size).toBe(5);
});

test('M10: a durable subscription keeps its backlog and its selector through a restart', async () => {
  const first = await broker({ file });
  await (await subscriber(first, '/topic/t', durable)).request('DISCONNECT');
  await (await Client.connect(first)).send('/topic/t', 'before', { a: '1' });
  await first.close();

  const second = await broker({ file });
  const producer = await Client.connect(second);
  await producer.send('/topic/t', 'unwanted', { a: '2' });
  await producer.send('/topic/t', 'after', { a: '1' });
  const consumer = await subscriber(second, '/topic/t', durable);
  expect(bodies(await consumer.messages(2))).toEqual(['before', 'after']);
  await consumer.request('UNSUBSCRIBE', { id: 's', ...durable });
  await second.close();
  expect((await broker({ file })).stats().queues).toEqual({});
});

test('receipts keep the order of their frames, and many sends share one commit', async () => {
  const client = await Client.connect(await broker({ file }));
  const write = jest.spyOn(BrokerFile.prototype, 'write');
  const indexes = [...Array(2000).keys()];
  await Promise.all(indexes.map((index) => client.send(Q, 'x', { persistent: String(index % 2 === 0) })));
  expect(client.all('RECEIPT').map(({ headers }) => headers['receipt-id'] - 1)).toEqual(indexes);
  expect(write.mock.calls.length).toBeLessThan(100);
});

test('a send that cannot be written gets an ERROR and no receipt, and earlier messages survive', async () => {
  const first = await broker({ file });
  const producer = await Client.connect(first);
  await producer.send(Q, 'kept');
  const { write } = BrokerFile.prototype;
  jest.spyOn(BrokerFile.prototype, 'write').mockImplementationOnce(async function (statements) {
    await this.query('PRAGMA max_page_count = 1');
    return write.call(this, statements);
  });
  await expect(producer.send(Q, 'x'.repeat(100_000))).rejects.toThrow('disk is full');
  expect(await first.stopped).toMatchObject({ code: 'MDB_BROKER_FILE' });
  expect((await broker({ file })).stats().queues[Q].ready).toBe(1);
});

test('a file serves one broker at a time', async () => {
  const first = await broker({ file });
  await expect(broker({ file })).rejects.toMatchObject({ code: 'MDB_BROKER_FILE_IN_USE' });
  await (await Client.connect(first)).send(Q, 'still works');
});

test('a file in format 1 opens', async () => {
  const path = join(scratchFolder(), 'old.db');
  await execute(path, readFileSync(join(__dirname, 'format-1.sql'), 'utf8'));
  const opened = await broker({ file: path });
  const [queued] = await (await subscriber(opened, Q)).messages(1);
  expect(queued).toMatchObject({ text: 'one', headers: { 'message-id': 'ID:old-1', redelivered: 'true' } });
  expect(bodies(await (await subscriber(opened, '/topic/t', durable)).messages(1))).toEqual(['two']);
});

test.each([
  [
    'a later format',
    (path) => execute(path, 'PRAGMA application_id = 1296319042; PRAGMA user_version = 2; CREATE TABLE t (a)'),
    'Upgrade',
  ],
  ["another program's database", (path) => execute(path, 'CREATE TABLE orders (id)'), 'a file of its own'],
  ['no database', (path) => writeFileSync(path, 'notes\n'.repeat(100)), 'not a database'],
])('a file with %s is refused and left as it was', async (_, create, reason) => {
  const path = join(scratchFolder(), 'other.db');
  await create(path);
  const before = readFileSync(path);
  await expect(broker({ file: path })).rejects.toMatchObject({
    code: 'MDB_BROKER_FILE',
    message: expect.stringContaining(reason),
  });
  expect(readFileSync(path).equals(before)).toBe(true);
});
