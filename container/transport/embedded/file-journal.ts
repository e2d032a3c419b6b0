import { clearTimeout, setTimeout } from 'node:timers';
import { MdbError } from '../../../beans/errors';
import { atEndOfTurn } from '../../util/clock';
import { BrokerFile, type Statement } from './file';
import type { Journal, StoredMessage, StoredSubscription } from './journal';

/** How long changes gather while no receipt waits for them. */
const GATHER_MS = 20;
const ROWS_PER_STATEMENT = 500;

export interface Recovered {
  subscriptions: StoredSubscription[];
  messages: (StoredMessage & { redelivered: 0 | 1 })[];
}

/** The changes that one commit, and so one fsync, will cover. */
class Group {
  readonly added = new Map<number, StoredMessage>();
  readonly removed: number[] = [];
  readonly subscriptionChanges: Statement[] = [];
  readonly waiting: (() => void)[] = [];

  statements(): Statement[] {
    const statements = [...this.subscriptionChanges];
    const added = [...this.added.values()];
    for (let from = 0; from < added.length; from += ROWS_PER_STATEMENT) {
      const rows = added.slice(from, from + ROWS_PER_STATEMENT);
      statements.push([
        `INSERT INTO messages (position, queue, content) VALUES ${rows.map(() => '(?, ?, ?)').join()}`,
        rows.flatMap(({ position, queue, content }) => [position, queue, content]),
      ]);
    }
    if (this.removed.length > 0) statements.push(onMessages('DELETE FROM messages', this.removed));
    return statements;
  }
}

function onMessages(change: string, positions: number[]): Statement {
  return [`${change} WHERE position IN (SELECT value FROM json_each(?))`, [JSON.stringify(positions)]];
}

/** Group commit: what arrives while one group is being written forms the next. */
export class FileJournal implements Journal {
  private gathering: Group | undefined;
  private writing: Group | undefined;
  private timer: NodeJS.Timeout | undefined;
  private drained = Promise.resolve();
  /** After a failed write, or once closed. */
  private stopped = false;

  private constructor(
    private readonly file: BrokerFile,
    private readonly onFailure: (cause: Error) => void,
  ) {}

  static async open(path: string, onFailure: (cause: Error) => void): Promise<[FileJournal, Recovered]> {
    const file = await BrokerFile.open(path);
    try {
      const subscriptions = await file.query<StoredSubscription>('SELECT queue, topic, selector FROM subscriptions');
      // Deliveries are recorded only by a clean stop. After any other, every message may have been delivered.
      const messages = await file.query<Recovered['messages'][number]>(
        'SELECT position, queue, content, redelivered OR running AS redelivered FROM messages, broker ORDER BY position',
      );
      await file.query('UPDATE broker SET running = 1');
      return [new FileJournal(file, onFailure), { subscriptions, messages }];
    } catch (cause) {
      await file.close();
      const reason = (cause as Error).message;
      throw new MdbError('MDB_BROKER_FILE', `The embedded broker cannot read ${path}: ${reason}`, { cause });
    }
  }

  add(message: StoredMessage): void {
    this.group().added.set(message.position, message);
  }

  remove(position: number): void {
    const { added, removed } = this.group();
    if (!added.delete(position)) removed.push(position);
  }

  addSubscription({ queue, topic, selector }: StoredSubscription): void {
    this.group().subscriptionChanges.push(['INSERT INTO subscriptions VALUES (?, ?, ?)', [queue, topic, selector]]);
  }

  removeSubscription(queue: string): void {
    this.group().subscriptionChanges.push(['DELETE FROM subscriptions WHERE queue = ?', [queue]]);
  }

  whenWritten(act: () => void): void {
    if (this.stopped) return;
    const group = this.gathering ?? this.writing;
    if (!group) return act();
    if (group.waiting.push(act) === 1) atEndOfTurn(() => this.startWriting());
  }

  async close(delivered: number[]): Promise<void> {
    try {
      do {
        this.startWriting();
        await this.drained;
      } while (this.gathering && !this.stopped);
      if (this.stopped) return;
      await this.file.write([
        onMessages('UPDATE messages SET redelivered = 1', delivered),
        ['UPDATE broker SET running = 0'],
      ]);
    } finally {
      this.stopped = true;
      clearTimeout(this.timer);
      await this.file.close();
    }
  }

  private group(): Group {
    if (!this.gathering) {
      this.gathering = new Group();
      this.timer = setTimeout(() => this.startWriting(), GATHER_MS);
    }
    return this.gathering;
  }

  private startWriting(): void {
    if (this.gathering && !this.writing && !this.stopped) this.drained = this.drain();
  }

  private async drain(): Promise<void> {
    while ((this.writing = this.gathering)) {
      clearTimeout(this.timer);
      this.gathering = undefined;
      try {
        await this.file.write(this.writing.statements());
      } catch (cause) {
        this.stopped = true;
        return this.onFailure(cause as Error);
      }
      for (const act of this.writing.waiting) act();
    }
  }
}
