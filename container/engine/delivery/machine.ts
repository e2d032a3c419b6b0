import { initialTransition, setup, transition, type SnapshotFrom } from 'xstate';
import type { Recovery } from './recovery';

/** What the code knows about a delivery. It reports these, and the machine says which state follows. */
export interface Facts {
  /** The message comes from the inbox, was delivered before, or may be with another container too. */
  seenBefore?: boolean;
  ordered?: boolean;
  /** It has a `rateLimit.key`, or was stored under one. */
  limited?: boolean;
  batch?: boolean;
  /** The container manages a transaction around the listener. */
  transacted?: boolean;
  threw?: boolean;
  /** What was thrown is an application error that does not roll back. */
  tolerated?: boolean;
  /** The bean has an `onException` for what was thrown. */
  handled?: boolean;
  doomed?: boolean;
  timedOut?: boolean;
  shuttingDown?: boolean;
  /** The bean called `deadLetter`. */
  deadLetterRequested?: boolean;
  deferred?: boolean;
  /** An earlier commit of this message was in doubt too. */
  doubtedBefore?: boolean;
  afterCommit?: boolean;
}

export interface DeliveryEvent extends Facts {
  type:
    | 'DONE'
    | 'DUPLICATE'
    | 'MIXED'
    | 'UNUSABLE'
    | 'EARLY'
    | 'IN_TURN'
    | 'REFUSED'
    | 'IN_DOUBT'
    | 'OVERTAKEN'
    | 'NO_INSTANCE'
    | 'STORE_FAILED'
    | Recovery['type'];
}

/** Spelt out, so that the public types do not depend on xstate's. */
export type DeliveryState =
  | 'received'
  | 'marking'
  | 'screening'
  | 'sequencing'
  | 'parking'
  | 'throttling'
  | 'claiming'
  | 'invoking'
  | 'handling'
  | 'committing'
  | 'recording'
  | 'rollingBack'
  | 'retrying'
  | 'excusing'
  | 'deferring'
  | 'returning'
  | 'deadLettering'
  | 'keepingCopy'
  | 'duplicate'
  | 'splitting'
  | 'suspended'
  | 'acknowledging'
  | 'notifying'
  | 'waiting'
  | 'done';

export type Outcome =
  | 'committed'
  | 'acknowledged'
  | 'rolled-back'
  | 'deferred'
  | 'dead-lettered'
  | 'duplicate'
  | 'parked'
  | 'split'
  | 'suspended';

type Guard = (args: { event: DeliveryEvent }) => boolean;

const FACTS = [
  'seenBefore',
  'ordered',
  'limited',
  'batch',
  'transacted',
  'threw',
  'tolerated',
  'handled',
  'doomed',
  'timedOut',
  'shuttingDown',
  'deadLetterRequested',
  'deferred',
  'doubtedBefore',
  'afterCommit',
] as const satisfies (keyof Facts)[];

const factGuards = Object.fromEntries(
  FACTS.map((fact): [string, Guard] => [fact, ({ event }) => event[fact] === true]),
);

const examined = { DUPLICATE: 'duplicate', MIXED: 'splitting', STORE_FAILED: 'suspended' } as const;
const stored = { DUPLICATE: 'duplicate', STORE_FAILED: 'suspended' } as const;
const inTurn = [{ guard: 'limited', target: 'throttling' }, { target: 'claiming' }] as const;
const afterBean = [
  { guard: 'stoppedShort', target: 'rollingBack' },
  { guard: 'forHandler', target: 'handling' },
  { guard: 'failed', target: 'rollingBack' },
  { guard: 'transacted', target: 'committing' },
  { target: 'recording' },
] as const;

export const deliveryMachine = setup({
  types: { events: {} as DeliveryEvent, meta: {} as { outcome: Outcome } },
  guards: {
    ...(factGuards as Record<keyof Facts, Guard>),
    stoppedShort: ({ event }) =>
      !!(event.deadLetterRequested || event.deferred || event.timedOut || event.shuttingDown),
    forHandler: ({ event }) => !!(event.threw && event.handled && !event.batch),
    // A batch cannot commit on an error, since the messages after the one that threw have not run.
    failed: ({ event }) => !!(event.doomed || (event.threw && (!event.tolerated || !event.transacted || event.batch))),
  },
}).createMachine({
  id: 'delivery',
  initial: 'received',
  states: {
    received: {
      description: 'The message has come from the broker, or has come due in the inbox.',
      on: { DONE: [{ guard: 'seenBefore', target: 'marking' }, { target: 'screening' }] },
    },
    marking: {
      description: 'A message that was seen before is marked as started, so that a crash is counted against it.',
      on: { DONE: 'screening', ...examined },
    },
    screening: {
      description:
        'A message that cannot be given to the bean is set aside. Otherwise an instance is taken from the pool.',
      on: {
        DONE: [{ guard: 'ordered', target: 'sequencing' }, ...inTurn],
        UNUSABLE: 'deadLettering',
        MIXED: 'splitting',
        NO_INSTANCE: 'suspended',
      },
    },
    sequencing: {
      description: "The message's number is compared with its key's cursor.",
      on: {
        DONE: inTurn,
        EARLY: 'parking',
        UNUSABLE: 'deadLettering',
        MIXED: 'splitting',
        STORE_FAILED: 'suspended',
      },
    },
    parking: {
      description: 'An early message is stored until its turn. If it has waited too long, the gap policy applies.',
      meta: { outcome: 'parked' },
      on: { DONE: 'waiting', IN_TURN: 'sequencing', UNUSABLE: 'deadLettering', ...stored },
    },
    throttling: {
      description:
        "The start is counted against the rate limit of the message's key, or it is stored until there is room.",
      meta: { outcome: 'parked' },
      on: { DONE: 'claiming', EARLY: 'waiting', ...stored },
    },
    claiming: {
      description:
        "The transaction begins, and the message's inbox key is claimed. With `state`, its process is locked first.",
      on: { DONE: 'invoking', UNUSABLE: 'deadLettering', ...examined },
    },
    invoking: {
      description: 'The listener runs.',
      on: { DONE: afterBean },
    },
    handling: {
      description: "The listener's work is undone, and onException runs in the same transaction.",
      on: { DONE: afterBean.filter(({ target }) => target !== 'handling') },
    },
    committing: {
      description: "The inbox row, the bean's work and the outbox rows commit together.",
      meta: { outcome: 'committed' },
      on: {
        DONE: 'acknowledging',
        REFUSED: 'rollingBack',
        IN_DOUBT: [{ guard: 'doubtedBefore', target: 'rollingBack' }, { target: 'suspended' }],
        OVERTAKEN: [{ guard: 'batch', target: 'splitting' }, { target: 'suspended' }],
      },
    },
    recording: {
      description: 'A message handled outside a container transaction is recorded as done.',
      meta: { outcome: 'acknowledged' },
      on: { DONE: 'acknowledging', STORE_FAILED: 'suspended' },
    },
    rollingBack: {
      description: 'Whatever is uncommitted is undone, and the recovery policy decides what becomes of the message.',
      on: {
        SUSPEND: 'suspended',
        SPLIT: 'splitting',
        DEAD_LETTER: 'deadLettering',
        LEAVE: 'returning',
        DEFER: 'deferring',
        KEEP_COPY: 'keepingCopy',
        EXCUSE: 'excusing',
        RETRY: 'retrying',
      },
    },
    retrying: {
      description: 'An attempt is spent, and the message is stored until its redelivery is due.',
      meta: { outcome: 'rolled-back' },
      on: { DONE: 'waiting', ...stored },
    },
    excusing: {
      description: 'The bean has paused itself, so the message is stored with no attempt spent.',
      meta: { outcome: 'rolled-back' },
      on: { DONE: 'waiting', ...stored },
    },
    deferring: {
      description: 'The message is stored until the time that the bean asked for, with no attempt spent.',
      meta: { outcome: 'deferred' },
      on: { DONE: 'waiting', ...stored },
    },
    returning: {
      description: 'forEachMessage leaves an aborted message for its next call.',
      meta: { outcome: 'rolled-back' },
      on: { DONE: 'waiting', ...stored },
    },
    deadLettering: {
      description: 'The message is stored as a dead letter, with its reason.',
      meta: { outcome: 'dead-lettered' },
      on: { DONE: 'acknowledging', ...stored },
    },
    keepingCopy: {
      description: 'The failure of a bean that is always acknowledged leaves a copy with the dead letters.',
      meta: { outcome: 'acknowledged' },
      on: { DONE: 'acknowledging', ...stored },
    },
    duplicate: {
      description: 'The inbox already has this id, so the bean does not run. Another body under it is a dead letter.',
      meta: { outcome: 'duplicate' },
      on: { DONE: 'acknowledging', UNUSABLE: 'deadLettering', MIXED: 'splitting', STORE_FAILED: 'suspended' },
    },
    splitting: {
      description: 'A batch is divided, with no attempt spent, and its parts go first in line.',
      meta: { outcome: 'split' },
      on: { DONE: 'waiting' },
    },
    suspended: {
      description: 'The message is not at fault. It goes first in line again, with no attempt spent.',
      meta: { outcome: 'suspended' },
      on: { DONE: 'waiting' },
    },
    acknowledging: {
      description: 'The broker is told that it may forget the message.',
      on: { DONE: [{ guard: 'afterCommit', target: 'notifying' }, { target: 'done' }] },
    },
    notifying: {
      description: 'afterCommit runs, outside the transaction.',
      on: { DONE: 'done' },
    },
    waiting: { description: 'The message will come back.', type: 'final' },
    done: { description: 'The message is finished with.', type: 'final' },
  },
});

type Snapshot = SnapshotFrom<typeof deliveryMachine>;

/**
 * A state of the machine. The machine has no context, so an event with the same facts always leads to the same state,
 * and xstate is asked only once for each.
 */
export class Step {
  private static readonly all = new Map<DeliveryState, Step>();
  static readonly first = Step.at(initialTransition(deliveryMachine)[0]);

  readonly state: DeliveryState;
  readonly final: boolean;
  readonly outcome: Outcome | undefined;
  private readonly following = new Map<string, Step>();

  private constructor(private readonly snapshot: Snapshot) {
    this.state = snapshot.value;
    this.final = snapshot.status === 'done';
    this.outcome = Object.values(snapshot.getMeta())[0]?.outcome;
  }

  private static at(snapshot: Snapshot): Step {
    if (!Step.all.has(snapshot.value)) Step.all.set(snapshot.value, new Step(snapshot));
    return Step.all.get(snapshot.value)!;
  }

  accepts(event: DeliveryEvent): boolean {
    return this.snapshot.can(event);
  }

  after(event: DeliveryEvent): Step {
    let signature: string = event.type;
    for (const fact in event) if (event[fact as keyof Facts] === true) signature += ` ${fact}`;
    let next = this.following.get(signature);
    if (!next) {
      if (!this.accepts(event)) throw new Error(`The delivery machine has no ${signature} in ${this.state}`);
      this.following.set(signature, (next = Step.at(transition(deliveryMachine, this.snapshot, event)[0])));
    }
    return next;
  }
}
