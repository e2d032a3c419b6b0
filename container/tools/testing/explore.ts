import { MdbError } from '../../../beans/errors';
import type { Descriptor } from '../../../descriptors';
import type { DeliveryState } from '../../engine/delivery/machine';
import { messageOf } from '../../util/failures';
import { traceOf } from './journal';
import type { TestOptions } from './options';
import type { Rig } from './rig';
import { openAll, rigsFor, stopAll, type Descriptors } from './rigs';
import { faceOf, type Admission, type TestContainer, type TestContainers } from './test-container';

export interface CrashPoint {
  /** The bean's module, if a list of descriptors was given. */
  readonly module?: string;
  readonly bean: string;
  readonly state: DeliveryState;
  /** Which time the bean entered that state, from 1. */
  readonly occurrence: number;
}

function nameOf({ module, bean }: Pick<CrashPoint, 'module' | 'bean'>): string {
  return module ? `${module}/${bean}` : bean;
}

/** The scenario or its check failed. `cause` is what it threw. */
export class CrashError extends MdbError {
  constructor(
    /** Undefined if it failed with no crash at all. */
    readonly crashPoint: CrashPoint | undefined,
    readonly trace: string,
    failed: string,
    cause: unknown,
  ) {
    const when = crashPoint
      ? `after a crash as ${nameOf(crashPoint)} entered ${crashPoint.state} (occurrence ${crashPoint.occurrence})`
      : 'with no crash at all';
    super('MDB_CRASH_EXPLORED', `The ${failed} failed ${when}:\n\n${messageOf(cause)}\n\nTrace:\n${trace}`, { cause });
  }
}

/** How many runs may miss a crash point. Beans that race take another way now and then. */
const MAX_MISSES = 10;

type Step<Apps> = (apps: Apps) => unknown;
type Options = TestOptions | (() => TestOptions | Promise<TestOptions>);

/**
 * Runs `scenario` once to learn which states its deliveries enter, then once for each of those with a crash there.
 * Each run has a new container and database, restarts after its crash, drains, and must pass `check`.
 * `options` may be a function, which is called for each run. Resolves with the crashes that were survived.
 */
export function exploreCrashes(
  descriptor: string | Descriptor,
  scenario: Step<TestContainer>,
  check: Step<TestContainer>,
  options?: Options,
): Promise<CrashPoint[]>;
/** With a list, both functions get a test container for each descriptor, and a crash takes only the one that it is in. */
export function exploreCrashes<const List extends Descriptors>(
  descriptors: List,
  scenario: Step<TestContainers<List>>,
  check: Step<TestContainers<List>>,
  options?: Options,
): Promise<CrashPoint[]>;
export async function exploreCrashes(
  subject: string | Descriptor | Descriptors,
  scenario: Step<never>,
  check: Step<never>,
  options: Options = {},
): Promise<CrashPoint[]> {
  if (typeof scenario !== 'function' || typeof check !== 'function')
    throw new MdbError(
      'MDB_BAD_ARGUMENT',
      'exploreCrashes takes a descriptor, a scenario function and a check function',
    );
  // The same in every run, so that a schedule comes due in all of them or in none.
  const startAt = new Date();
  const run = async (crash?: CrashPoint): Promise<Run> => {
    const given = typeof options === 'function' ? await options() : options;
    // A knex instance that the function has just made is its own to keep empty.
    const empty = !(typeof options === 'function' && typeof given.datasource === 'function');
    const rigs = rigsFor([subject].flat(), { startAt, ...given }, empty);
    const current = new Run(rigs, Array.isArray(subject), crash);
    await openAll(rigs);
    await current.play(scenario, check).finally(() => stopAll(rigs));
    return current;
  };

  const { passed } = await run();
  if (passed.length === 0)
    throw new MdbError(
      'MDB_BAD_ARGUMENT',
      'The scenario led to no delivery, so there is nowhere to crash; send a message or advance the clock in it',
    );
  for (const point of passed) {
    for (let misses = 1; !(await run(point)).struck; misses++) if (misses === MAX_MISSES) throw unreached(point);
  }
  return passed;
}

function unreached(point: CrashPoint): MdbError {
  return new MdbError(
    'MDB_CRASH_NOT_REACHED',
    `${nameOf(point)} entered ${point.state} (occurrence ${point.occurrence}) in the first run and in none of ` +
      `${MAX_MISSES} more, so no crash there was tried; make the scenario repeatable, with fresh resources and ` +
      'variables for each run',
  );
}

class Run {
  readonly passed: CrashPoint[] = [];
  private readonly counts = new Map<string, number>();
  private recovery: Promise<void> | undefined;
  private checking = false;

  constructor(
    private readonly rigs: Rig[],
    private readonly listed: boolean,
    private readonly crash: CrashPoint | undefined,
  ) {
    for (const rig of rigs) rig.observers.push({ entered: ({ bean }, state) => this.enter(rig, bean, state) });
  }

  get struck(): boolean {
    return this.recovery !== undefined;
  }

  async play(scenario: Step<never>, check: Step<never>): Promise<void> {
    const apps = this.rigs.map((rig) => faceOf(rig, this.betweenDeliveriesOf(rig)));
    const given = (this.listed ? apps : apps[0]) as never;
    const { pace } = this.rigs[0]!.environment;
    try {
      await scenario(given);
      await pace.drain();
      await this.recovery;
      // The scenario may have crashes of its own.
      for (let app; (app = apps.find(({ crashed }) => crashed));) await app.restart().then(() => pace.drain());
      this.checking = true;
      if ((await check(given)) === false) throw new Error('It returned false');
    } catch (cause) {
      const failed = this.checking ? 'check' : 'scenario';
      throw new CrashError(this.struck ? this.crash : undefined, this.trace(), failed, cause);
    }
  }

  private trace(): string {
    const heading = ({ container }: Rig): string => (this.listed ? `${container.model.name}:\n` : '');
    return this.rigs.map((rig) => heading(rig) + traceOf(rig.journal.deliveries)).join('\n');
  }

  private enter(rig: Rig, bean: string, state: DeliveryState): void {
    const { crash } = this;
    const { model } = rig.container;
    // A delivery of `forEachMessage` would take the scenario's own call down with it.
    if (this.checking || !model.beans.some(({ name }) => name === bean)) return;
    const place = { ...(this.listed && { module: model.name }), bean };
    const counted = `${state} ${nameOf(place)}`;
    const occurrence = (this.counts.get(counted) ?? 0) + 1;
    this.counts.set(counted, occurrence);
    this.passed.push({ ...place, state, occurrence });
    if (!crash || nameOf(crash) !== nameOf(place) || crash.state !== state || crash.occurrence !== occurrence) return;
    rig.crash();
    // At once, as a supervisor would, so that the scenario goes on as it was written.
    this.recovery = rig.restart();
  }

  /** The scenario stands for another process, so no crash may cut one of its own calls short. */
  private betweenDeliveriesOf({ gate }: Rig): Admission {
    return async (call) => {
      for (;;) {
        const { recovery } = this;
        await recovery;
        await gate.enter(true);
        try {
          if (this.recovery === recovery) return await call();
        } finally {
          gate.leave();
        }
      }
    };
  }
}
