import { assign, initialTransition, setup, transition, type SnapshotFrom } from 'xstate';

/** What decides whether a started consumer may deliver. */
export interface Conditions {
  paused: boolean;
  databaseDown: boolean;
  /** It is another container's turn to consume for this bean. */
  displaced: boolean;
}

type ConsumerEvent = ({ type: 'START' | 'CHANGED' } & Conditions) | { type: 'TICK' | 'STOP' };

export type ConsumerState = 'new' | 'consuming' | 'paused' | 'waitingForDatabase' | 'standby' | 'stopping';

const byConditions = [
  { guard: 'paused', target: 'paused' },
  { guard: 'databaseDown', target: 'waitingForDatabase' },
  { guard: 'displaced', target: 'standby' },
  { target: 'consuming' },
] as const;
const started = { CHANGED: byConditions, STOP: 'stopping' } as const;
const idle = { ...started, TICK: { actions: 'countTick' } } as const;

const consumerMachine = setup({
  types: { context: {} as { idleTicks: number }, events: {} as ConsumerEvent },
  guards: {
    paused: ({ event }) => 'paused' in event && event.paused,
    databaseDown: ({ event }) => 'databaseDown' in event && event.databaseDown,
    displaced: ({ event }) => 'displaced' in event && event.displaced,
  },
  actions: {
    countTick: assign({ idleTicks: ({ context }) => context.idleTicks + 1 }),
    forgetTicks: assign({ idleTicks: 0 }),
  },
}).createMachine({
  id: 'consumer',
  initial: 'new',
  context: { idleTicks: 0 },
  states: {
    new: { description: 'It has not started.', on: { START: byConditions, STOP: 'stopping' } },
    consuming: { description: 'Deliveries start.', entry: 'forgetTicks', on: started },
    paused: { description: 'An operator or the descriptor has paused the bean.', on: idle },
    waitingForDatabase: { description: 'Nothing can be recorded, so nothing starts.', on: idle },
    standby: { description: 'Another container consumes for this bean.', on: idle },
    stopping: { description: 'What is running may finish.', type: 'final' },
  },
});

/** One consumer's place in the machine. */
export class Lifecycle {
  private snapshot: SnapshotFrom<typeof consumerMachine> = initialTransition(consumerMachine)[0];
  private known: Conditions | undefined;

  /** The conditions belong to other parts, so they are read afresh each time. The machine hears only of a change. */
  constructor(private readonly conditions: () => Conditions) {}

  get state(): ConsumerState {
    const { known } = this;
    if (known) {
      const { paused, databaseDown, displaced } = (this.known = this.conditions());
      if (paused !== known.paused || databaseDown !== known.databaseDown || displaced !== known.displaced)
        this.send({ type: 'CHANGED', ...this.known });
    }
    return this.snapshot.value;
  }

  get active(): boolean {
    return this.snapshot.value !== 'new' && this.snapshot.value !== 'stopping';
  }

  start(): void {
    this.send({ type: 'START', ...(this.known = this.conditions()) });
  }

  /** Counts a round of upkeep, and returns how many have passed since it last consumed. */
  tick(): number {
    if (this.state !== 'consuming') this.send({ type: 'TICK' });
    return this.snapshot.context.idleTicks;
  }

  stop(): void {
    this.send({ type: 'STOP' });
  }

  private send(event: ConsumerEvent): void {
    if (this.snapshot.status === 'active') [this.snapshot] = transition(consumerMachine, this.snapshot, event);
  }
}
