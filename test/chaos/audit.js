/** Compares what was sent with the rows of `effects`, in the order written, and with what arrived downstream. */
function audit(messages, effects, arrivals) {
  const group = (items, field) => {
    const groups = new Map();
    for (const item of items) {
      if (!groups.has(item[field])) groups.set(item[field], []);
      groups.get(item[field]).push(item);
    }
    return groups;
  };
  const rows = group(effects, 'number');
  const sends = group(arrivals, 'position');
  const committed = new Set(effects.map(({ position }) => position));
  const lines = [...group(effects, 'key')].filter(([key]) => key !== null);
  return {
    lost: messages.filter(({ number }) => !rows.has(number)).length,
    doubled: effects.length - rows.size,
    'keys out of order': lines.filter(([, line]) => line.some(({ sequence }, index) => sequence !== index + 1)).length,
    'sends missing': effects.filter(({ position }) => !sends.has(position)).length,
    'sends under two ids': [...sends.values()].filter((copies) => copies.some(({ id }) => !id || id !== copies[0].id))
      .length,
    'sends without a commit': [...sends.keys()].filter((position) => !committed.has(position)).length,
  };
}

module.exports = { audit };
