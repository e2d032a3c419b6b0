import { MdbError } from '../../beans/errors';
import { type Connection, ConnectionEnded, describe, type OutgoingFrame } from './connection';
import type { Link } from './link';
import { SendingPool } from './pool';

/** Caps what waits in a socket, and keeps a transaction well under the memory at which ActiveMQ blocks producers. */
const MAX_RUN_BYTES = 1024 * 1024;
const MAX_RUN_FRAMES = 500;

interface Call {
  frames: OutgoingFrame[];
  resolve(): void;
  reject(error: unknown): void;
}

/** Sends to each destination over one connection at a time. Calls that arrive meanwhile go out together next. */
export class Publisher {
  private readonly pool: SendingPool;
  private readonly waiting = new Map<string, Call[]>();

  constructor(private readonly link: Link) {
    this.pool = new SendingPool(link);
  }

  publish(destination: string, frames: OutgoingFrame[]): Promise<void> {
    return new Promise((resolve, reject) => {
      const call = { frames, resolve, reject };
      const calls = this.waiting.get(destination);
      if (calls) calls.push(call);
      else void this.drain(destination, [call]);
    });
  }

  private async drain(destination: string, waiting: Call[]): Promise<void> {
    this.waiting.set(destination, waiting);
    while (waiting.length > 0) {
      const calls = waiting.splice(0);
      const frames = calls.flatMap((call) => call.frames);
      try {
        await this.send(destination, frames);
        for (const call of calls) call.resolve();
      } catch (error) {
        for (const call of calls) call.reject(error);
      }
    }
    this.waiting.delete(destination);
  }

  private async send(destination: string, frames: OutgoingFrame[]): Promise<void> {
    let connected = false;
    try {
      this.link.assertUp();
      await this.pool.use(async (connection) => {
        connected = true;
        for (const run of runsOf(frames)) await this.sendRun(connection, run);
      });
    } catch (error) {
      if (!connected) throw unavailable(this.link, error);
      if (!this.link.profile.requesterGone?.(destination, describe(error)))
        throw sendFailure(this.link, destination, error);
    }
  }

  private async sendRun(connection: Connection, frames: OutgoingFrame[]): Promise<void> {
    const { profile } = this.link;
    if (frames.length === 1 || !profile.batchesInTransactions) {
      await connection.confirm(frames);
      if (profile.refusesAfterReceipt) await connection.roundTrip();
      return;
    }
    // COMMIT waits for every receipt, because ActiveMQ commits the rest of a transaction in which one SEND failed.
    const transaction = { transaction: 'mdb-send' };
    const sends = frames.map((frame) => ({ ...frame, headers: { ...frame.headers, ...transaction } }));
    await connection.confirm([{ command: 'BEGIN', headers: transaction }, ...sends]);
    await connection.confirm([{ command: 'COMMIT', headers: transaction }]);
  }
}

function* runsOf(frames: OutgoingFrame[]): Generator<OutgoingFrame[]> {
  let run: OutgoingFrame[] = [];
  let bytes = 0;
  for (const frame of frames) {
    bytes += frame.body?.length ?? 0;
    if (run.push(frame) < MAX_RUN_FRAMES && bytes < MAX_RUN_BYTES) continue;
    yield run;
    run = [];
    bytes = 0;
  }
  if (run.length > 0) yield run;
}

export function unavailable(link: Link, cause: unknown): MdbError {
  const message = `No connection to the broker at ${link.health().address} (${describe(cause)})`;
  return new MdbError('MDB_BROKER_UNAVAILABLE', message, { cause });
}

export function sendFailure(link: Link, destination: string, cause: unknown): MdbError {
  if (!(cause instanceof ConnectionEnded) || cause.how === 'lost') return unavailable(link, cause);
  const remedy = cause.how === 'stalled' ? 'The destination may be full.' : link.profile.remedyFor?.(cause.message);
  const message = `The broker did not accept a message for ${destination} (${cause.message}). ${remedy ?? ''}`;
  return new MdbError('MDB_SEND_REFUSED', message.trim(), { cause });
}
