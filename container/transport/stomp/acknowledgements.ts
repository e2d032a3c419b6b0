import Denque from 'denque';

/** One delivered message, and what the broker is to be told of it. */
export interface Slot {
  /** What names it in an ACK or a NACK. */
  readonly id: string;
  command?: 'ACK' | 'NACK';
}

/** Turns finished messages into frames for the broker. */
export interface Acknowledgements {
  /** SUBSCRIBE's `ack` header. */
  readonly mode: string;
  /** How many messages the frames of `take` would cover. */
  readonly ready: number;
  /** How many finished messages cannot be acknowledged until an earlier one has finished. */
  readonly blocked: number;
  /** Called in the order of delivery. */
  expect(slot: Slot): void;
  /** Called once the slot has its command. */
  finish(slot: Slot): void;
  take(): string;
}

type FrameFor = (slot: Slot) => string;

export class IndividualAcknowledgements implements Acknowledgements {
  readonly mode = 'client-individual';
  readonly blocked = 0;
  private readonly slots: Slot[] = [];

  constructor(private readonly frameFor: FrameFor) {}

  get ready(): number {
    return this.slots.length;
  }

  expect(): void {}

  finish(slot: Slot): void {
    this.slots.push(slot);
  }

  take(): string {
    return this.slots.splice(0).map(this.frameFor).join('');
  }
}

/** An ACK here covers every earlier message too, so one is written only for the end of an unbroken run of finished ones. */
export class CumulativeAcknowledgements implements Acknowledgements {
  readonly mode = 'client';
  ready = 0;
  blocked = 0;
  private readonly uncovered = new Denque<Slot>();
  private readonly toWrite: Slot[] = [];

  constructor(private readonly frameFor: FrameFor) {}

  expect(slot: Slot): void {
    this.uncovered.push(slot);
  }

  finish(): void {
    const { uncovered, toWrite } = this;
    this.blocked++;
    while (uncovered.peekFront()?.command) {
      const slot = uncovered.shift()!;
      // A NACK is for its own message alone.
      if (slot.command === 'ACK' && toWrite.at(-1)?.command === 'ACK') toWrite.pop();
      toWrite.push(slot);
      this.blocked--;
      this.ready++;
    }
  }

  take(): string {
    this.ready = 0;
    return this.toWrite.splice(0).map(this.frameFor).join('');
  }
}
