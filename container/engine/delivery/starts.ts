import type { Starts } from '../../store/records';

const MAX_RECORDS = 100;

/**
 * Keeps the list short by merging the closest two records at the later time. That can delay a start, but never allows
 * an extra one.
 */
export function shortened(starts: Starts): Starts {
  if (starts.length <= MAX_RECORDS) return starts;
  const costs = starts.slice(1).map(([at], index) => (at - starts[index]![0]) * starts[index]![1]);
  const index = costs.indexOf(Math.min(...costs));
  const [[, earlier], [at, later]] = [starts[index]!, starts[index + 1]!];
  return starts.toSpliced(index, 2, [at, earlier + later]);
}
