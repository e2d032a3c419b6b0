import { MdbError } from '../../../beans/errors';
import type { Descriptor } from '../../../descriptors';
import type { DeliveryState } from '../../engine/delivery/machine';
import { messageOf } from '../../util/failures';
import { traceOf } from './journal';
import type { TestOptions } from './options';
import { Rig } from './rig';
import { faceOf, type Admission, type TestContainer } from './test-container';

export interface CrashPoint {
  readonly bean: string;
  readonly state: DeliveryState;
  /** Which time the bean entered that state, from 1. */
  readonly occurrence: number;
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
      ? `after a crash as ${crashPoint.bean} entered ${crashPoint.state} (occurrence ${crashPoint.occurrence})`
      : 'with no crash at all';
    super('MDB_CRASH_EXPLORED', `The ${failed} failed ${when}:\n\n${messageOf(cause)}\n\nTrace:\n${trace}`, { cause });
  }
}

/** How many runs may miss a crash point. Beans that race take another way now and then. */
const MAX_MISSES = 10;

type Step = (app: TestContainer) => unknown;

/**
 * Runs `scenario` once to learn which states its deliveries enter, then once for each of those with a crash there.
 * Each run has a new container and database, restarts after its crash, drains, and must pass `check`.
 * `options` may be a function, which is called for each run. Resolves with the crashes that were survived.
 */
export async function exploreCrashes(
  descriptor: string | Descriptor,
  scenario: Step,
  check: Step,
  options: TestOptions | (() => TestOptions | Promise<TestOptions>) = {},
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
    const rig = new Rig({ startAt, ...given });
    const current = new Run(rig, crash);
    // A knex instance that the function has just made is its own to keep empty.
    await rig.open(descriptor, !(typeof options === 'function' && typeof given.datasource === 'function'));
    await current.play(scenario, check).finally(() => rig.stop());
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

function unreached({ bean, state, occurrence }: CrashPoint): MdbError {
  return new MdbError(
    'MDB_CRASH_NOT_REACHED',
    `${bean} entered ${state} (occurrence ${occurrence}) in the first run and in none of ${MAX_MISSES} more, so no ` +
      'crash there was tried; make the scenario repeatable, with fresh resources and variables for each run',
  );
}

class Run {
  readonly passed: CrashPoint[] = [];
  private readonly counts = new Map<string, number>();
  private recovery: Promise<void> | undefined;
  private checking = false;

  constructor(
    private readonly rig: Rig,
    private readonly crash: CrashPoint | undefined,
  ) {
    rig.observers.push({ entered: ({ bean }, state) => this.enter(bean, state) });
  }

  get struck(): boolean {
    return this.recovery !== undefined;
  }

  async play(scenario: Step, check: Step): Promise<void> {
    const { rig } = this;
    const app = faceOf(rig, this.betweenDeliveries);
    try {
      await scenario(app);
      await app.drain();
      await this.recovery;
      // The scenario may have crashes of its own.
      while (app.crashed) await app.restart().then(() => app.drain());
      this.checking = true;
      if ((await check(app)) === false) throw new Error('It returned false');
    } catch (cause) {
      const failed = this.checking ? 'check' : 'scenario';
      throw new CrashError(this.struck ? this.crash : undefined, traceOf(rig.journal.deliveries), failed, cause);
    }
  }

  private enter(bean: string, state: DeliveryState): void {
    const { rig, crash } = this;
    // A delivery of `forEachMessage` would take the scenario's own call down with it.
    if (this.checking || !rig.container.model.beans.some(({ name }) => name === bean)) return;
    const occurrence = (this.counts.get(`${state} ${bean}`) ?? 0) + 1;
    this.counts.set(`${state} ${bean}`, occurrence);
    this.passed.push({ bean, state, occurrence });
    if (crash?.bean !== bean || crash.state !== state || crash.occurrence !== occurrence) return;
    rig.crash();
    // At once, as a supervisor would, so that the scenario goes on as it was written.
    this.recovery = rig.restart();
  }

  /** The scenario stands for another process, so no crash may cut one of its own calls short. */
  private readonly betweenDeliveries: Admission = async (call) => {
    const { gate } = this.rig;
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
