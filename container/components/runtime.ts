import type { Resources } from '../../beans/context';
import type { Metrics } from '../../beans/metrics';
import type { Timers } from '../../beans/timers';
import type { ModuleModel } from '../../descriptors/model';
import type { Clock } from '../util/clock';
import type { ScopedLog } from '../util/logging';
import type { Store } from '../store/contract';
import type { Composer } from './sending/composer';
import type { Transport } from '../transport/contract';
import type { Datasource, Scope } from '../transactions/scope';
import type { Transaction } from '../transactions/transaction';
import type { ModulePools } from '../transactions/data-layers/pools';
import type { ScopedKnex } from '../transactions/data-layers/scoped-knex';

/** What a deployed module provides to the code of its beans. */
export interface Runtime {
  readonly model: ModuleModel;
  readonly datasource: Datasource;
  readonly store: Store;
  readonly knex: ScopedKnex;
  readonly pools: ModulePools;
  readonly composer: Composer;
  readonly transport: Transport;
  readonly resources: Resources;
  readonly clock: Clock;
  readonly log: ScopedLog;
  readonly metrics: Metrics;
  /** Absent in a module that has no timers, schedules or asynchronous methods. */
  scheduling?: Scheduling | undefined;
  /** Throws `NoSuchBeanError` unless a session bean has this name. */
  sessionBean(name: string): Callable;
}

export interface Scheduling {
  /** Undefined if the bean has no `onTimeout`. */
  timersOf(bean: string, scope: () => Scope): Timers | undefined;
  /** Cancels those of one process, but for the firing that asks. */
  cancelTimersOf(bean: string, process: string, transaction: Transaction, own: string): Promise<void>;
  /** Stores the call with the caller's transaction. Undefined if the method is not asynchronous. */
  callLater(caller: Scope, bean: string, method: string, args: unknown[]): Promise<void> | undefined;
}

export interface Callable {
  call(caller: Scope, method: string, args: unknown[]): Promise<unknown>;
}
