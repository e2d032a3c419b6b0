const { hash } = require('node:crypto');

const BEANS = ['Plain', 'Batched', 'Sequenced', 'SequencedBatches'];
const KEYS_PER_BEAN = 25;
/** How far a message may be from its place, which is enough to overtake several others of its key. */
const DISORDER = 400;

const FAULTS = [
  'kill a container',
  'kill every container',
  'stop a container',
  'kill the broker',
  'kill PostgreSQL',
  'cut broker connections',
  'cut database connections',
  'cut before COMMIT arrives',
  'cut before COMMIT is answered',
];

/** The messages, in the order they are sent, and the faults, each with the share of its slice that precedes it. */
function makePlan(seed, count, rounds) {
  let draws = 0;
  const random = () => hash('sha256', `${seed} ${draws++}`, 'buffer').readUInt32BE() / 2 ** 32;
  const sortedBy = (items, rank) =>
    items
      .map((item, index) => ({ item, rank: rank(index) }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ item }) => item);

  const lengths = new Map();
  const messages = Array.from({ length: count }, (_, number) => {
    const bean = BEANS[number % BEANS.length];
    const key = bean.startsWith('Sequenced') ? `${bean} ${Math.floor(random() * KEYS_PER_BEAN)}` : null;
    const sequence = key && lengths.set(key, (lengths.get(key) ?? 0) + 1).get(key);
    return { number, bean, key, sequence, failsOnce: random() < 0.01 };
  });
  const faults = Array.from({ length: rounds }, () => sortedBy(FAULTS, random)).flat();
  return {
    messages: sortedBy(messages, (index) => index + random() * Math.min(DISORDER, count / faults.length)),
    faults: faults.map((name) => ({ name, victim: random(), after: 0.05 + random() * 0.3 })),
  };
}

module.exports = { BEANS, makePlan };
