import { types } from 'node:util';
import { toMilliseconds, type Duration } from '../../../beans/duration';
import { MdbError } from '../../../beans/errors';
import { OVERRIDE_RULES, type Overrides } from '../../app/blueprint';
import { anyValue, optionCheck, trueOrFalse } from '../../util/options';

/** As for `deploy()`, without `broker`. With no `datasource`, the database is a scratch SQLite file. */
export interface TestOptions extends Omit<Overrides, 'broker'> {
  /** How long, in real time, a bean may show no sign of work before it counts as hung. 1 s by default. */
  patience?: Duration;
  /** How many deliveries in a row may each cause the next before that counts as an endless loop. 300 by default. */
  loopLimit?: number;
  /** Where the kit's clock starts. By default, at the real time. */
  startAt?: Date;
  /** Makes an empty database on the server that `datasource` names, and drops it at `stop()`. */
  scratch?: boolean;
}

export interface LogEntry {
  level: string;
  message: string;
  [field: string]: unknown;
}

const { broker: _, ...sharedRules } = OVERRIDE_RULES;
const checkOptions = optionCheck<TestOptions>({
  ...sharedRules,
  patience: anyValue,
  loopLimit: anyValue,
  startAt: anyValue,
  scratch: trueOrFalse,
});

export function settingsOf(options: TestOptions): { patienceMs: number; startMs: number; loopLimit: number } {
  checkOptions('The test kit', options);
  const { patience = '1s', loopLimit = 300, startAt = new Date() } = options;
  if (!(loopLimit >= 1)) throw new MdbError('MDB_BAD_ARGUMENT', `loopLimit is ${loopLimit}; give a number from 1`);
  const startMs = types.isDate(startAt) ? startAt.getTime() : NaN;
  if (!(startMs >= 0))
    throw new MdbError('MDB_BAD_ARGUMENT', `startAt is ${String(startAt)}; give a Date from 1970 on`);
  return { patienceMs: toMilliseconds(patience), loopLimit, startMs };
}

/** The options that are `deploy()`'s. */
export function overridesOf({ patience, loopLimit, startAt, scratch, ...overrides }: TestOptions): Overrides {
  return overrides;
}
