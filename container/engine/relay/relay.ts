import type { Log } from '../../../beans/log';
import { Alarm } from '../../util/alarm';
import { CoalescingTask } from '../../util/coalescing-task';
import type { Cancel, Clock } from '../../util/clock';
import type { Availability } from '../../store/availability';
import { hasCode, messageOf } from '../../util/failures';
import type { Envelope, Transport } from '../../transport/contract';
import type { Participant } from '../../transactions/participants';
import { backoff, type Backoff } from '../../util/backoff';
import { SendSlots, type SendSlot } from './send-slots';
import type { Outbox, Writes } from '../../store/contract';
import type { Outgoing } from '../../store/records';
import type { Presence } from '../cluster/presence';

/** A send that has had no answer for this long shows in health. */
const STALLED_MS = 2000;
/** After this many stalls in a row, a destination uses the slots for stalled ones. A single stall may be chance. */
const STALLS_TO_QUEUE_APART = 2;
const LEASE_RETRY = { firstMs: 10, slowestMs: 500 };
const OUTAGE_RETRY = { firstMs: 100, slowestMs: 1000 };
const REFUSAL_RETRY = { firstMs: 250, slowestMs: 30_000 };
/** A container that runs alone keeps an idle lease for this many surveys, to spare the next send a write. */
const IDLE_SURVEYS = 60;

/** A page costs two transactions and a disk sync at the broker, so a busy route waits a moment for a fuller one. */
const LINGER = { afterRows: 16, ms: 50 };

interface Route {
  destination: string;
  task: CoalescingTask;
  /** Tries in a row that got nowhere. */
  failures: number;
  /** The most rows to send at once. A broker may keep part of what it refuses, so a refusal starts again from one. */
  batchLimit: number;
  cancelRetry?: Cancel | undefined;
  error?: string | undefined;
  /** The row that carries the broker's refusal. */
  refusedId?: number | undefined;
  /** Tries in a row that failed after a wait for the broker. */
  stalls: number;
  idleSurveys: number;
  /** A survey found this route ready, and so could not see when its delayed messages are due. */
  hidesDelayed: boolean;
  lingers?: boolean;
}

export interface RelayParts {
  outbox: Outbox;
  transport: Transport;
  presence: Presence;
  availability: Availability;
  clock: Clock;
  log: Log;
  onCommitted(sends: Outgoing[]): void;
}

/** Moves committed sends from the outbox to the broker: in order for each destination, and each on its own. */
export class Relay implements Participant<Outgoing> {
  private readonly routes = new Map<string, Route>();
  private readonly slots: SendSlots;
  private readonly surveying = new CoalescingTask(() => this.findReady());
  private readonly delayed: Alarm;
  private stopped = false;

  constructor(private readonly parts: RelayParts) {
    this.slots = new SendSlots(parts.clock);
    this.delayed = new Alarm(parts.clock, () => this.surveying.request());
  }

  get idle(): boolean {
    return (
      !this.surveying.busy && [...this.routes.values()].every((route) => !route.task.busy && !waitsForLease(route))
    );
  }

  /** The destinations that the broker is not accepting messages for. */
  get blocked(): { destination: string; error: string }[] {
    return [...this.routes.values()].flatMap(({ destination, error }) => (error ? [{ destination, error }] : []));
  }

  statements(sends: Outgoing[]): Writes {
    return sends.flatMap((message) => this.parts.outbox.add(message, this.parts.clock.now()));
  }

  committed(sends: Outgoing[]): void {
    this.parts.onCommitted(sends);
    for (const { destination, dueAt } of sends) {
      if (dueAt > 0) this.delayed.setBy(dueAt);
      else this.wake(destination);
    }
  }

  /** Polls for sends that no commit here has announced: those of a dead container, or of a commit that was in doubt. */
  survey(): void {
    for (const route of this.routes.values()) {
      if (route.task.busy || route.cancelRetry) continue;
      if (++route.idleSurveys > IDLE_SURVEYS || this.parts.presence.peers > 0) route.task.request();
    }
    this.surveying.request();
  }

  /** Resolves when every route is empty, failing, or in another container's hands. */
  async flush(): Promise<void> {
    await this.surveying.finished();
    await Promise.all([...this.routes.values()].map(({ task }) => task.finished()));
  }

  stop(): void {
    this.stopped = true;
    this.delayed.stop();
    for (const route of this.routes.values()) route.cancelRetry?.();
  }

  private async findReady(): Promise<void> {
    const { outbox, availability, clock } = this.parts;
    if (this.stopped || !availability.up) return;
    try {
      for (const { destination, due } of await outbox.destinations()) {
        if (due > clock.now()) this.delayed.setBy(due);
        else this.wake(destination).hidesDelayed = true;
      }
      await this.followOperator();
    } catch (error) {
      availability.report(error);
    }
  }

  /** Ends the wait of each route whose refused send has been retried or discarded with `mdb outbox`. */
  private async followOperator(): Promise<void> {
    const refused = [...this.routes.values()].filter(({ refusedId, cancelRetry }) => refusedId && cancelRetry);
    if (refused.length === 0) return;
    const unchanged = await this.parts.outbox.stillRefused(refused.map(({ refusedId }) => refusedId!));
    for (const route of refused) {
      if (!route.cancelRetry || unchanged.has(route.refusedId!)) continue;
      route.cancelRetry();
      Object.assign(route, { cancelRetry: undefined, refusedId: undefined, failures: 0, stalls: 0 });
      route.task.request();
    }
  }

  private wake(destination: string): Route {
    const route: Route = this.routes.get(destination) ?? {
      destination,
      task: new CoalescingTask(() => this.relay(route)),
      failures: 0,
      stalls: 0,
      batchLimit: Infinity,
      idleSurveys: 0,
      hidesDelayed: false,
    };
    this.routes.set(destination, route);
    route.idleSurveys = 0;
    if (!route.cancelRetry) route.task.request();
    return route;
  }

  private async relay(route: Route): Promise<void> {
    const slot = await this.slots.acquire(route.stalls >= STALLS_TO_QUEUE_APART);
    try {
      if (!this.stopped && !route.cancelRetry && this.parts.availability.up) await this.relayPage(route, slot);
    } catch (error) {
      this.parts.availability.report(error);
    } finally {
      slot.release();
    }
    if (!route.lingers) return;
    route.lingers = false;
    await new Promise<void>((resolve) => this.parts.clock.upkeep(LINGER.ms, resolve));
  }

  private async relayPage(route: Route, slot: SendSlot): Promise<void> {
    const { outbox, presence, clock } = this.parts;
    const lease = `relay ${route.destination}`;
    if (!(await presence.leases.acquire(lease))) {
      route.error = route.refusedId = undefined;
      return this.retry(route, LEASE_RETRY);
    }
    const { ids, messages, full } = await outbox.page(route.destination, clock.now());
    const count = Math.min(ids.length, route.batchLimit);
    if (count > 0) {
      if (!(await this.publish(route, slot, ids[0]!, messages.slice(0, count)))) return;
      await outbox.remove(ids.slice(0, count), route.destination);
      route.batchLimit *= 2;
    }
    Object.assign(route, { failures: 0, stalls: 0, error: undefined, refusedId: undefined });
    if (full || count < ids.length) return route.task.request();
    route.lingers = count >= LINGER.afterRows && route.task.pending;
    if (route.hidesDelayed) {
      route.hidesDelayed = false;
      this.surveying.request();
    }
    // Release the lease when idle, so that another container can relay its next send without waiting for our poll.
    if ((presence.peers > 0 || route.idleSurveys > IDLE_SURVEYS) && !route.task.pending) {
      await presence.leases.release(lease);
      if (!route.task.pending) this.routes.delete(route.destination);
    }
  }

  private async publish(route: Route, slot: SendSlot, firstId: number, messages: Envelope[]): Promise<boolean> {
    const { transport, clock, log } = this.parts;
    const cancelWatch = clock.upkeep(STALLED_MS, () => {
      if (route.error) return;
      route.error = `The broker has not confirmed a message for ${STALLED_MS} ms. The destination may be full`;
      log.warn(`Sends to ${route.destination} wait in the outbox: ${route.error}`);
    });
    try {
      await transport.publish(messages, slot.startWaiting()).finally(cancelWatch);
    } catch (error) {
      if (!this.stopped) await this.handleFailure(route, slot, firstId, error);
      return false;
    }
    if (route.error) log.info(`Sends to ${route.destination} are leaving again`);
    return true;
  }

  private async handleFailure(route: Route, slot: SendSlot, firstId: number, error: unknown): Promise<void> {
    const { outbox, presence, log } = this.parts;
    route.error = messageOf(error);
    if (hasCode(error, 'MDB_BROKER_UNAVAILABLE')) {
      route.stalls = 0;
      this.retry(route, OUTAGE_RETRY);
      // A peer may still be able to reach the broker.
      if (presence.peers > 0) await presence.leases.release(`relay ${route.destination}`);
      return;
    }
    if (!route.refusedId) {
      log.error(`Sends to ${route.destination} wait in the outbox: ${route.error} (see \`mdb outbox list\`)`);
    }
    route.batchLimit = 1;
    route.stalls = slot.slow ? route.stalls + 1 : 0;
    route.refusedId = firstId;
    await outbox.noteRefusal(firstId, route.error).finally(() => this.retry(route, REFUSAL_RETRY));
  }

  private retry(route: Route, waits: Backoff): void {
    if (this.stopped) return;
    route.cancelRetry = this.parts.clock.upkeep(backoff(waits, route.failures++), () => {
      route.cancelRetry = undefined;
      route.task.request();
    });
  }
}

function waitsForLease({ cancelRetry, error }: Route): boolean {
  return cancelRetry !== undefined && error === undefined;
}
