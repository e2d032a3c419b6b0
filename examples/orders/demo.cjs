// `npm start`: sends four orders, and shows what the container did with each.
const { randomBytes } = require('node:crypto');
const { EventEmitter, once } = require('node:events');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { deploy } = require('mdb-container');

const PATIENCE_MS = 30_000;
const GOOD = { item: 'book', quantity: 1, email: 'ada@example.com' };
const ORDERS = {
  'A commit': GOOD,
  'A CMT rollback, and its redelivery': { ...GOOD, item: 'piano' },
  'A dead letter': { ...GOOD, quantity: 0 },
  'A BMT failure, which is acknowledged': { ...GOOD, email: 'nobody' },
};

/** Takes the place of a logger, and prints the trace as one line for each delivery. */
class Narrator extends EventEmitter {
  paths = new Map();

  log({ level, message, bean, messageId, state }) {
    if (!state) return (level === 'warn' || level === 'error') && console.log(` ! ${message}`);
    if (state === 'received') this.paths.set(bean, []);
    const path = this.paths.get(bean);
    path.push(state);
    if (state !== 'done' && state !== 'waiting') return;
    console.log(`   ${bean.padEnd(15)}${path.slice(Math.max(path.indexOf('invoking'), 0)).join(' > ')}`);
    if (state === 'done') this.emit(bean === 'Orders' ? messageId : bean, path);
  }
}

async function show(app, narrator, order) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const [ordered, confirmed] = [order.id, 'Confirmations'].map((event) => once(narrator, event, { signal }));
  confirmed.catch(() => {});
  const [[path]] = await Promise.all([ordered, app.send('/queue/orders', order, { id: order.id })]);
  if (path.includes('committing')) await confirmed;

  const row = await app.db('orders').where({ id: order.id }).first();
  const stored = row ? `${row.quantity} ${row.item}, confirmed to ${row.confirmed_to ?? 'no one'}` : 'no row';
  console.log(`   ${'database'.padEnd(15)}${stored}`);
}

async function main() {
  // A folder and a port of its own, so that it can run beside anything else. The embedded broker's file goes in
  // the folder of the descriptor, which for an object is the working directory.
  const folder = mkdtempSync(join(tmpdir(), 'mdb-demo-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  process.chdir(folder);
  const { BROKER_URL, DATABASE_URL } = process.env;
  const env = {
    BROKER_URL: BROKER_URL || 'embedded://127.0.0.1:0',
    DATABASE_URL: DATABASE_URL || `sqlite:${join(folder, 'orders.db')}`,
  };

  const narrator = new Narrator();
  const app = await deploy({ extends: join(__dirname, 'mdb.yaml') }, { env, logger: narrator, trace: true });
  try {
    const broker = BROKER_URL ? app.health().broker.address : 'the embedded broker';
    console.log(`examples/orders, on ${broker} and ${app.db.client.dialect}`);
    for (const [index, [title, order]] of Object.entries(ORDERS).entries()) {
      console.log(`\n${index + 1}. ${title}: ${order.quantity} ${order.item} for ${order.email}`);
      await show(app, narrator, { id: randomBytes(6).toString('hex'), ...order });
    }
  } finally {
    await app.stop();
    process.chdir(__dirname);
  }
}

main().catch((error) => {
  const stalled = `The order was not finished in ${PATIENCE_MS / 1000} s. Is another consumer on its queues?`;
  console.error(error.name === 'AbortError' ? stalled : error.message);
  process.exitCode = 1;
});
