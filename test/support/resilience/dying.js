// Runs ./mdb.yaml, and dies by SIGKILL when a delivery enters the named state, or at the named step of the relay.
const { prepare } = require('../../../dist/container/app/blueprint');
const { Container } = require('../../../dist/container/app/container');
const { applicationOf } = require('../../../dist/container/app/facade');
const { OutboxTable } = require('../../../dist/container/store/tables/outbox');

const [moment, polledQueue] = process.argv.slice(2);
const die = () => process.kill(process.pid, 'SIGKILL');

async function main() {
  if (moment === 'sent') OutboxTable.prototype.remove = die;
  const observers = [{ entered: (_, state) => state === moment && die() }];
  const container = await Container.start(await prepare('mdb.yaml', {}), { observers, listeners: !polledQueue });
  if (polledQueue) await applicationOf(() => container).forEachMessage(polledQueue, () => false, { idle: '1m' });
}

main();
