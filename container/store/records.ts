import type { Field } from '../../descriptors/model';
import type { Envelope } from '../transport/contract';

// What the store takes and gives. Times are epoch milliseconds, and keys are hex.

/** `method` is empty for the bean itself, and otherwise names one that the container calls for timers and calls. */
export interface ConsumerName {
  module: string;
  bean: string;
  method: string;
}

/** What stored work belongs to. Other rows carry its id, so its name can change. It is never deleted. */
export interface ConsumerRecord extends ConsumerName {
  id: number;
  /** Goes into the hashes of its ordering keys in place of its name. It never changes. */
  seed: [string, string];
  /** It is a name that `forEachMessage` has been called with. */
  polled: boolean;
  /** Undefined until an operator has paused or resumed it. */
  paused: boolean | undefined;
  /** That of the last container that ran it. */
  retentionMs: number | undefined;
  /** The `ordering` that gave its stored messages their places. Undefined until a container has run it. */
  ordering: string | undefined;
  /** When that took over from an ordering that counted other numbers, or none. */
  orderingChangedAt: number | undefined;
}

/** The keys of a descriptor that shape what is stored for one destination of a bean. */
export interface SourceSettings {
  idempotencyKey?: Field | Field[] | undefined;
  selector?: string | undefined;
  /** `module` is the module's name as the broker knows it. */
  subscription?: {
    module: string;
    name: string;
    durable: boolean;
    scope: 'module' | 'instance';
    clientId?: string;
    /** The broker knows it under a name that goes with its selector. */
    forSelector?: true;
  };
  ordering?: string;
  /** For a destination under `formerly`, its present name. */
  renamedTo?: string;
}

/** Goes into the keys of messages in place of any name. Sources with the same one recognise each other's messages. */
export type KeySpace = [module: string, bean: string, destination: string, salt: string];

/** That a consumer has taken messages from a destination, under certain settings. */
export interface SourceRecord {
  id: number;
  consumer: number;
  destination: string;
  /** Unique among sources, so that two containers cannot add the same one twice. */
  signature: string;
  /** Undefined for one that an upgrade knew only from its messages. */
  settings: SourceSettings | undefined;
  keySpace: KeySpace;
  /** Since when no container has used it. */
  retiredAt: number | undefined;
  /** Its durable subscription has been emptied or given up. */
  drained: boolean;
}

export type NewSource = Omit<SourceRecord, 'id' | 'retiredAt' | 'drained'>;

/** What a consumer has in the store, each counted up to a limit. */
export interface Holdings {
  waiting: number;
  dead: number;
  /** Those that the bean has set. A schedule comes and goes with its descriptor. */
  timers: number;
  /** Those of numbered sequences. One in arrival order can start again. */
  cursors: number;
  /** The open ones. */
  processes: number;
}

/** What a container finds out about a consumer every second. */
export interface ConsumerPoll {
  paused: boolean | undefined;
  /** How often an operator has resumed it. */
  resumes: number;
  /** Whether any of its messages is stored, as waiting or dead. */
  hasStored: boolean;
  /** When the first of its stored messages is due. */
  dueAt: number | undefined;
}

/** When deliveries started, and how many, oldest first. */
export type Starts = [at: number, count: number][];

/** One value of a `rateLimit.key`. */
export interface RateLine {
  starts: Starts;
  /** The first two messages that wait for it, by when they were received. */
  waiting: { key: string; receivedAt: number }[];
}

/** A message's bytes, and what must survive with them. */
export interface Content extends Envelope {
  brokerId?: string | undefined;
  defect?: string | undefined;
}

export interface AttemptCounts {
  /** Failed attempts. */
  attempts: number;
  deferrals: number;
  timeouts: number;
  /** How often in a row its mark was left behind by a container that died. */
  crashCount: number;
  receivedAt: number;
}

/** The values of an ordering key's fields, and their hash, which names the line that such messages wait in. */
export interface OrderingKey {
  line: string;
  fields: unknown[];
}

export interface SequencePosition {
  line: string;
  /** Unknown until assigned, where the order is that of arrival. */
  sequence: number | undefined;
}

/** The texts of a state key's fields, and the id that is hashed from them. */
export interface ProcessKey {
  id: string;
  fields: string[];
}

export interface StoredProcess {
  /** Counts its changes. 0 for a key that has no process. */
  version: number;
  /** JSON, while it is open. */
  state: string | undefined;
  completedAt: number | undefined;
}

/** `unused`: no process has begun after all. */
export type ProcessChange = { state: string } | 'completed' | 'unused';

export interface OpenProcess {
  fields: string[];
  startedAt: number;
  /** JSON. */
  state: string;
}

/** What the inbox is told of a message. */
export interface InboxRecord {
  key: string;
  sourceId: number;
  /** The destination that its consumer listens to. */
  source: string;
  /** Where it was sent, if `source` is a wildcard. */
  realDestination?: string | undefined;
  id: string | undefined;
  /** Of its body. Undefined where another body under the same id is still a duplicate. */
  digest?: number | undefined;
  content: Content;
  counts: AttemptCounts;
  position?: SequencePosition | undefined;
  /** The id of its process. */
  process?: string | undefined;
  /** For a firing, names the timer whose cancel removes it. The store sets it. */
  timer?: string | undefined;
  /** The rate key in whose line it is stored. */
  waitsUnder?: string | undefined;
  /** It is stored, and carries this container's mark. */
  marked: boolean;
}

export interface Verdict {
  state: 'waiting' | 'dead';
  /** Null for a message that waits for something other than time. */
  dueAt: number | null;
  counts: AttemptCounts;
  reason?: string | undefined;
  error?: string | undefined;
  keepMark?: boolean;
  /** The rate key in whose line it is to wait. If it waits there already, it keeps its place. */
  waitsUnder?: string;
}

export type MessageState = 'done' | 'waiting' | 'dead';

export interface Sighting {
  state: MessageState;
  /** The container whose mark it carries. */
  markedBy: string | undefined;
  digest: number | undefined;
}

/** A waiting message, without its content. */
export interface DueMessage {
  key: string;
  sourceId: number;
  source: string;
  id: string | undefined;
  dueAt: number;
  crashCount: number;
  line: string | undefined;
  process: string | undefined;
  bytes: number;
  waitsUnder: string | undefined;
}

/** A waiting message or a dead letter. */
export interface StoredMessage {
  key: string;
  sourceId: number;
  source: string;
  content: Content;
  counts: AttemptCounts;
  sequence: number | undefined;
  waitsUnder: string | undefined;
}

/** Where a stored message is to stand. `dueAt` counts only for one that waits with no time. */
export interface Placing {
  key: string;
  position: SequencePosition | undefined;
  dueAt: number | null;
}

export interface WaitingMessage {
  messageId: string | null;
  destination: string;
  /** Null for a message that waits for its turn rather than for a time. */
  dueAt: number | null;
  attempts: number;
  deferrals: number;
  /** The values of its ordering key's fields. */
  key: unknown[] | null;
  sequence: number | null;
  reason: string | null;
}

export interface LastProcessed {
  messageId: string | undefined;
  destination: string;
  at: Date;
}

export interface DeadLetter {
  /** Names this dead letter to `show`, `replay` and `purge`. */
  key: string;
  bean: string;
  messageId: string | null;
  destination: string;
  reason: string;
  /** The stack of the last error and of its causes. */
  error: string | null;
  deliveryCount: number;
  firstReceivedAt: Date;
  diedAt: Date;
}

export interface DeadLetterDetail extends DeadLetter {
  headers: Record<string, string>;
  body: Buffer;
}

/** A bean's dead letters that died of one cause. */
export interface DeadLetterGroup {
  bean: string;
  /** Their reason, with `*` for its numbers and ids if those vary. The filter `cause` takes it. */
  cause: string;
  /** The reason of the latest. */
  reason: string;
  count: number;
  firstDiedAt: Date;
  lastDiedAt: Date;
}

/** A dead letter must pass every part that is given. */
export interface DeadLetterFilter {
  bean?: string;
  /** A dead letter's key, or its message's id. */
  id?: string;
  /** Any of these keys or message ids. An empty list selects nothing. */
  ids?: readonly string[];
  /** Text that the reason contains, in the same letter case. */
  reason?: string;
  /** The `cause` of one of the groups. */
  cause?: string;
  /** It died at this time or later. */
  since?: Date;
  /** It died before this time. */
  until?: Date;
}

export interface DeadLetterQuery extends DeadLetterFilter {
  /** A key, or text that the message's id or the reason contains. */
  search?: string;
}

export interface Paging {
  limit?: number;
  offset?: number;
  newestFirst?: boolean;
}

/** The present state of a message that was once a dead letter. The reason is from after its replay. */
export interface Standing {
  key: string;
  state: MessageState;
  reason: string | null;
}

export interface Cursor {
  /** Undefined for a line that has no cursor yet. */
  next: number | undefined;
  /** In arrival order, the highest number among the line's waiting and dead messages. */
  last: number;
}

/** Inclusive. */
export interface NumberRange {
  from: number;
  to: number;
}

export interface Gap {
  bean: string;
  /** The values of the ordering key's fields. */
  key: unknown[];
  /** Inclusive ranges of the numbers that hold up the messages waiting behind them. */
  missing: { from: number; to: number }[];
  /** The numbers among those that did arrive and are dead letters. */
  dead: number[];
}

/** A line whose next number is a dead letter, or has not come while later ones wait. */
export interface StalledLine extends OrderingKey {
  next: number;
  /** The key of the dead letter that has that number. */
  deadKey: string | undefined;
  /** When that died, or else when a message that waits was received. */
  since: number;
}

/** A timer that does not repeat is `fired` from when it enters the inbox until it has left it. */
export type TimerKind = 'once' | 'repeating' | 'schedule' | 'fired';

export interface TimerGroup {
  consumer: number;
  kind: TimerKind;
}

export interface NewTimer extends TimerGroup {
  name: string;
  /** The id of the process that it belongs to. */
  process?: string | undefined;
  dueAt: number;
  /** JSON: when it repeats. */
  rules: string | null;
  /** JSON. */
  info: string | null;
  /** JSON: the headers of its firings. */
  headers: string | null;
}

export interface StoredTimer extends NewTimer {
  /** The first rule that has still to run at `dueAt`. */
  nextRule: number;
  /** Set while `dueAt` is an operator's extra run: the time that was due before. */
  resumeAt: number | null;
}

/** A schedule, a timer, and a timer of each process may have the same name. */
export interface TimerName {
  consumer: number;
  name: string;
  schedule?: boolean;
  process?: string | undefined;
}

/** Which unfinished firing of a timer stays when the timer is set again or cancelled. */
export interface SparedFiring {
  /** The firing that asks. */
  own?: string | undefined;
  /** One that has started, since outside a transaction it cannot be undone. */
  started: boolean;
}

/** A message that never meets a broker: a timer's firing, or an asynchronous call. */
export interface LocalMessage {
  record: InboxRecord;
  dueAt: number;
}

/** Where a due timer goes on to, and the run that it makes, unless that is skipped. */
export interface TimerStep {
  dueAt: number;
  nextRule: number;
  firing?: LocalMessage;
}

/** An attempt or a send, as `history: full` keeps it. */
export interface HistoryEvent {
  /** Null for a send that no bean made. */
  bean: string | null;
  /** Undefined for a send. */
  key: string | undefined;
  id: string | undefined;
  content: Envelope;
  /** Of its content, only its place in its conversation is kept. */
  withoutContent?: boolean;
  /** When a delayed send leaves. The event has that time, and not the present one. */
  dueAt?: number | undefined;
  outcome: string;
  deliveryCount: number;
  states: readonly string[];
  reason?: string | undefined;
  error?: string | undefined;
}

export interface PastEntry {
  bean: string | null;
  messageId: string | null;
  conversation: string | null;
  causedBy: string | null;
  destination: string;
  /** In microseconds. */
  stamp: number;
  reason: string | null;
}

/** What became of one message at one bean. */
export interface PastOutcome extends PastEntry {
  key: string;
  /** It was a timer's firing or an asynchronous call. */
  ofMethod: boolean;
  state: MessageState;
  attempts: number;
  deferrals: number;
  parked: boolean;
}

export interface PastEvent extends PastEntry {
  /** Names it to `contents`. */
  ref: string;
  /** The message's key, for an attempt. */
  key: string | null;
  outcome: string;
  deliveryCount: number;
  states: string[];
  error: string | null;
  /** Of its content, in bytes. 0 if that has been erased. */
  size: number;
}

export interface Outgoing extends Envelope {
  /** When a delayed message may leave; 0 for at once. */
  dueAt: number;
  /** The id of the bean that sent it, for history. */
  sender?: string | undefined;
  /** The name under `destinations` that it was sent to. A delayed send follows that name. */
  alias?: string | undefined;
}

/** An id alone does not name a row, since a database that has gone back in time gives it again. */
export interface OutboxRow {
  id: number;
  createdAt: number;
}

export interface OutboxPage {
  rows: OutboxRow[];
  messages: Envelope[];
  /** A limit was reached, so more may be ready. */
  full: boolean;
}

export interface OutboxBacklog {
  destination: string;
  count: number;
  /** Since when the longest-waiting message has been ready to leave. */
  readySince: number;
}

export interface DelayedSend {
  /** Names this send to `discard`. */
  key: string;
  destination: string;
  dueAt: number;
  headers: Record<string, string>;
}

export interface WaitingSend {
  /** Names this send to `retry` and `discard`. */
  key: string;
  messageId: string | null;
  destination: string;
  sentAt: Date;
  /** For a delayed send, when it may leave. */
  dueAt: Date | null;
  /** Of its body and headers, in bytes. */
  size: number;
  /** The broker's last answer. The later sends to its destination wait behind it. */
  refusal: string | null;
}

/** What a container says of itself. */
export interface ContainerCard {
  id: string;
  host: string;
  /** Process ids mean the same only to processes with the same value of this. */
  processSpace: string;
  pid: number;
  startedAt: number;
  /** The ids of what it consumes for. */
  serves: { consumers: number[]; sources: number[] };
  /** The one part that changes from beat to beat. */
  report?: ContainerReport | undefined;
}

/** How a container's beans are doing. */
export interface ContainerReport {
  /** By name. `finished` counts the messages of its deliveries since the container started. */
  beans: Record<string, { state: string; finished: number; buffered: number; lagMs: number | null }>;
  /** The depths of the queues that it reads, if the broker tells them. */
  queues: Record<string, number>;
}

export interface ContainerRecord extends ContainerCard {
  /** The time of its last beat. */
  heardAt: number;
  module: string;
}

/** What a heartbeat reads back. */
export interface Beat {
  /** The database's. */
  time: number;
  /** Those of the module, this one included. */
  containers: (Pick<ContainerCard, 'id' | 'processSpace' | 'pid'> & { beats: number })[];
  /** By lease, the container that holds it. */
  holders: Map<string, string>;
  /** A message carries the mark of a container that has gone. */
  hasOrphans: boolean;
}

/** The database has lost commits that it had confirmed between these times. */
export interface LostCommits {
  from: Date;
  to: Date;
}

export interface Pulse {
  /** The new count. Undefined if the count was absent or too low, and has been left so. */
  count: number | undefined;
  /** When it was last raised before. */
  lastAt: number | undefined;
  keysMissing: boolean;
  lost: LostCommits | undefined;
}

/** The schedules that one container was deployed with. */
export interface ScheduleVersion {
  container: string;
  digest: string;
  /** The ids of the beans that it has disabled. */
  disabled: string[];
  since: number;
}

/** Ties one file of a module to an entry of knex's history. */
export interface MigrationName {
  module: string;
  file: string;
  digest: string;
  recordedAs: string;
}
