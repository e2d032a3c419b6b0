import { setTimeout as pause } from 'node:timers/promises';
import type { Knex } from 'knex';
import { MdbError } from '../../../beans/errors';
import type { Descriptor } from '../../../descriptors';
import { isSettings } from '../../../descriptors/layer';
import { startBroker, type EmbeddedBroker } from '../../transport/embedded';
import { APPLICATION } from '../../components/calls';
import { stoppedError, write } from '../../store/database';
import { Gate } from '../../engine/consumer/gate';
import type { Observer } from '../../engine/delivery/observer';
import { prepare } from '../../app/blueprint';
import { Container, type ContainerOptions } from '../../app/container';
import { startMonitoring, type Monitoring } from '../../monitoring';
import { adaptLogger } from '../../util/log-adapter';
import { ScopedLog, type Logger } from '../../util/logging';
import { connectTransport } from '../../transport/stomp';
import { ID_HEADER } from '../../transport/headers';
import type { Envelope, Transport } from '../../transport/contract';
import type { Outgoing } from '../../store/records';
import { Scope } from '../../transactions/scope';
import { ScopedKnex } from '../../transactions/data-layers/scoped-knex';
import { Activity } from './activity';
import { TestClock } from './clock';
import { Faults, type FaultTarget } from './faults';
import { Journal } from './journal';
import { Loops } from './loops';
import { overridesOf, settingsOf, type LogEntry, type TestOptions } from './options';
import { Pace, type Paced } from './pace';
import { openTestDatabase, type TestDatabase } from './test-database';
import { Wiretap } from './wiretap';

const OUTBOX_WAIT_MS = 100;

/** A module that is written out in a test has no stored work to find again, so it needs no name of its own. */
function withName(descriptor: string | Descriptor): string | Descriptor {
  return isSettings(descriptor) && !descriptor.extends ? { name: 'test', ...descriptor } : descriptor;
}

/** A broker, a database and a clock, and the containers that come and go on them. */
export class Rig implements Paced, FaultTarget {
  readonly logs: LogEntry[] = [];
  readonly activity = new Activity();
  readonly faults = new Faults(this);
  readonly gate = new Gate();
  readonly clock: TestClock;
  readonly journal: Journal;
  readonly loops: Loops;
  readonly pace: Pace;
  readonly log: ScopedLog;
  /** Hears of each delivery's states, as long as its container lives. */
  readonly observers: Observer[];
  /** The ids of sends in transactions of the test's own, whose commit shows only when they reach the broker. */
  readonly unconfirmed = new Set<string>();
  container!: Container;
  wiretap!: Wiretap;
  db!: Knex;
  monitoring: Monitoring | undefined;
  private readonly logger: Logger;
  private broker: EmbeddedBroker | undefined;
  private store: TestDatabase | undefined;
  private producer: Promise<Transport> | undefined;
  /** The kit's own work that is under way, with what to call it. */
  private readonly pending = new Map<Promise<unknown>, string>();
  private crashing: Promise<void> | undefined;
  private restarting: Promise<void> | undefined;
  private stopping: Promise<void> | undefined;

  constructor(private readonly options: TestOptions) {
    const { patienceMs, loopLimit, startMs } = settingsOf(options);
    const own = options.logger === undefined ? undefined : adaptLogger(options.logger);
    this.logger = {
      log: (entry) => {
        this.logs.push(entry);
        own?.log({ ...entry });
      },
    };
    this.log = new ScopedLog(this.logger);
    this.clock = new TestClock(2 * patienceMs, startMs);
    this.journal = new Journal(this.clock);
    this.loops = new Loops(loopLimit);
    this.pace = new Pace(this, patienceMs);
    this.observers = [this.faults];
  }

  get crashed(): boolean {
    return this.crashing !== undefined;
  }

  /** With `empty`, even a datasource that the options name starts with nothing in it. On failure nothing is left open. */
  async open(descriptor: string | Descriptor, empty: boolean): Promise<void> {
    const { datasource = 'sqlite::memory:' } = this.options;
    const overrides = overridesOf(this.options);
    try {
      this.broker = await startBroker({ port: 0, now: () => this.clock.now(), log: this.log });
      // No heartbeats, so that a stop at a breakpoint costs no connection.
      const broker = { url: `stomp://127.0.0.1:${this.broker.port}`, heartbeat: 0 };
      const blueprint = await prepare(withName(descriptor), { ...overrides, broker, datasource });
      const current = (): Container[] => (this.container ? [this.container] : []);
      this.monitoring = await startMonitoring(overrides, blueprint.model.name, current, this.log);
      this.store = await openTestDatabase(blueprint, empty, this.log, this.options.scratch);
      await this.deploy();
    } catch (error) {
      await this.stop();
      throw error;
    }
    const { database } = this.store;
    const detached = (): Scope => {
      const { call } = this.container.services.calls.detached('db');
      return new Scope({ database, outbox: this.container.relay }, call, APPLICATION);
    };
    this.db = new ScopedKnex(database).for(() => this.container.services.calls.enclosing() ?? detached());
  }

  busyWith(): string | undefined {
    const [own] = this.pending.values();
    if (own) return own;
    const { consumers, relay, services, scheduler, stopped } = this.container;
    if (!stopped) {
      for (const { intake } of consumers) void intake.flush();
      if (!services.availability.up) return `the database is unavailable (${services.availability.error})`;
      const working = [...consumers].find(({ idle }) => !idle);
      if (working) return `${working.bean.name} is still at work`;
      if (!services.calls.idle) return 'a transaction or a call is still running';
      if (scheduler?.idle === false) return 'timers are being fired';
      if (!relay.idle) return 'the outbox is still being sent';
      if (!this.wiretap.agreesWith(this.broker!.stats())) return 'messages are on their way';
    }
    return this.clock.shortestLimitMs === undefined ? undefined : 'a request awaits its reply';
  }

  catchUp(): void {
    const { stopped, upkeep } = this.container;
    if (!stopped) void this.track('the upkeep is still running', upkeep.runNow());
  }

  /** Sends as a producer in another process would, whom neither a crash nor a bean's lock can hold up. */
  publish(message: Outgoing): Promise<void> {
    this.assertOpen();
    const sent = this.whenRestarted(() => (message.dueAt > 0 ? this.sendLater(message) : this.sendNow(message)));
    return this.track('a send is on its way', sent);
  }

  crash(): void {
    if (this.container.stopped) return;
    const crashed = this.container.crash().then(() => this.journal.crashed());
    this.crashing = this.track('the container is going down', crashed);
  }

  reconnect(bean: string): void {
    const { container } = this;
    const { intake } = [...container.consumers].find((consumer) => consumer.bean.name === bean)!;
    const reconnected = intake.close().then(() => (intake.isOpen || container.stopped ? undefined : intake.open()));
    void this.track(`${bean} is reconnecting`, reconnected);
  }

  restart(): Promise<void> {
    this.assertOpen();
    return (this.restarting ??= this.track(
      'the container is restarting',
      this.undeploy()
        .then(() => this.deploy())
        .finally(() => (this.restarting = undefined)),
    ));
  }

  /** Runs `work` at once, unless a restart is under way. */
  async whenRestarted<T>(work: () => Promise<T>): Promise<T> {
    while (this.restarting) await this.restarting;
    return work();
  }

  assertOpen(): void {
    if (this.stopping) throw stoppedError();
  }

  assertRunning(): void {
    this.assertOpen();
    if (this.crashed) throw new MdbError('MDB_STOPPED', 'The container has crashed; call restart() first');
  }

  stop(): Promise<void> {
    return (this.stopping ??= this.close());
  }

  private async deploy(): Promise<void> {
    const { clock, gate, logger, activity, journal, loops } = this;
    const { resources, trace, listeners } = this.options;
    const entered: Observer['entered'] = (delivery, state) => {
      activity.progress();
      for (const observer of this.observers) if (!this.container.stopped) observer.entered?.(delivery, state);
    };
    const sent: Observer['sent'] = (messages) => messages.forEach((message) => this.confirm(message));
    const observers = [journal, loops, { entered, sent }, ...this.monitoring!.observers];
    const settings = { clock, gate, logger, resources, trace, listeners, observers };
    const opening: ContainerOptions['opening'] = async (container, open) => {
      // Holds deliveries back, so that a pending crash happens only once the container has fully started.
      await gate.enter(true);
      try {
        this.tap(container);
        await open();
      } finally {
        gate.leave();
      }
    };
    await Container.start(this.store!.blueprint, { ...settings, opening });
  }

  private tap(container: Container): void {
    const { transport, datasource } = container.runtime;
    this.container = container;
    this.crashing = undefined;
    this.wiretap = new Wiretap(transport);
    this.activity.watch(datasource.database);
    const publish = transport.publish.bind(transport);
    transport.publish = (messages, ...rest) => {
      for (const message of messages) if (this.confirm(message)) this.journal.sent([{ ...message, dueAt: 0 }]);
      return publish(messages, ...rest);
    };
    transport.request = async (message, signal) => (await this.connectProducer()).request(message, signal);
  }

  private confirm({ headers }: Envelope): boolean {
    return this.unconfirmed.delete(headers[ID_HEADER]!);
  }

  /** A bean that hangs is given up on at once, not after the shutdown timeout. */
  private async undeploy(): Promise<void> {
    const { consumers, services } = this.container;
    const stopped = this.container.stop();
    await Promise.race([stopped, this.pace.untilHung(stopped)]);
    for (const consumer of consumers) consumer.abandon();
    services.calls.abandon();
    await Promise.all([stopped, this.crashing]);
  }

  private connectProducer(): Promise<Transport> {
    const { clock, log, container } = this;
    return (this.producer ??= connectTransport({ broker: container.model.broker, clientName: 'test', log, clock }));
  }

  private async sendNow(message: Outgoing): Promise<void> {
    const { relay } = this.container;
    // What the test has sent in a transaction goes first.
    if (!relay.idle) await Promise.race([relay.flush(), pause(OUTBOX_WAIT_MS, undefined, { ref: false })]);
    this.journal.sent([message]);
    await (await this.connectProducer()).publish([message]);
  }

  private async sendLater(message: Outgoing): Promise<void> {
    await write(this.store!.database, 0, this.container.relay.statements([message]));
    if (this.container.stopped) this.journal.sent([message]);
    else this.container.relay.committed([message]);
  }

  private track<T>(what: string, work: Promise<T>): Promise<T> {
    const forget = (): boolean => this.pending.delete(work);
    this.pending.set(work, what);
    work.then(forget, forget);
    return work;
  }

  private async close(): Promise<void> {
    await this.restarting?.catch(() => {});
    if (this.container) await this.undeploy();
    await Promise.allSettled(this.pending.keys());
    this.clock.stop();
    this.activity.stop();
    this.loops.stop();
    (await this.producer?.catch(() => undefined))?.sever();
    await Promise.all([this.broker?.close(), this.store?.close(), this.monitoring?.close()]);
  }
}
