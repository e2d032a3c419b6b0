const { once, EventEmitter } = require('node:events');
const { setTimeout: pause } = require('node:timers/promises');
const { Client } = require('pg');
const { startConsumer } = require('./consumers.cjs');
const { connectDatabase, resetTables } = require('./database.cjs');
const { connectBroker, orderBody } = require('./drain.cjs');

const WARM_UP = 300;
const IDLE_MS = 10;

/** Sends one order at a time to an idle consumer. PostgreSQL delivers a NOTIFY at the commit, which dates it. */
async function latency(name, count, { BROKER_URL, DATABASE_URL }) {
  const QUEUE = `bench.${Date.now()}`;
  const db = connectDatabase(DATABASE_URL);
  await resetTables(db);
  await db.raw('create rule announce as on insert to orders do also notify committed');
  await db.destroy();

  const listener = new Client(DATABASE_URL);
  await listener.connect();
  await listener.query('listen committed');
  const broker = await connectBroker(BROKER_URL);
  const sends = new EventEmitter();
  broker.subscribe({ destination: `/queue/${QUEUE}.out` }, (_, frame) =>
    frame.readString('utf8', () => sends.emit('arrival')),
  );
  const consumer = startConsumer(name, { BROKER_URL, DATABASE_URL, QUEUE });

  const samples = [];
  try {
    for (let id = 0; id < WARM_UP + count; id++) {
      const signal = AbortSignal.timeout(30_000);
      const sentAt = performance.now();
      const elapsed = (emitter, event) => once(emitter, event, { signal }).then(() => performance.now() - sentAt);
      broker.send({ destination: `/queue/${QUEUE}`, persistent: 'true' }).end(orderBody(id));
      const [commit, relayed] = await Promise.all([elapsed(listener, 'notification'), elapsed(sends, 'arrival')]);
      if (id >= WARM_UP) samples.push({ commit, relayed });
      await pause(IDLE_MS);
    }
  } finally {
    await consumer.stop();
    await listener.end();
    broker.disconnect();
  }
  return samples;
}

module.exports = { latency };
