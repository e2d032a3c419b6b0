import type { Duration, Message } from '../../../beans';
import type { Lookup } from '../../../beans/context';
import { toMilliseconds } from '../../../beans/duration';
import type { Descriptor } from '../../../descriptors';
import { beanProxy } from '../../components/context';
import type { DeliveryState } from '../../engine/delivery/machine';
import type { Application } from '../../app/application';
import { withPool } from '../../transactions/data-layers/pools';
import { runningTransactionOf } from '../../transactions/data-layers/running-transaction';
import { applicationOf } from '../../app/facade';
import { ID_HEADER } from '../../transport/headers';
import { optionCheck, trueOrFalse } from '../../util/options';
import { traceOf, type DeliveryRecord, type TraceOptions } from './journal';
import type { LogEntry, TestOptions } from './options';
import type { Rig } from './rig';
import { openAll, rigsFor, type Descriptors } from './rigs';

/** The real container, on a broker, a database and a clock of its own. */
export interface TestContainer extends Application {
  /** Resolves when nothing more can happen unless the clock moves. */
  settle(): Promise<void>;
  /** Moves the clock, letting each thing that comes due on the way run to its end. */
  advance(duration: Duration): Promise<void>;
  /** Skips every delay until none is left. Rejects with `MDB_ENDLESS_LOOP` if that would never be. */
  drain(): Promise<void>;
  /** The kit's time, in epoch milliseconds. */
  now(): number;
  /** The messages whose send has committed, the test's own included, oldest first. */
  sent(destination?: string): Message[];
  /** One record for each attempt at each message, in the order that they ended. */
  deliveries(bean?: string): DeliveryRecord[];
  /** The deliveries as text. With `calls`, also a line for each bean call and what it did to which transaction. */
  trace(bean?: string, options?: TraceOptions): string;
  readonly logs: LogEntry[];
  /** Has the database refuse the bean's next commit, or the connection fail on its next acknowledgement. */
  failNext(bean: string, step: 'commit' | 'ack'): void;
  /** Kills the container as one of the bean's deliveries enters the state, before that state does its work. */
  crashAt(bean: string, state: DeliveryState, occurrence?: number): void;
  /** From a crash until `restart()`. */
  readonly crashed: boolean;
  /** Stops the container, unless it has crashed, and starts another on the same broker and database. */
  restart(): Promise<void>;
}

const checkTraceOptions = optionCheck<TraceOptions>({ calls: trueOrFalse });

/** Runs one of the test's own calls. */
export type Admission = <T>(call: () => Promise<T>) => Promise<T>;

/** Deploys a module for a test. It never looks at the descriptor's broker or datasource. */
export async function testContainer(
  descriptor: string | Descriptor,
  options: TestOptions = {},
): Promise<TestContainer> {
  const [app] = await testContainers([descriptor], options);
  return app;
}

/** A test container for each descriptor of a list. */
export type TestContainers<List extends Descriptors> = { -readonly [Index in keyof List]: TestContainer };

/** Deploys modules, in this order, on one broker and one clock. `settle`, `advance` and `drain` on any cover all. */
export async function testContainers<const List extends Descriptors>(
  descriptors: List,
  options: TestOptions = {},
): Promise<TestContainers<List>> {
  const rigs = rigsFor(descriptors, options, false);
  await openAll(rigs);
  return rigs.map((rig) => faceOf(rig, (call) => call())) as TestContainers<List>;
}

export function faceOf(rig: Rig, admit: Admission): TestContainer {
  const app = applicationOf(() => rig.container);
  const { journal, faults } = rig;
  const { pace, clock } = rig.environment;
  const inside = (): boolean => rig.container.services.calls.enclosing() !== undefined;
  const running =
    <Args extends unknown[], T>(method: (...args: Args) => Promise<T>, via: Admission = admit) =>
    async (...args: Args): Promise<T> => {
      if (inside()) return method(...args);
      return via(async () => {
        rig.assertRunning();
        return method(...args);
      });
    };
  // These wait for deliveries, so they cannot keep deliveries out.
  const alongside: Admission = (call) => rig.whenRestarted(call);
  const paced =
    <Args extends unknown[]>(wait: (...args: Args) => Promise<void>) =>
    async (...args: Args): Promise<void> => {
      rig.assertOpen();
      await wait(...args);
    };
  const deliveries = (bean?: string): DeliveryRecord[] => {
    const found = journal.deliveries.filter((record) => bean === undefined || record.bean === bean);
    // A misspelt name must not pass for a bean that got nothing.
    if (bean !== undefined && found.length === 0) rig.container.operations.bean(bean);
    return found;
  };
  const { list, count, groups, show, replay, purge } = app.deadLetters;

  const face: Omit<TestContainer, 'pool'> = {
    ...app,
    adminUrl: rig.monitoring?.adminUrl,
    db: rig.db,
    logs: rig.logs,
    async send(destination, body, options) {
      if (inside()) return app.send(destination, body, options);
      if (options?.transaction ?? runningTransactionOf(rig.container.runtime.datasource.database.knex)) {
        const id = await app.send(destination, body, options);
        rig.unconfirmed.add(id);
        return id;
      }
      const message = rig.container.runtime.composer.compose(destination, body, options);
      await rig.publish(message);
      return message.headers[ID_HEADER]!;
    },
    request: running(app.request, alongside),
    forEachMessage: running(app.forEachMessage, alongside),
    transaction: running(app.transaction) as Application['transaction'],
    lookup: ((name: string) => {
      const bean = app.lookup(name);
      return beanProxy((method, args) => running(bean[method]!)(...args));
    }) as Lookup,
    deadLetters: Object.assign(running(list), {
      list: running(list),
      count: running(count),
      groups: running(groups),
      show: running(show),
      replay: running(replay),
      purge: running(purge),
    }),
    gaps: running(app.gaps),
    skipGap: running(app.skipGap),
    state: running(app.state) as Application['state'],
    lastProcessed: running(app.lastProcessed),
    pause: running(app.pause),
    resume: running(app.resume),
    start: (options) => rig.whenRestarted(() => rig.start(options)),
    stop: () => rig.stop(),

    settle: paced(() => pace.settle()),
    advance: paced((duration: Duration) => pace.advance(toMilliseconds(duration))),
    drain: paced(() => pace.drain()),
    now: () => clock.now(),
    sent(destination) {
      const wanted = destination === undefined ? undefined : rig.container.runtime.composer.resolve(destination);
      return journal.messages.filter((message) => wanted === undefined || message.destination === wanted);
    },
    deliveries,
    trace: (bean, options) => {
      checkTraceOptions('trace', options);
      return traceOf(deliveries(bean), options);
    },
    failNext: (bean, step) => faults.failNext(rig.container.operations.bean(bean), step),
    crashAt: (bean, state, occurrence = 1) => faults.crashAt(rig.container.operations.bean(bean), state, occurrence),
    get crashed() {
      return rig.crashed;
    },
    restart: paced(async () => {
      // A message that is on its way to a crash gets there first.
      if (faults.crashAhead) await pace.settle();
      await rig.restart();
    }),
  };
  return withPool(face, () => app.pool);
}
