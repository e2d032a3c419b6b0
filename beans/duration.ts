import { MdbError } from './errors';

/** Milliseconds, or text such as `'250ms'`, `'30s'`, `'5m'`, `'2h'` or `'7d'`. */
export type Duration = number | string;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const MAX_DAYS = 36_500;

/** Whole milliseconds. The result may exceed what one `setTimeout` can wait (24.8 days). */
export function toMilliseconds(duration: Duration): number {
  const milliseconds = typeof duration === 'string' ? parse(duration) : duration;
  if (typeof milliseconds !== 'number' || !(milliseconds >= 0 && milliseconds <= MAX_DAYS * 86_400_000)) {
    const shown = typeof duration === 'string' ? JSON.stringify(duration.slice(0, 40)) : String(duration);
    throw new MdbError(
      'MDB_INVALID_DURATION',
      `${shown} is not a duration from 0 to ${MAX_DAYS}d; write milliseconds, or a number with ms, s, m, h or d, such as 30s`,
    );
  }
  return Math.round(milliseconds);
}

function parse(text: string): number {
  const match = /^(\d+(?:\.\d+)?|\.\d+)\s*(ms|s|m|h|d)?$/.exec(text.trim().toLowerCase());
  return match ? Number(match[1]) * UNIT_MS[match[2] ?? 'ms']! : NaN;
}

/** In the largest unit that fits exactly, as a descriptor would have it. */
export function worded(ms: number): string {
  const [unit, size] = Object.entries(UNIT_MS).findLast(([, size]) => ms > 0 && ms % size === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}
