// A small shop that meets most outcomes, run by the real `mdb run --admin`: for the console's tests and its screenshot.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { createInterface } = require('node:readline');

const CLI = join(__dirname, '../../dist/container/tools/cli/main.js');

const DESCRIPTOR = `name: shop
broker: embedded://127.0.0.1:\${SHOP_BROKER_PORT:-0}
datasource: sqlite:shop.db
beans:
  Orders:
    module: ./beans.cjs#Orders
    destination: /queue/orders
    redelivery: { maxDeliveries: 3, delay: 20ms }
  Shipping:
    module: ./beans.cjs#Shipping
    destination: /queue/shipping
    transactionType: Bean
  Ledger:
    module: ./beans.cjs#Ledger
    destination: /queue/ledger
    ordering: { key: body.account, sequence: body.number }
  Audit:
    kind: stateless
    module: ./beans.cjs#Audit
    transactionAttribute: RequiresNew
  Payments:
    kind: stateless
    module: ./beans.cjs#Payments
`;

const BEANS = `exports.Orders = class {
  async onMessage(message, ctx) {
    const order = message.json();
    if (order.preorder) ctx.defer('20m');
    if (order.refuse) ctx.deadLetter(order.refuse);
    await ctx.lookup('Audit').record();
    await ctx.lookup('Payments').charge(message.deliveryCount <= order.failures);
    await ctx.send('/queue/shipping', order, { id: message.id });
  }
};
exports.Audit = { record() {} };
exports.Payments = {
  charge(ctx, fails) {
    if (fails) throw new Error('The gateway timed out');
  },
};
exports.Shipping = exports.Ledger = class {
  async onMessage(message) {
    const { takesMs } = message.json();
    if (takesMs) await require('node:timers/promises').setTimeout(takesMs);
  }
};
`;

function writeShop() {
  const directory = mkdtempSync(join(tmpdir(), 'mdb-shop-'));
  writeFileSync(join(directory, 'mdb.yaml'), DESCRIPTOR);
  writeFileSync(join(directory, 'beans.cjs'), BEANS);
  return directory;
}

/** Resolves once the shop is deployed. `stop` resolves with the exit code. */
async function runShop({ args = ['--admin', '0'], env = {}, directory = writeShop() } = {}) {
  const child = spawn(process.execPath, [CLI, 'run', ...args], {
    cwd: directory,
    env: { ...process.env, MDB_ADMIN_TOKEN: '', LOG_LEVEL: 'info', ...env },
  });
  const closed = once(child, 'close');
  const lines = [];
  const stop = async () => {
    child.kill();
    const [code] = await closed;
    rmSync(directory, { recursive: true, force: true });
    return code;
  };
  const deployed = new Promise((resolve) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => lines.push(line) && line.includes('Deployed') && resolve(true));
    }
  });
  if (!(await Promise.race([deployed, closed.then(() => false)]))) {
    throw new Error(`mdb run exited with ${await stop()}: ${lines.join('\n')}`);
  }
  const url = /The console is at ([^"\s]+)/.exec(lines.join('\n'))?.[1];
  const send = async (destination, body, id) => {
    const response = await fetch(`${url}api/send`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ module: 'shop', destination, body: JSON.stringify(body), id }),
    });
    if (!response.ok) throw new Error(await response.text());
  };
  return { url, child, directory, lines, send, stop };
}

module.exports = { CLI, runShop, writeShop };
