import type { Duration, Message, MessageDrivenContext } from '../../beans';
import { toMilliseconds } from '../../beans/duration';
import { MdbError } from '../../beans/errors';
import { readDescriptor } from '../../descriptors';
import type { ListenerModel } from '../../descriptors/model';
import type { Target } from '../components/instance';
import { stoppedError } from '../store/database';
import type { InboundMessage } from '../engine/delivery/inbound-message';
import { Consumer } from '../engine/consumer/consumer';
import { combineObservers, type DeliveryView } from '../engine/delivery/observer';
import { checkSelector } from '../transport/selector';
import { ambient } from '../transactions/scope';
import { anyValue, optionCheck } from '../util/options';
import type { Container } from './container';
import { planOfPolling } from '../engine/catalog/plans';
import { register } from '../engine/catalog/registration';

export type MessageVisitor = (message: Message, ctx: MessageDrivenContext) => boolean | Promise<boolean>;

export interface ForEachOptions {
  /** Scopes the inbox rows and dead letters of these calls, as a bean's name does. `forEachMessage` by default. */
  name?: string;
  /** The call returns when nothing has arrived for this long. 500 ms by default. */
  idle?: Duration;
  concurrency?: number;
  selector?: string;
  timeout?: Duration;
}

export interface ForEachCounts {
  committed: number;
  /** Left for the next call: the function returned `false` or threw, or the database refused the commit. */
  aborted: number;
  deadLettered: number;
}

const checkOptions = optionCheck<ForEachOptions>({
  name: anyValue,
  idle: anyValue,
  concurrency: anyValue,
  selector: anyValue,
  timeout: anyValue,
});
const PREFETCH = 200;
const LOOK_EVERY_MS = 10;

/** The calls of each container that have not returned. */
const openCalls = new WeakMap<Container, Set<{ bean: ListenerModel; counts: Promise<ForEachCounts> }>>();

function modelOf(
  container: Container,
  destinations: string[],
  visit: MessageVisitor,
  options: ForEachOptions,
): ListenerModel {
  const { name = 'forEachMessage', concurrency, selector, timeout } = options;
  const { model } = container;
  if (model.beans.some(({ id }) => id === name)) {
    throw new MdbError('MDB_BAD_ARGUMENT', `forEachMessage cannot be named ${name}, as a bean is; choose another name`);
  }
  const bean = { module: visit, destination: destinations, prefetch: PREFETCH, concurrency, selector, timeout };
  const descriptor = { name: model.name, destinations: model.destinations, beans: { [name]: bean } };
  const elsewhere = { broker: 'embedded', datasource: 'sqlite::memory:', checkSelector };
  return {
    ...(readDescriptor(descriptor, elsewhere).beans[0] as ListenerModel),
    env: model.env,
    maxMessageBytes: model.broker.maxMessageBytes,
  };
}

/** Drains queues through a consumer that lives for one call, with the same machine, inbox and outbox as a bean. */
export async function forEachMessage(
  container: Container,
  destinations: string[],
  visit: MessageVisitor,
  options: ForEachOptions,
): Promise<ForEachCounts> {
  checkOptions('forEachMessage', options);
  const idleMs = toMilliseconds(options.idle ?? 500);
  const bean = modelOf(container, destinations, visit, options);
  const calls = openCalls.get(container) ?? new Set();
  // Calls that share inbox rows run one after another. Otherwise each would pick up the messages that the other aborts.
  const earlier = [...calls]
    .filter(
      (other) => other.bean.id === bean.id && other.bean.destinations.some((to) => bean.destinations.includes(to)),
    )
    .map(({ counts }) => counts);
  // A bean may be the caller, and the consumer's sockets and timers must not inherit its transaction.
  const counts = ambient.exit(() => Promise.allSettled(earlier).then(() => drain(container, bean, visit, idleMs)));
  const call = { bean, counts };
  openCalls.set(container, calls.add(call));
  return counts.finally(() => calls.delete(call));
}

async function drain(
  container: Container,
  bean: ListenerModel,
  visit: MessageVisitor,
  idleMs: number,
): Promise<ForEachCounts> {
  if (container.stopped) throw stoppedError();
  const { services, runtime, consumers } = container;
  const counts: ForEachCounts = { committed: 0, aborted: 0, deadLettered: 0 };
  const leftOn = new Map<string, number>();

  const onMessage = async (message: Message, ctx: MessageDrivenContext): Promise<void> => {
    const verdict = await visit(message, ctx);
    if (typeof verdict !== 'boolean')
      throw new TypeError('The function of forEachMessage must return true to commit, or false to abort');
    if (!verdict) ctx.setRollbackOnly();
  };
  const finished = ({ outcome }: DeliveryView): void => {
    if (outcome === 'committed') counts.committed++;
    else if (outcome === 'rolled-back') counts.aborted++;
    else if (outcome === 'dead-lettered') counts.deadLettered++;
  };
  // Past half the window, aborted messages move to the inbox, or they would hide those behind them.
  const leavesOnBroker = ({ receipt, marked, source }: InboundMessage): boolean => {
    const count = leftOn.get(source) ?? 0;
    if (!receipt || marked || count >= PREFETCH / 2) return false;
    leftOn.set(source, count + 1);
    return true;
  };
  const observer = combineObservers([services.observer, { finished }], () => {});
  const code = { create: () => ({ onMessage }) as Target, interceptors: new Map() };
  const catalog = await register(runtime.store, [planOfPolling(bean)], runtime.model.retentionMs);
  if (container.stopped) throw stoppedError();
  const consumer = new Consumer({ ...services, observer }, bean, code, catalog.bindingOf(bean.id), {
    kind: 'polled',
    leavesOnBroker,
  });

  consumers.add(consumer);
  try {
    consumer.intake.check();
    await consumer.scheduleUntimed();
    await consumer.start();
    for (let quietMs = 0, seen = -1; quietMs < idleMs || seen !== consumer.received || !consumer.idle;) {
      await new Promise<void>((resolve) => runtime.clock.upkeep(LOOK_EVERY_MS, resolve));
      assertReachable(container, consumer);
      quietMs = consumer.health().inFlight === 0 && seen === consumer.received ? quietMs + LOOK_EVERY_MS : 0;
      seen = consumer.received;
    }
    return counts;
  } finally {
    await consumer.drain();
    await consumer.intake.close();
    consumers.delete(consumer);
  }
}

/** Quiet during an outage does not mean that the queues are empty. */
function assertReachable(container: Container, consumer: Consumer): void {
  if (container.stopped) throw stoppedError();
  const { state } = consumer.health();
  const lost = state === 'reconnecting' ? 'broker' : state === 'waiting-for-database' ? 'database' : undefined;
  if (!lost) return;
  const message = `forEachMessage lost the ${lost}. What it committed stays, and the rest is there for the next call`;
  throw new MdbError(`MDB_${lost.toUpperCase()}_UNAVAILABLE`, message);
}
