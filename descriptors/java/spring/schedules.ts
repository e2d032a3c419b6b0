import { worded } from '../../../beans/duration';
import { cronFlaw } from '../../cron';
import { CalendarError, zoneOf } from '../../ejb-jar/calendar';
import { quote } from '../../problems';
import type { Found } from '../annotations';
import type { SpringBean } from './bean';
import { byDefault } from './placeholders';

const UNITS_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const TIME_UNITS: Record<string, string> = {
  Nanoseconds: 'ns',
  Microseconds: 'us',
  Seconds: 's',
  Minutes: 'm',
  Hours: 'h',
  Days: 'd',
};
const PERIODS = ['fixedRate', 'fixedRateString', 'fixedDelay', 'fixedDelayString'];

type Schedule = { cron: string; zone?: string } | { every: string };

/** Reads a method's `@Scheduled` annotations. */
export function readSchedules(bean: SpringBean, method: string, annotations: Found[]): void {
  const keys = ['schedule', method];
  const schedules: Schedule[] = [];
  let isOpen = false;
  for (const found of annotations) {
    const cron = bean.read(found, 'cron');
    if (byDefault(cron) === '-') {
      bean.warn(found, `the schedule of ${method} is switched off`, `write ${keys.join('.')} if it should run`);
      continue;
    }
    const schedule = cron ? byCalendar(bean, keys, found, cron) : byPeriod(bean, keys, found);
    if (typeof schedule !== 'string') {
      schedules.push(schedule);
      continue;
    }
    isOpen = true;
    const remedy = `write ${keys.join('.')} in mdb.yaml, or remove it and use ctx.timers.set with every or after`;
    bean.error(found, `this timer of ${method} cannot be a schedule, since ${schedule}`, remedy, keys);
  }
  // Spring keeps nothing over a restart.
  const entries = schedules.map((schedule) => ({ ...schedule, missed: 'skip' }));
  if (isOpen || entries.length > 0) bean.set(keys, entries.length === 1 ? entries[0] : entries, annotations[0]!);
}

/** The schedule, or why there is none. */
function byCalendar(bean: SpringBean, keys: string[], found: Found, written: string): Schedule | string {
  const zone = bean.read(found, 'zone');
  if (`${written}${zone}`.includes('#{')) return 'a Spring expression is not evaluated';
  const known = byDefault(written);
  const fields = known?.split(/\s+/).map((field) => (field === '?' ? '*' : field)) ?? [];
  if (fields.length === 6) {
    if (fields[5]!.includes('/')) return 'Spring counts the steps of a weekday from another day than cron does';
    // Spring wants both the day of the month and the weekday to fit. Cron wants either, unless told so.
    if (fields[3] !== '*' && fields[5] !== '*') fields[5] = `+${fields[5]}`;
  }
  const cron = fields.join(' ');
  const flaw = known !== undefined && cronFlaw(cron, 'UTC');
  if (flaw) return `${quote(known)} ${flaw.cause}`;
  const schedule = { cron: known === undefined || known === cron ? written : cron };
  if (!byDefault(zone) && !zone?.endsWith('}')) {
    const cause = `the timer of ${keys[1]} runs by UTC, where Java uses the server's time zone`;
    if (!cron.endsWith(' * * * *')) bean.warn(found, cause, `confirm or change its zone in mdb.yaml`, keys);
    return schedule;
  }
  try {
    return { ...schedule, zone: zone!.includes('${') ? zone : zoneOf(zone!) };
  } catch (error) {
    if (error instanceof CalendarError) return error.message;
    throw error;
  }
}

function byPeriod(bean: SpringBean, keys: string[], found: Found): Schedule | string {
  const key = PERIODS.find((name) => found.texts(name).length > 0);
  if (!key) return 'it runs only once';
  const ms = millisecondsOf(byDefault(bean.read(found, key)) ?? '', TIME_UNITS[found.choice('timeUnit') ?? ''] ?? 'ms');
  if (!(ms > 0)) return `the value of ${key} is not known`;
  const every = worded(Math.ceil(ms));
  const since = key.startsWith('fixedDelay') ? "each run's end" : 'its own start';
  bean.remark(keys, `Every ${every} by the clock, where Spring counts from ${since}.`);
  return { every };
}

/** Takes `5000`, `5s` and `PT5S`. NaN for anything else. */
function millisecondsOf(text: string, defaultUnit: string): number {
  const isIso = /^P(\d+D)?(T(\d+H)?(\d+M)?([\d.]+S)?)?$/i.test(text);
  if (!isIso && !/^\d+(ns|us|ms|[smhd])?$/i.test(text)) return NaN;
  const parts = [...text.toLowerCase().matchAll(/([\d.]+)(ns|us|ms|[smhd])?/g)];
  return parts.reduce((sum, [, amount, unit = defaultUnit]) => sum + Number(amount) * UNITS_MS[unit]!, 0);
}
