export type {
  BatchListener,
  ExceptionHandler,
  Interceptor,
  Invocation,
  Lifecycle,
  MessageListener,
  ResourceContext,
  ResourceFactory,
} from './bean';
export type {
  BeanProxy,
  Beans,
  Context,
  Destinations,
  Env,
  MessageDrivenContext,
  ModuleAccess,
  Resources,
  SendOptions,
  State,
  TransactionStatus,
  UserTransaction,
} from './context';
export type { Duration } from './duration';
export type { Log } from './log';
export type { Message } from './message';
export type { Counter, Gauge, Histogram, Metrics } from './metrics';
export type { Pool } from './pool';
export type { Timer } from './timers';
