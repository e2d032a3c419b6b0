import { COUNTED } from './api';

const UNITS: [name: string, ms: number][] = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
];

export function number(value: number): string {
  return value.toLocaleString('en');
}

/** For a count that the server stops at its limit. */
export function upTo(count: number): string {
  return count >= COUNTED ? `${number(count)}+` : number(count);
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function sum<T>(items: readonly T[], valueOf: (item: T) => number | undefined): number {
  return items.reduce((total, item) => total + (valueOf(item) ?? 0), 0);
}

/** In its two largest units, such as `20 h` or `3 min 5 s`. */
export function duration(ms: number): string {
  if (ms < 1000) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(1))} s`;
  const index = UNITS.findIndex(([, size]) => ms >= size);
  const [[large, largeMs], [small, smallMs]] = [UNITS[index]!, UNITS[index + 1]!];
  const rest = Math.floor((ms % largeMs) / smallMs);
  return `${Math.floor(ms / largeMs)} ${large}${rest > 0 ? ` ${rest} ${small}` : ''}`;
}

/** The container's own reasons give milliseconds, and stay so in logs and traces, which programs compare. */
export function readable(reason: string): string {
  return reason.replace(/(?<=^deferred for |^It timed out after )(\d+) ms/, (_, ms: string) => duration(Number(ms)));
}

const TIME = {
  day: 'numeric',
  month: 'short',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  timeZoneName: 'short',
} as const;
const THIS_YEAR = new Intl.DateTimeFormat('en-GB', TIME);
const ANY_YEAR = new Intl.DateTimeFormat('en-GB', { ...TIME, year: 'numeric' });

export function dateTime(at: number): string {
  return (new Date(at).getFullYear() === new Date().getFullYear() ? THIS_YEAR : ANY_YEAR).format(at);
}

export function range({ from, to }: { from: number; to: number }): string {
  return from === to ? `${from}` : `${from}–${to}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function parseHeaders(text: string): Record<string, string> {
  const lines = text.split('\n').filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const [, name, value] = /^([^=:]+)[=:](.*)$/.exec(line) ?? [];
      if (name === undefined) throw new Error(`Write the header "${line}" as NAME=VALUE`);
      return [name.trim(), value!.trim()];
    }),
  );
}
