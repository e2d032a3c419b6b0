const { hash } = require('node:crypto');

function randomFrom(seed) {
  let draws = 0;
  return () => hash('sha256', `${seed} ${draws++}`, 'buffer').readUInt32BE() / 2 ** 32;
}

function shuffle(items, random) {
  return items
    .map((item) => ({ item, rank: random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}

/** Returns a function that makes the next messages, by workload. Those of a shuffled workload overtake each other. */
function planMessages(seed, workloads) {
  const random = randomFrom(`${seed} messages`);
  const lots = workloads.flatMap((workload) => Array(workload.share ?? 0).fill(workload));
  const lengths = new Map();
  let number = 0;
  return (size) => {
    const slice = new Map(lots.map((workload) => [workload, []]));
    for (const end = number + size; number < end && lots.length > 0; number++) {
      const workload = lots[Math.floor(random() * lots.length)];
      const { name, keys, failOneIn = 100 } = workload;
      const line = keys ? `${name} ${Math.floor(random() * keys)}` : null;
      const step = line && lengths.set(line, (lengths.get(line) ?? 0) + 1).get(line);
      slice.get(workload).push({ number, workload: name, line, step, failsOnce: random() < 1 / failOneIn });
    }
    return [...slice].map(([workload, messages]) => [
      workload,
      workload.shuffled ? shuffle(messages, random) : messages,
    ]);
  };
}

/**
 * The faults in order: each kind once, and the rest by weight. Those that end every container fall in the first half,
 * so that one process lives through the second, and its memory can be watched.
 */
function planFaults(seed, kinds, count) {
  const random = randomFrom(`${seed} faults`);
  const lots = shuffle(
    kinds.flatMap((kind) => Array(kind.weight).fill(kind)),
    random,
  );
  const more = Array.from({ length: Math.max(count - kinds.length, 0) }, (_, index) => lots[index % lots.length]);
  const all = [...kinds, ...more];
  const ending = all.filter(({ ends }) => ends === 'all');
  const others = shuffle(
    all.filter(({ ends }) => ends !== 'all'),
    random,
  );
  const early = shuffle([...ending, ...others.splice(0, Math.floor(all.length / 2) - ending.length)], random);
  return [...early, ...others].map((fault, index) => ({ ...fault, victim: random(), late: index >= early.length }));
}

module.exports = { planFaults, planMessages };
