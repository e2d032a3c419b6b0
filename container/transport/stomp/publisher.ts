import { createLRU } from 'lru.min';
import { MdbError } from '../../../beans/errors';
import { type Connection, ConnectionEnded, describe, type OutgoingFrame } from './connection';
import type { Link } from './link';
import { SendingPool } from './pool';
import type { QueueCheck } from './queue-check';
import { sendFailure, unavailable } from './send-failure';
import { sendFrame } from './sendable';
import { ID_HEADER } from '../headers';
import type { Envelope } from '../contract';

/**
 * Caps what waits in a socket. It also keeps a transaction within what is free of a 1 MB ActiveMQ queue: uncommitted
 * messages count against that memory, each with a kilobyte on top, so a larger transaction could block itself.
 */
const MAX_RUN_BYTES = 256 * 1024;
const BYTES_PER_MESSAGE = 1024;
const MAX_WITHOUT_TRANSACTIONS = 1000;

interface Call {
  frames: OutgoingFrame[];
  signal: AbortSignal | undefined;
  resolve(): void;
  reject(error: unknown): void;
}

/** Sends to each destination over one connection at a time. Calls that arrive meanwhile go out together next. */
export class Publisher {
  private readonly pool: SendingPool;
  /** Destinations where a transaction failed, perhaps for its own size. They get none again. */
  private readonly withoutTransactions = createLRU<string, true>({ max: MAX_WITHOUT_TRANSACTIONS });
  private readonly waiting = new Map<string, Call[]>();

  constructor(
    private readonly link: Link,
    private readonly queues: QueueCheck,
  ) {
    this.pool = new SendingPool(link);
  }

  publish(messages: Envelope[], signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const frames = this.framesFor(messages);
      if (frames.length === 0) return resolve();
      const { destination } = messages[0]!;
      const call = { frames, signal, resolve, reject };
      const calls = this.waiting.get(destination);
      if (calls) calls.push(call);
      else void this.drain(destination, [call]);
    });
  }

  private framesFor(messages: Envelope[]): OutgoingFrame[] {
    const { clock, log } = this.link.options;
    const now = clock.now();
    const live = ({ destination, headers }: Envelope): boolean => {
      if (!(Number(headers.expires) > 0 && Number(headers.expires) <= now)) return true;
      log.warn(`A send to ${destination} expired before the broker had it, and is dropped`, {
        messageId: headers[ID_HEADER],
      });
      return false;
    };
    try {
      return messages.filter(live).map((message) => sendFrame(message, this.link));
    } catch (cause) {
      throw new MdbError('MDB_SEND_REFUSED', describe(cause), { cause });
    }
  }

  private async drain(destination: string, waiting: Call[]): Promise<void> {
    this.waiting.set(destination, waiting);
    while (waiting.length > 0) {
      const calls = waiting.splice(0);
      const frames = calls.flatMap((call) => call.frames);
      try {
        await this.send(destination, frames, calls.find(({ signal }) => signal)?.signal);
        for (const call of calls) call.resolve();
      } catch (error) {
        for (const call of calls) call.reject(error);
      }
    }
    this.waiting.delete(destination);
  }

  private async send(destination: string, frames: OutgoingFrame[], signal: AbortSignal | undefined): Promise<void> {
    const { link } = this;
    let connected = false;
    try {
      link.assertUp();
      await this.pool.use(async (connection) => {
        connected = true;
        const giveUp = (): void => connection.destroy(describe(signal!.reason), 'stalled');
        if (signal?.aborted) giveUp();
        signal?.addEventListener('abort', giveUp);
        try {
          for (const run of runsOf(frames)) await this.sendRun(connection, destination, run);
        } finally {
          signal?.removeEventListener('abort', giveUp);
        }
      });
    } catch (error) {
      if (connected && this.queues.learn(destination, error)) return this.send(destination, frames, signal);
      if (error instanceof MdbError && error.code === 'MDB_SEND_REFUSED') throw error;
      if (!connected || !(error instanceof ConnectionEnded)) throw unavailable(link, error);
      if (!link.profile.requesterGone?.(destination, error.message)) throw await sendFailure(link, destination, error);
    }
  }

  private async sendRun(connection: Connection, destination: string, frames: OutgoingFrame[]): Promise<void> {
    const { batchesInTransactions, refusesAfterReceipt } = this.link.profile;
    if (frames.length > 1 && batchesInTransactions && !this.withoutTransactions.has(destination)) {
      return this.sendTransaction(connection, destination, frames);
    }
    const queue = this.link.profile.queue?.(destination);
    await (queue ? this.queues.send(connection, destination, queue, frames) : connection.confirm(frames));
    if (refusesAfterReceipt) await connection.roundTrip();
  }

  /**
   * A receipt for each SEND would cost a disk sync each. Without them, a SEND that ActiveMQ cannot parse brings an
   * ERROR ahead of the round trip's receipt, and one that it cannot store dooms the transaction, so COMMIT fails.
   */
  private async sendTransaction(connection: Connection, destination: string, frames: OutgoingFrame[]): Promise<void> {
    const transaction = { transaction: 'mdb-send' };
    const sends = frames.map((frame) => ({ ...frame, headers: { ...frame.headers, ...transaction } }));
    try {
      connection.send([{ command: 'BEGIN', headers: transaction }, ...sends]);
      await connection.roundTrip();
      await connection.confirm([{ command: 'COMMIT', headers: transaction }]);
    } catch (error) {
      if (connection.ended?.how !== 'lost') this.withoutTransactions.set(destination, true);
      throw error;
    }
  }
}

function* runsOf(frames: OutgoingFrame[]): Generator<OutgoingFrame[]> {
  let run: OutgoingFrame[] = [];
  let bytes = 0;
  for (const frame of frames) {
    let size = BYTES_PER_MESSAGE + (frame.body?.length ?? 0);
    for (const name in frame.headers) size += name.length + frame.headers[name]!.length;
    if (run.length > 0 && bytes + size > MAX_RUN_BYTES) {
      yield run;
      run = [];
      bytes = 0;
    }
    run.push(frame);
    bytes += size;
  }
  yield run;
}
