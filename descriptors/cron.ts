import type { Cron, CronOptions } from 'croner';

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;
const MAX_EXPRESSION_LENGTH = 1000;

/** Each of these stands for several zones, or for half of a zone's year. The few exceptions are zones themselves. */
const ABBREVIATION = /^(?!GMT|UCT|[CEMW]ET)[a-z]{2}T$/i;

const READING: CronOptions = {
  mode: '5-or-6-parts',
  // So that `30 2,14 * * *` too runs once at each of its times on the days when the clocks change.
  fixedTimeRule: 'no-wildcard',
  // `23/6`, as Java and Quartz write it.
  sloppyRanges: true,
};

/** The first time after the given one, in epoch milliseconds; Infinity if there is none. */
export type NextTime = (after: number) => number;

export interface CronFlaw {
  key: 'cron' | 'zone';
  cause: string;
  remedy: string;
}

function parse(expression: string, options: CronOptions): NextTime {
  const cron: Cron = new (require('croner') as typeof import('croner')).Cron(expression, { ...READING, ...options });
  return (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
}

/** Minutes ahead of UTC at a given time. */
function offsetsOf(zone: string): (time: number) => number {
  const format = new Intl.DateTimeFormat('en', { timeZone: zone, timeZoneName: 'longOffset' });
  return (time) => {
    const [, sign = '+', hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(time)) ?? [];
    return Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes));
  };
}

/** The expression and the zone must have passed `cronFlaw`. */
export function cronTimes(expression: string, zone: string): NextTime {
  if (zone === 'UTC') return parse(expression, { utcOffset: 0 });
  const zoned = parse(expression, { timezone: zone });
  const offsetAt = offsetsOf(zone);
  return (after) => {
    const next = zoned(after);
    const utcOffset = offsetAt(after - HOUR_MS);
    if (next === Infinity || offsetAt(next) <= utcOffset) return next;
    // Where the clocks skip a day's last hour, as in Greenland, croner drops that day's run. It is made up after midnight.
    const unshifted = parse(expression, { utcOffset })(after);
    const lost =
      unshifted < next &&
      new Date(unshifted + utcOffset * MINUTE_MS).getUTCHours() === 23 &&
      offsetAt(unshifted - HOUR_MS) < offsetAt(unshifted);
    return lost ? unshifted : next;
  };
}

/** Why these cannot make a schedule, if they cannot. */
export function cronFlaw(expression: string, zone: string): CronFlaw | undefined {
  const flaw = (cause: string): CronFlaw => ({
    key: 'cron',
    cause,
    remedy: "write minute, hour, day, month and weekday, such as '0 2 * * *', or six fields with the second first",
  });
  const remedy = 'write its IANA name, such as Europe/Berlin or UTC';
  if (ABBREVIATION.test(zone)) return { key: 'zone', cause: 'is an abbreviation, which names no one zone', remedy };
  try {
    offsetsOf(zone);
  } catch {
    return { key: 'zone', cause: 'is not a time zone', remedy };
  }
  if (expression.length > MAX_EXPRESSION_LENGTH) return flaw(`is longer than ${MAX_EXPRESSION_LENGTH} characters`);
  // croner would take anything with a colon for a date.
  if (!/^(@\w+|[^\s:]+(\s+[^\s:]+){4,5})$/.test(expression)) return flaw('does not have five or six fields');
  try {
    return cronTimes(expression, zone)(Date.now()) === Infinity ? flaw('never comes round') : undefined;
  } catch (error) {
    return flaw(`is not valid (${(error as Error).message.replace(/^Cron\w+: /, '').replace(/\.$/, '')})`);
  }
}
