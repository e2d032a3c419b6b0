const { writeFileSync } = require('node:fs');
const { join } = require('node:path');

const bean = (name) => ({ module: `${join(__dirname, 'beans.js')}#${name}`, redelivery: { delay: '100ms' } });

exports.single = bean('Single');
exports.batch = bean('Batch');
exports.destinationOf = ({ name }) => `/queue/chaos.${name}`;

/** Writes the module's descriptor, and returns its path. */
exports.writeDescriptor = ({ directory, workloads, retentionMs, changed }) => {
  const beans = workloads.map((each) => each.beans({ destination: exports.destinationOf(each), changed }));
  const descriptor = {
    name: 'chaos',
    broker: '${BROKER_URL}',
    datasource: '${DATABASE_URL}',
    retention: `${retentionMs}ms`,
    beans: Object.assign({}, ...beans),
  };
  const file = join(directory, `mdb${changed ? '-changed' : ''}.json`);
  writeFileSync(file, JSON.stringify(descriptor));
  return file;
};
