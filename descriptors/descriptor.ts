import type { Knex } from 'knex';
import type { Duration } from '../beans/duration';
import type { EnvEntries, TransactionAttribute } from './model';

/** A file such as `./orders.ts` or `./beans.ts#Orders`, or the class, function or object itself. */
export type CodeSetting = string | object;

export interface BrokerOptions {
  url?: string | string[];
  profile?: 'activemq' | 'artemis' | 'rabbitmq' | 'embedded';
  virtualHost?: string;
  queueType?: 'classic' | 'quorum' | 'existing';
  heartbeat?: Duration;
  connectTimeout?: Duration;
  /** Bytes, or text such as `'16MB'`. */
  maxMessageSize?: number | string;
  /** The largest frame that the broker is set to take, if that is not its default. */
  maxFrameSize?: number | string;
  /** Has ActiveMQ convert a Java MapMessage, for `message.map()`. */
  mapMessages?: boolean;
  /** `ca`, `cert` and `key` are paths of PEM files. */
  tls?: { ca?: string; cert?: string; key?: string; passphrase?: string; servername?: string };
}

/** `embedded`, a `stomp://` or `stomp+ssl://` URL, several in failover order, or these with options. */
export type BrokerSetting = string | string[] | BrokerOptions;

/** `sqlite:FILE`, `better-sqlite3:FILE`, a `postgres://` URL, or a knex configuration. */
export type DatasourceSetting =
  | string
  | (Knex.Config & {
      preparedStatements?: boolean | 'all';
      isolationLevel?: 'read committed' | 'repeatable read' | 'serializable';
      lockTimeout?: Duration;
      schema?: string;
    });

/** A class's own names for these methods. */
export interface CallbackSetting {
  postConstruct?: string | string[];
  preDestroy?: string | string[];
  aroundInvoke?: string | string[];
}

/** A cron expression alone, or a cron expression or a period with its options. */
export type ScheduleSetting =
  | string
  | (({ cron: string; zone?: string } | { every: Duration }) & {
      missed?: 'once' | 'all' | 'skip';
      info?: string | number | boolean;
    });

export interface BeanSetting {
  kind?: 'message-driven' | 'stateless' | 'singleton';
  module?: CodeSetting;
  id?: string;
  enabled?: boolean;
  transactionType?: 'Container' | 'Bean';
  transactionAttribute?: TransactionAttribute;
  methods?: Record<string, TransactionAttribute>;
  timeout?: Duration;
  env?: EnvEntries;
  references?: Record<string, string>;
  interceptors?: CodeSetting[];
  excludeDefaultInterceptors?: boolean;
  methodInterceptors?: Record<
    string,
    | CodeSetting[]
    | { interceptors?: CodeSetting[]; excludeDefaultInterceptors?: boolean; excludeClassInterceptors?: boolean }
  >;
  callbacks?: CallbackSetting & { onTimeout?: string };
  schedule?: Record<string, ScheduleSetting | ScheduleSetting[]>;
  rateLimit?: { max?: number; per?: Duration; key?: string | string[] };
  asynchronous?: string | string[];
  lock?: 'write' | 'read' | 'none';
  locks?: Record<string, 'write' | 'read' | 'none'>;
  accessTimeout?: Duration;
  destination?: string | string[];
  formerly?: string | string[];
  selector?: string;
  subscription?: {
    name?: string;
    clientId?: string;
    javaSelector?: string;
    durable?: boolean;
    scope?: 'module' | 'instance';
  };
  concurrency?: number;
  prefetch?: number;
  redelivery?: {
    maxDeliveries?: number;
    delay?: Duration;
    multiplier?: number;
    maxDelay?: Duration;
    jitter?: number;
    maxAge?: Duration;
    maxHops?: number;
  };
  maxTimeout?: Duration;
  idempotencyKey?: string | string[];
  sendTo?: string;
  deadLetterTo?: string;
  acknowledge?: 'always' | 'onSuccess';
  exceptionHandler?: CodeSetting;
  pauseAfter?: { failures?: number; probeEvery?: Duration };
  paused?: boolean;
  batch?: { size?: number; maxWait?: Duration };
  dispatch?: { by?: string; methods?: Record<string, string>; otherwise?: 'deadLetter' | 'ignore' };
  state?: { key?: string | string[] };
  ordering?: {
    key?: string | string[];
    sequence?: string;
    first?: number;
    gapTimeout?: Duration;
    gapPolicy?: 'wait' | 'skip' | 'deadLetter';
  };
}

/** The keys of `mdb.yaml`, which docs/descriptor.md explains. Paths are relative to the working directory. */
export interface Descriptor {
  $schema?: string;
  name?: string;
  extends?: string | string[];
  broker?: BrokerSetting;
  startWithoutBroker?: boolean;
  datasource?: DatasourceSetting;
  migrations?: string;
  migrate?: 'auto' | 'verify';
  resources?: Record<string, CodeSetting>;
  env?: EnvEntries;
  destinations?: Record<string, string>;
  interceptors?: CodeSetting[];
  interceptorCallbacks?: Record<string, CallbackSetting>;
  applicationErrors?: Record<string, { rollback?: boolean; inherited?: boolean }>;
  shutdownTimeout?: Duration;
  retention?: Duration;
  propagate?: string | string[];
  history?: 'outcomes' | 'full' | 'off';
  beans?: Record<string, BeanSetting>;
}

export interface ReadOptions {
  /** What `${VAR}` stands for; `process.env` by default. */
  variables?: Record<string, string | undefined>;
  /** Replaces the descriptor's own, which is then not looked at. */
  broker?: BrokerSetting;
  /** Replaces the descriptor's own, which is then not looked at. */
  datasource?: DatasourceSetting;
  /** The caller has a connection of its own, so only the container's keys of the descriptor's datasource are read. */
  connected?: boolean;
  /** Keys laid over those of the descriptor's beans, by name. */
  beans?: Record<string, BeanSetting>;
  /** Throws on a selector that does not parse. */
  checkSelector?: (expression: string) => void;
  /** With `false`, the files of beans, resources, interceptors and migrations need not exist. */
  modules?: boolean;
}
