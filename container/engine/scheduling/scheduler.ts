import { randomUUID } from 'node:crypto';
import type { Timers } from '../../../beans/timers';
import type { BeanModel } from '../../../descriptors/model';
import type { BeanCode } from '../../components/instance';
import type { Scheduling } from '../../components/runtime';
import { Consumer, type DeliveryServices } from '../consumer/consumer';
import { combineObservers } from '../delivery/observer';
import type { Inbox } from '../../store/legacy/inbox';
import { inboxKey } from '../../store/legacy/keys';
import { TimerStore } from '../../store/legacy/timers';
import { ambient, type Scope } from '../../transactions/scope';
import type { Participant } from '../../transactions/participants';
import { CoalescingTask } from '../../util/coalescing-task';
import { beanTimers, type TimerChange } from './bean-timers';
import { DueTimers } from './due-timers';
import { invokerOf, type Host } from './invoker';
import { exactJson } from './json';
import { inheritedHeaders } from './lineage';
import { callOf, insertInto, type StoredMessage } from './messages';
import { timedMethod, TIMEOUT_METHOD, type TimedMethod } from './methods';
import { Schedules } from './schedules';

interface Route {
  method: TimedMethod;
  inbox: Inbox;
  /** Absent in a process that consumes nothing. */
  consumer: Consumer | undefined;
}

type Call = { route: Route; message: StoredMessage };

/** One module's schedules, timers and asynchronous calls. It stores them, and their consumers deliver them. */
export class Scheduler implements Scheduling {
  readonly consumers: Consumer[];
  private readonly routes: Route[];
  private readonly store: TimerStore;
  private readonly due: DueTimers;
  private readonly schedules: Schedules;
  private readonly reconciling: CoalescingTask;
  private readonly calls: Participant<Call>;
  private readonly changes: Participant<TimerChange>;
  private running = false;
  private stopped = false;

  /** Without `hostOf` it only stores, for other containers to deliver. */
  constructor(
    private readonly services: DeliveryServices,
    beans: Map<BeanModel, BeanCode>,
    hostOf: ((bean: BeanModel) => Host) | undefined,
  ) {
    const { runtime, presence, availability } = services;
    const methods = [...beans].flatMap(([bean, { timed = [] }]) => timed.map((name) => timedMethod(bean, name)));
    this.store = new TimerStore(runtime.datasource.database, runtime.model.name);
    this.routes = methods.map((method) => ({
      method,
      inbox: runtime.store.inbox(method.listener.id, presence.id),
      consumer: hostOf && this.consumerOf(method, hostOf(method.bean)),
    }));
    this.consumers = this.routes.flatMap(({ consumer }) => consumer ?? []);
    this.due = new DueTimers(
      services,
      this.store,
      this.routes.flatMap(({ method, inbox, consumer }) =>
        consumer ? method.kinds.map((kind) => ({ method, kind, inbox, consumer })) : [],
      ),
    );
    this.schedules = new Schedules(runtime, this.store, methods);
    this.reconciling = new CoalescingTask(() =>
      this.schedules.reconcile().then(
        () => this.due.look(true),
        (error: unknown) => availability.report(error),
      ),
    );
    // What follows a commit must not inherit the scope of the bean that made it.
    this.changes = { statements: () => [], committed: (changes) => ambient.exit(() => this.due.committed(changes)) };
    this.calls = {
      statements: (calls) => calls.map(({ route, message }) => insertInto(route.inbox, message, message.dueAt)),
      committed: (calls) =>
        ambient.exit(() => new Set(calls.map(({ route }) => route.consumer)).forEach((each) => each?.wake())),
    };
  }

  get idle(): boolean {
    return !this.due.busy && !this.reconciling.busy;
  }

  async start(): Promise<void> {
    await this.schedules.start(this.services.presence.id);
    this.running = !this.stopped;
    this.due.start();
  }

  /** Called about once a second, to find what other containers have changed. */
  tend(): void {
    if (this.running && this.schedules.registered) this.reconciling.request();
    else this.due.look(true);
  }

  wake(): void {
    this.due.look();
  }

  stop(): Promise<unknown> {
    [this.running, this.stopped] = [false, true];
    return Promise.all([this.due.stop(), this.reconciling.finished()]);
  }

  timersOf(bean: string, scopeOf: () => Scope): Timers | undefined {
    const route = this.routeOf(bean, TIMEOUT_METHOD);
    return route && beanTimers(this.services.runtime, this.store, route.method, scopeOf, this.changes);
  }

  callLater(caller: Scope, bean: string, method: string, args: unknown[]): Promise<void> | undefined {
    const route = this.routeOf(bean, method);
    if (!route?.method.asynchronous) return undefined;
    const { clock, model } = this.services.runtime;
    // An optional argument that is left undefined at the end arrives the same without being stored.
    const given = args.slice(0, args.findLastIndex((value) => value !== undefined) + 1);
    const call = callOf(
      method,
      exactJson(given, `In the call of ${bean}.${method}, arguments`, model.broker.maxMessageBytes),
    );
    const id = randomUUID();
    const key = inboxKey(route.inbox.owner, call.destination, id, 0);
    const message = { ...call, key, id, headers: inheritedHeaders(caller), dueAt: Math.floor(clock.now()) };
    return caller.enlist(this.calls, { route, message });
  }

  private routeOf(bean: string, name: string): Route | undefined {
    return this.routes.find(({ method }) => method.bean.name === bean && method.name === name);
  }

  private consumerOf(method: TimedMethod, host: Host): Consumer {
    const { services } = this;
    // A timer's next run waits for this one, and so does the next page of a backlog.
    const finished = (): void => {
      if (method.kinds.length > 0 && consumer.health().buffered === 0) this.due.look();
    };
    const observer = combineObservers([services.observer, { finished }], () => {});
    const consumer = new Consumer(
      { ...services, observer },
      method.listener,
      invokerOf(host, method.name, services.runtime.model),
    );
    return consumer;
  }
}
