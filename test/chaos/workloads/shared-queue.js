const { single } = require('../descriptor');

exports.share = 4;

exports.beans = ({ destination, changed }) => {
  const worker = { ...single, destination, concurrency: 2 };
  return { Worker1: worker, Worker2: worker, ...(changed && { Worker3: worker }) };
};

exports.afterChange = ({ mdb, changed }) => changed || mdb('move', 'Worker3', 'Worker2');
