import { setTimeout as pause } from 'node:timers/promises';
import type { Knex } from 'knex';
import { MdbError } from '../../../beans/errors';
import type { Descriptor } from '../../../descriptors';
import { APPLICATION } from '../../components/calls';
import { stoppedError, write, type Database } from '../../store/database';
import { Gate } from '../../engine/consumer/gate';
import type { Observer } from '../../engine/delivery/observer';
import type { StartOptions } from '../../app/application';
import { prepare, type Blueprint } from '../../app/blueprint';
import { Container, type ContainerOptions } from '../../app/container';
import { startMonitoring, type Monitoring } from '../../monitoring';
import { ScopedLog, type Logger } from '../../util/logging';
import { connectTransport } from '../../transport/stomp';
import { ID_HEADER } from '../../transport/headers';
import type { Envelope, Transport } from '../../transport/contract';
import type { Outgoing } from '../../store/records';
import { Scope } from '../../transactions/scope';
import { ScopedKnex } from '../../transactions/data-layers/scoped-knex';
import type { Environment, Member } from './environment';
import { Faults, type FaultTarget } from './faults';
import { Journal } from './journal';
import { overridesOf, type LogEntry, type TestOptions } from './options';
import { Wiretap } from './wiretap';

const OUTBOX_WAIT_MS = 100;

/** The place of one container in a test, which a restart fills with the next. */
export class Rig implements Member, FaultTarget {
  readonly logs: LogEntry[] = [];
  readonly faults = new Faults(this);
  readonly gate = new Gate();
  readonly journal: Journal;
  /** Hears of each delivery's states, as long as its container lives. */
  readonly observers: Observer[] = [this.faults];
  /** The ids of sends in transactions of the test's own, whose commit shows only when they reach the broker. */
  readonly unconfirmed = new Set<string>();
  container!: Container;
  wiretap!: Wiretap;
  db!: Knex;
  monitoring: Monitoring | undefined;
  private readonly logger: Logger;
  private readonly log: ScopedLog;
  private blueprint!: Blueprint;
  private database!: Database;
  /** What each container is started with, or undefined while the test has yet to call `start`. */
  private startOptions: StartOptions | undefined;
  private producer: Promise<Transport> | undefined;
  /** The kit's own work that is under way, with what to call it. */
  private readonly pending = new Map<Promise<unknown>, string>();
  private crashing: Promise<void> | undefined;
  private restarting: Promise<void> | undefined;
  private stopping: Promise<void> | undefined;

  constructor(
    readonly environment: Environment,
    private readonly descriptor: string | Descriptor,
    private readonly options: TestOptions,
  ) {
    this.logger = environment.loggerFor([this]);
    this.log = new ScopedLog(this.logger);
    this.journal = new Journal(environment.clock);
    this.startOptions = options.start === false ? undefined : {};
  }

  get liveWiretap(): Wiretap | undefined {
    return this.container.stopped ? undefined : this.wiretap;
  }

  get crashed(): boolean {
    return this.crashing !== undefined;
  }

  async open(): Promise<void> {
    const { datasource = 'sqlite::memory:' } = this.options;
    const overrides = overridesOf(this.options);
    // No heartbeats, so that a stop at a breakpoint costs no connection.
    const broker = { url: await this.environment.join(this), heartbeat: 0 };
    const blueprint = await prepare(this.descriptor, { ...overrides, broker, datasource });
    const current = (): Container[] => (this.container ? [this.container] : []);
    this.monitoring = await startMonitoring(overrides, blueprint.model.name, current, this.log);
    const { database, adapt } = await this.environment.databaseOf(blueprint);
    [this.database, this.blueprint] = [database, adapt(blueprint)];
    await this.deploy();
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
    if (stopped) return undefined;
    for (const { intake } of consumers) void intake.flush();
    if (!services.availability.up) return `the database is unavailable (${services.availability.error})`;
    const working = [...consumers].find(({ idle }) => !idle);
    if (working) return `${working.bean.name} is still at work`;
    if (!services.calls.idle) return 'a transaction or a call is still running';
    if (scheduler?.idle === false) return 'timers are being fired';
    return relay.idle ? undefined : 'the outbox is still being sent';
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

  async start(options: StartOptions = {}): Promise<void> {
    this.assertRunning();
    const start = (): Promise<void> => this.container.start(options);
    await (this.container.started ? start() : this.holdingDeliveries(start));
    this.startOptions ??= options;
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
    const { gate, logger, journal, startOptions } = this;
    const { clock, activity, loops } = this.environment;
    const { resources, trace, listeners } = this.options;
    const entered: Observer['entered'] = (delivery, state) => {
      activity.progress();
      for (const observer of this.observers) if (!this.container.stopped) observer.entered?.(delivery, state);
    };
    const sent: Observer['sent'] = (messages) => messages.forEach((message) => this.confirm(message));
    const observers = [journal, loops, { entered, sent }, ...this.monitoring!.observers];
    const settings = { clock, gate, logger, resources, trace, listeners, observers };
    const deferred = this.options.start === false;
    const opening: ContainerOptions['opening'] = (container, open) =>
      this.holdingDeliveries(async () => {
        this.tap(container);
        await open();
        if (deferred && startOptions) await container.start(startOptions);
      });
    await Container.start(this.blueprint, { ...settings, opening, start: !deferred });
  }

  /** So that a pending crash happens only once the container has fully started. */
  private async holdingDeliveries(work: () => Promise<void>): Promise<void> {
    await this.gate.enter(true);
    try {
      await work();
    } finally {
      this.gate.leave();
    }
  }

  private tap(container: Container): void {
    const { transport, datasource } = container.runtime;
    this.container = container;
    this.crashing = undefined;
    this.wiretap = new Wiretap(transport);
    this.environment.activity.watch(datasource.database);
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
    await Promise.race([stopped, this.environment.pace.untilHung(stopped)]);
    for (const consumer of consumers) consumer.abandon();
    services.calls.abandon();
    await Promise.all([stopped, this.crashing]);
  }

  private connectProducer(): Promise<Transport> {
    const { log, container } = this;
    const { clock } = this.environment;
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
    await write(this.database, 0, this.container.relay.statements([message]));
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
    const producer = await this.producer?.catch(() => undefined);
    const left = this.environment.leave(this);
    producer?.sever();
    await Promise.all([left, this.monitoring?.close()]);
  }
}
