import { randomUUID } from 'node:crypto';
import type { Cancel, Clock } from '../../util/clock';

const LF = 0x0a;
const NOTHING = Buffer.alloc(0);
const COMMANDS = ['MESSAGE\n', 'RECEIPT\n', 'ERROR\n'];
const MAX_COMMAND_LENGTH = 8;
/** How long to wait for more where the data stops at what may be a frame's end. */
const PATIENCE_MS = 100;

/** `fatal`: an ERROR follows, which ends the connection, so the frame before it may as well be left unread. */
type Verdict = 'text' | 'end' | 'fatal' | 'more-to-come' | 'likely-end';

export interface BodySink {
  push(piece: Buffer): void;
  /** `rest` is what follows the frame. */
  end(rest: Buffer, whole: boolean): void;
}

/**
 * Finds the end of a body that has no content-length, on a broker that leaves NULs inside it. A NUL ends the frame only
 * if a frame follows that names this connection's token, so no text can pass for a frame of its own.
 */
export class BareNuls {
  /** Every subscription id and receipt on the connection must start with it. */
  readonly token = randomUUID();
  private readonly needle = Buffer.from(`:${this.token}`);
  private held: Buffer = NOTHING;
  private nulSeen = false;
  private cancelWait: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly maxHeaderBytes: number,
    /** The broker writes a line feed after each frame, as ActiveMQ does unless a gateway stands in between. */
    private readonly writesLineFeeds: boolean,
    private readonly sink: BodySink,
  ) {}

  read(chunk: Buffer): void {
    this.stop();
    const data = this.held.length > 0 ? Buffer.concat([this.held, chunk]) : chunk;
    this.held = NOTHING;
    for (let nul = data.indexOf(0); nul >= 0; nul = data.indexOf(0, nul + 1)) {
      const verdict = this.judge(data, nul + 1);
      if (verdict === 'text') {
        this.nulSeen = true;
        continue;
      }
      this.sink.push(data.subarray(0, nul));
      if (verdict === 'end' || verdict === 'fatal') return this.end(data.subarray(nul + 1), verdict === 'end');
      this.held = data.subarray(nul);
      if (verdict === 'more-to-come') return;
      this.cancelWait = this.clock.upkeep(PATIENCE_MS, () => this.end(this.held.subarray(1), true));
      return;
    }
    this.sink.push(data);
  }

  stop(): void {
    this.cancelWait?.();
    this.cancelWait = undefined;
  }

  private end(rest: Buffer, whole: boolean): void {
    this.held = NOTHING;
    this.nulSeen = false;
    this.sink.end(rest, whole);
  }

  private judge(data: Buffer, from: number): Verdict {
    let at = from;
    while (data[at] === LF) at++;
    if (at === from && this.writesLineFeeds) return at === data.length ? 'more-to-come' : 'text';
    // This is the usual end, which must cost no wait.
    if (at === data.length) return at > from && !this.nulSeen ? 'end' : 'likely-end';
    const start = data.toString('latin1', at, at + MAX_COMMAND_LENGTH);
    const command = COMMANDS.find((name) => start.startsWith(name));
    if (!command) return COMMANDS.some((name) => name.startsWith(start)) ? 'more-to-come' : 'text';
    if (command === 'ERROR\n') return 'fatal';
    // No header has a NUL, which also keeps each byte from being searched more than once.
    const nextNul = data.indexOf(0, at);
    const frame = data.subarray(at, nextNul < 0 ? undefined : nextNul);
    const blankLine = frame.indexOf('\n\n');
    if ((blankLine < 0 ? frame : frame.subarray(0, blankLine)).includes(this.needle)) return 'end';
    return blankLine >= 0 || nextNul >= 0 ? 'text' : frame.length < this.maxHeaderBytes ? 'more-to-come' : 'end';
  }
}
