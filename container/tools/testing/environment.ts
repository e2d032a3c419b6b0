import type { Blueprint } from '../../app/blueprint';
import { startBroker, type EmbeddedBroker } from '../../transport/embedded';
import { adaptLogger } from '../../util/log-adapter';
import { ScopedLog, type Logger } from '../../util/logging';
import { Activity } from './activity';
import { TestClock } from './clock';
import { Loops } from './loops';
import { settingsOf, type LogEntry, type TestOptions } from './options';
import { Pace, type Paced } from './pace';
import { openTestDatabase, type TestDatabase } from './test-database';
import { isInStep, type Wiretap } from './wiretap';

export interface Member extends Pick<Paced, 'busyWith' | 'catchUp'> {
  readonly logs: LogEntry[];
  /** Undefined while its container is not running. */
  readonly liveWiretap: Wiretap | undefined;
}

/** What the containers of one test share: a broker, a clock, and a database for each module. */
export class Environment implements Paced {
  readonly activity = new Activity();
  readonly clock: TestClock;
  readonly loops: Loops;
  readonly pace: Pace;
  /** For what concerns every container. */
  readonly log: ScopedLog;
  private readonly members = new Set<Member>();
  private readonly ownLogger: Logger | undefined;
  private readonly databases = new Map<string, TestDatabase>();
  private broker: EmbeddedBroker | undefined;

  /** With `empty`, even a datasource that the options name starts with nothing in it. */
  constructor(
    private readonly options: TestOptions,
    private readonly empty: boolean,
  ) {
    const { patienceMs, loopLimit, startMs } = settingsOf(options);
    this.ownLogger = options.logger === undefined ? undefined : adaptLogger(options.logger);
    this.log = new ScopedLog(this.loggerFor(this.members));
    this.clock = new TestClock(2 * patienceMs, startMs);
    this.loops = new Loops(loopLimit);
    this.pace = new Pace(this, patienceMs);
  }

  loggerFor(members: Iterable<Member>): Logger {
    return {
      log: (entry) => {
        for (const { logs } of members) logs.push(entry);
        this.ownLogger?.log({ ...entry });
      },
    };
  }

  /** Resolves with the broker's URL. */
  async join(member: Member): Promise<string> {
    this.members.add(member);
    this.broker ??= await startBroker({ port: 0, now: () => this.clock.now(), log: this.log });
    return `stomp://127.0.0.1:${this.broker.port}`;
  }

  /** Containers of one module share its database, as they would in production. */
  async databaseOf(blueprint: Blueprint): Promise<TestDatabase> {
    const { name } = blueprint.model;
    if (!this.databases.has(name))
      this.databases.set(name, await openTestDatabase(blueprint, this.empty, this.log, this.options.scratch));
    return this.databases.get(name)!;
  }

  /** The last to leave closes everything. */
  async leave(member: Member): Promise<void> {
    if (this.members.size > 1) return void this.members.delete(member);
    this.clock.stop();
    this.activity.stop();
    this.loops.stop();
    await Promise.all([this.broker?.close(), ...[...this.databases.values()].map((database) => database.close())]);
  }

  busyWith(): string | undefined {
    const members = [...this.members];
    // Every member is asked, since asking also sends the acknowledgements that it has gathered.
    const busy = members.map((member) => member.busyWith()).find(Boolean);
    if (busy) return busy;
    const wiretaps = members.flatMap(({ liveWiretap }) => liveWiretap ?? []);
    if (wiretaps.length > 0 && !isInStep(this.broker!.stats(), wiretaps)) return 'messages are on their way';
    return this.clock.shortestLimitMs === undefined ? undefined : 'a request awaits its reply';
  }

  catchUp(): void {
    for (const member of this.members) member.catchUp();
  }
}
