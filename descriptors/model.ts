import type { Knex } from 'knex';
import type { Callbacks } from './callbacks';

/** Where a descriptor says something, so that a later error can point at it. */
export interface Origin {
  file: string;
  line?: number;
}

export interface Problem extends Origin {
  severity: 'error' | 'warning';
  bean?: string;
  cause: string;
  remedy: string;
}

/** User code: an export of a file (by absolute path), or the value itself in a descriptor given as an object. */
export type CodeRef = ({ path: string; exportName?: string } | { value: unknown }) & { origin: Origin };

export type TransactionAttribute = 'Required' | 'RequiresNew' | 'Supports' | 'NotSupported' | 'Mandatory' | 'Never';

export type EnvEntries = Record<string, string | number | boolean>;

/** `headers.NAME` or `body.PATH`. */
export type Field = string;

export interface BrokerModel {
  /** `embedded://127.0.0.1:PORT` alone, or `stomp://` and `stomp+ssl://` addresses in failover order. */
  urls: string[];
  /** Otherwise chosen from the broker's `server` header. */
  profile?: 'activemq' | 'artemis' | 'rabbitmq' | 'embedded';
  virtualHost?: string;
  /** RabbitMQ: how `/queue/NAME` is declared, or `existing` for queues that someone else declares. */
  queueType?: 'classic' | 'quorum' | 'existing';
  heartbeatMs: number;
  connectTimeoutMs: number;
  maxMessageBytes: number;
  /** The broker's own limit, where it is not the one that its version is shipped with. */
  maxFrameBytes?: number | undefined;
  mapMessages?: boolean;
  /** Absolute paths of PEM files. */
  tls?: { ca?: string; cert?: string; key?: string; passphrase?: string; servername?: string };
  origin: Origin;
}

export interface DatasourceModel {
  dialect: 'sqlite' | 'postgres' | 'mysql';
  /** For SQLite, `connection` is `{ filename }` with an absolute path or `:memory:`. */
  knex: Knex.Config;
  /** The PostgreSQL schema of the `mdb_` tables, if the descriptor names one. */
  schema?: string;
  /** `true` prepares the container's statements, and `all` the beans' too. */
  preparedStatements: boolean | 'all';
  /** For the transactions that ask for none. */
  isolationLevel?: 'read committed' | 'repeatable read' | 'serializable' | undefined;
  /** How long an inner transaction waits for a lock. */
  lockTimeoutMs: number;
  origin: Origin;
}

export interface RedeliveryModel {
  maxDeliveries: number;
  delayMs: number;
  multiplier: number;
  maxDelayMs: number;
  jitter: number;
  maxAgeMs: number;
  maxHops: number;
}

export interface OrderingModel {
  key: Field[];
  sequence?: Field;
  first: number;
  /** Set unless the policy is `wait`. */
  gapTimeoutMs?: number;
  gapPolicy: 'wait' | 'skip' | 'deadLetter';
}

export interface DispatchModel {
  by: Field;
  /** By type. */
  methods: Map<string, string>;
  otherwise: 'deadLetter' | 'ignore';
}

export interface StateModel {
  /** As it is written, since `ctx.stateKey` has the same form. */
  key: Field | Field[];
}

export type ScheduleModel = ({ cron: string; zone: string } | { everyMs: number }) & {
  missed: 'once' | 'all' | 'skip';
  info?: string | number | boolean;
};

export type MethodKey = 'methods' | 'methodInterceptors' | 'schedule' | 'asynchronous' | 'locks' | 'dispatch';

export type LockType = 'write' | 'read' | 'none';

/** How a listener's messages are delivered, and any bean's timers and asynchronous calls. */
export interface DeliveryModel {
  concurrency: number;
  redelivery: RedeliveryModel;
  maxTimeoutMs: number;
  deadLetterTo?: string;
  startPaused: boolean;
  rateLimit?: { max: number; perMs: number; key?: Field[] };
}

export interface CommonBeanModel extends DeliveryModel {
  name: string;
  /** Scopes stored state; the name unless the descriptor gives one. */
  id: string;
  module: CodeRef;
  transactionType: 'Container' | 'Bean';
  /** For methods that `methods` does not name, with any `*` entry folded in. A listener's is that of `onMessage`. */
  transactionAttribute: TransactionAttribute;
  methods: Record<string, TransactionAttribute>;
  /** The whole chain, outermost first, with the module's defaults and every exclusion applied. */
  interceptors: CodeRef[];
  /** Whole chains that replace `interceptors` for single methods. */
  methodInterceptors: Record<string, CodeRef[]>;
  callbacks?: Callbacks;
  /** The module's, by the interceptor's name. */
  interceptorCallbacks: Map<string, Callbacks>;
  /** Where the descriptor names single methods, to check them against the class. */
  namedMethods: { key: MethodKey; name: string; origin: Origin }[];
  /** By method. */
  schedules: Record<string, ScheduleModel[]>;
  /** Names that this bean may pass to `lookup`, and the beans they stand for. */
  references: Record<string, string>;
  /** The module's entries, overlaid with the bean's. */
  env: EnvEntries;
  timeoutMs: number;
  origin: Origin;
}

export interface ListenerModel extends CommonBeanModel {
  kind: 'message-driven';
  /** For `onTimeout` and the scheduled methods, where `methods` does not name them. */
  timerAttribute: TransactionAttribute;
  /** Broker names, with aliases resolved, as in `sendTo` and `deadLetterTo`. */
  destinations: string[];
  /** Those of `destinations` that are earlier names of the first. */
  formerly: string[];
  /** The module's `broker.maxMessageSize`, which bounds a body once it is unpacked. */
  maxMessageBytes?: number;
  prefetch?: number;
  selector?: string;
  subscription: { name?: string; clientId?: string; durable: boolean; scope: 'module' | 'instance' };
  /** A list has two fields or more. */
  idempotencyKey?: Field | Field[];
  sendTo?: string;
  acknowledge: 'always' | 'onSuccess';
  exceptionHandler?: CodeRef;
  pauseAfter?: { failures: number; probeEveryMs: number };
  batch?: { size: number; maxWaitMs: number };
  ordering?: OrderingModel;
  dispatch?: DispatchModel;
  state?: StateModel;
}

export interface SessionBeanModel extends CommonBeanModel {
  kind: 'stateless' | 'singleton';
  /** Method names, or `*` for all. */
  asynchronous: string[];
  /** For methods that `locks` does not name. */
  lock: LockType;
  locks: Record<string, LockType>;
  accessTimeoutMs: number;
}

export type BeanModel = ListenerModel | SessionBeanModel;

/** A valid descriptor with every default filled in, every path absolute and every duration in milliseconds. */
export interface ModuleModel {
  name: string;
  /** The descriptor's folder; the working directory for a descriptor given as an object. */
  directory: string;
  /** Every descriptor file read, for a watcher. */
  files: string[];
  broker: BrokerModel;
  startWithoutBroker: boolean;
  datasource: DatasourceModel;
  migrations?: { directory: string; origin: Origin };
  migrate: 'auto' | 'verify';
  resources: Record<string, CodeRef>;
  env: EnvEntries;
  /** Aliases, such as `jms/Orders`, and the broker names they stand for. */
  destinations: Record<string, string>;
  /** By constructor name. */
  applicationErrors: Record<string, { rollback: boolean; inherited: boolean }>;
  shutdownTimeoutMs: number;
  /** How long the inbox remembers a finished message. */
  retentionMs: number;
  /** Names of headers. */
  propagate: string[];
  history: 'outcomes' | 'full' | 'off';
  /** Enabled beans only. */
  beans: BeanModel[];
  /** The ids of the others, which another container of the module may have enabled. */
  disabledIds: string[];
  warnings: Problem[];
}
