export {
  BeanError,
  ConcurrentAccessTimeoutError,
  IllegalLoopbackError,
  IllegalStateError,
  MdbError,
  NoSuchBeanError,
  NotSupportedError,
  RollbackError,
  TransactionRequiredError,
  TransactionRolledBackError,
  UndecodableMessageError,
} from '../beans/errors';
export type {
  BatchListener,
  BeanProxy,
  Beans,
  Context,
  Counter,
  Destinations,
  Duration,
  Env,
  ExceptionHandler,
  Gauge,
  Histogram,
  Interceptor,
  Invocation,
  Lifecycle,
  Log,
  Message,
  MessageDrivenContext,
  MessageListener,
  Metrics,
  ModuleAccess,
  Pool,
  ResourceContext,
  ResourceFactory,
  Resources,
  SendOptions,
  State,
  Timer,
  UserTransaction,
} from '../beans';
export { DescriptorError, type Descriptor } from '../descriptors';
export type { HistoryEntry } from './app/administration/history';
export { modulePool } from './transactions/data-layers/pools';
export type { Application, StartOptions } from './app/application';
export type { Overrides } from './app/blueprint';
export { deploy } from './deploy';
export type { Health } from './app/health';
export { compileSelector, type SelectorProperties } from './transport/selector';
export type { DeadLetter } from './store/records';
export type { Gap, LostCommits } from './store/records';
