// How fast the workload can go with no container at all: a bare socket, a record of ids like ours, and knex building the insert.
// MODE single: a transaction per message, whose COMMIT shares a write with the next BEGIN and claim. bulk: 100 messages per
// transaction, and an ACK each. cumulative: the same with `ack:client`, and one ACK for each run of finished messages.
const { hash } = require('node:crypto');
const net = require('node:net');
const { crc32 } = require('node:zlib');
const { Client } = require('pg');
const knex = require('knex')({ client: 'pg' });

const mode = process.env.MODE;
const size = mode === 'single' ? 1 : 100;
const prefetch = mode === 'single' ? 64 : 1600;
const keyOf = ({ id }) =>
  hash('sha256', id.slice(0, -3)).slice(0, 6) +
  Buffer.from(id.slice(-3)).toString('hex') +
  hash('sha256', id).slice(12, 32);
const recordOf = (message) => [Buffer.from(keyOf(message), 'hex'), stamp++, crc32(message.body) | 0, message.id];
const columnsOf = (rows) => rows[0].map((_, at) => rows.map((row) => row[at]));
const CLAIM = 'insert into inbox (message_key, source, stamp, digest, message_id)';
const waiting = [],
  unacknowledged = [],
  idle = [];
let socket,
  acks = [],
  timer,
  stamp = Date.now() * 1000;

function subscribe() {
  socket = net.connect({ port: Number(new URL(process.env.BROKER_URL).port), host: '127.0.0.1', noDelay: true });
  socket.write(
    `CONNECT\naccept-version:1.2\nhost:/\n\n\0SUBSCRIBE\nid:1\ndestination:/queue/${process.env.QUEUE}\n` +
      `ack:${mode === 'cumulative' ? 'client' : 'client-individual'}\nactivemq.prefetchSize:${prefetch}\n\n\0`,
  );
  let rest = '';
  socket.setEncoding('utf8').on('data', (text) => {
    const frames = (rest + text).split('\0');
    rest = frames.pop();
    for (const frame of frames.filter((one) => one.includes('\nmessage-id:'))) {
      const message = {
        id: /\nmessage-id:(.*)/.exec(frame)[1],
        ack: /\nack:(.*)/.exec(frame)[1],
        body: frame.slice(frame.indexOf('\n\n', 2) + 2),
      };
      waiting.push(message);
      if (mode === 'cumulative') unacknowledged.push(message);
    }
    while (idle.length > 0 && waiting.length >= size) idle.shift()();
  });
  setInterval(() => waiting.length > 0 && idle.shift()?.(), 10);
}

function flush() {
  clearTimeout(timer);
  socket.write(acks.map(({ ack }) => `ACK\nid:${ack}\n\n\0`).join(''));
  [acks, timer] = [[], undefined];
}

function acknowledge(messages) {
  if (mode === 'cumulative') {
    for (const message of messages) message.done = true;
    while (unacknowledged[0]?.done) acks = [unacknowledged.shift()];
    return flush();
  }
  if (acks.push(...messages) * 4 >= prefetch) flush();
  else timer ??= setTimeout(flush, 10);
}

async function work(client) {
  const query = (name, text, values) => client.query({ name, text, values });
  const inOneWrite = (send) => {
    client.connection.stream.cork();
    const sent = send();
    client.connection.stream.uncork();
    return sent;
  };
  const open = (messages) =>
    Promise.all([
      query('begin', 'begin'),
      size === 1
        ? query('claim', `${CLAIM} values ($1, 1, $2, $3, $4) on conflict do nothing`, recordOf(messages[0]))
        : query(
            'claim',
            `${CLAIM} select k, 1, s, d, i from unnest($1::bytea[], $2::bigint[], $3::int[], $4::text[]) as t (k, s, d, i)
              on conflict do nothing`,
            columnsOf(messages.map(recordOf)),
          ),
    ]).then(() => messages);
  for (let next; ;) {
    while (!next && waiting.length === 0) await new Promise((wake) => idle.push(wake));
    const messages = await (next ?? inOneWrite(() => open(waiting.splice(0, size))));
    const rows = messages
      .map(({ body }) => JSON.parse(body))
      .map(({ id, customer, total }) => ({ id, customer, total }));
    const { sql, bindings } = knex('orders').insert(rows).toSQL().toNative();
    await inOneWrite(() => query(undefined, sql, bindings));
    await inOneWrite(() => {
      const committed = query('commit', 'commit');
      next = size === 1 && waiting.length > 0 ? open(waiting.splice(0, 1)) : undefined;
      return committed;
    });
    acknowledge(messages);
  }
}

(async () => {
  const clients = Array.from(
    { length: 8 },
    () => new Client({ connectionString: process.env.DATABASE_URL, pipeline: true }),
  );
  await Promise.all(clients.map((client) => client.connect()));
  await clients[0].query(`create table inbox (stamp bigint not null, conversation_key bigint, source integer not null,
      digest integer, attempts integer, message_key bytea primary key, message_id text, caused_by text, conversation text);
    create index on inbox (source, stamp);
    create index on inbox (conversation_key) where conversation_key is not null`);
  subscribe();
  await Promise.all(clients.map(work));
})();
