import type { Knex } from 'knex';
import type { Context, Env, MessageDrivenContext, State } from './context';
import type { Log } from './log';
import type { Message } from './message';
import type { Pool } from './pool';
import type { Timer } from './timers';

/** A bean may keep the context from `postConstruct`. It joins whichever call later uses it, like an injected one in Java. */
export interface Lifecycle {
  postConstruct?(ctx: Context): unknown;
  preDestroy?(ctx: Context): unknown;
}

/** Both methods run in the delivery's transaction. If they throw or call `setRollbackOnly`, it rolls back. */
export interface ExceptionHandler<S = State, Key extends string | string[] = string> {
  onSuccess?(message: Message, ctx: MessageDrivenContext<S, Key>): unknown;
  /**
   * Called after the listener has thrown and its work has been undone. After an application error with
   * `rollback: false`, the work is kept. Return to consume the message, or throw to roll back.
   */
  onException?(error: unknown, message: Message, ctx: MessageDrivenContext<S, Key>): unknown;
}

export interface ListenerCallbacks<S = State, Key extends string | string[] = string>
  extends Lifecycle, ExceptionHandler<S, Key> {
  /** Called when a timer that the bean has set through `ctx.timers` is due. */
  onTimeout?(timer: Timer, ctx: MessageDrivenContext<S, Key>): unknown;
  /** In a bean with `batch`, return true to give this message a transaction of its own. */
  runsAlone?(message: Message): boolean;
  /** Called after the commit, with no transaction. A failure is logged and undoes nothing, and a crash can skip the call. */
  afterCommit?(messages: Message[], ctx: Context): unknown;
}

export interface MessageListener<S = State, Key extends string | string[] = string> extends ListenerCallbacks<S, Key> {
  /** A returned value is sent to the bean's `sendTo`, if it has one. */
  onMessage(message: Message, ctx: MessageDrivenContext<S, Key>): unknown;
}

export interface BatchListener extends ListenerCallbacks {
  onMessages(messages: Message[], ctx: MessageDrivenContext): unknown;
}

export interface Invocation {
  readonly bean: string;
  readonly method: string;
  readonly target: object;
  /** The arguments, without `ctx`. An interceptor may change them. */
  args: unknown[];
  /** Where the interceptors of this one call can leave things for each other. */
  readonly data: Record<string, unknown>;
  /** Runs the rest of the chain, then the method. */
  proceed(): Promise<unknown>;
}

export interface Interceptor extends Lifecycle {
  /** `invocation.target` is the bean. The bean's own callback runs when this calls `proceed()`, or else after this returns. */
  postConstruct?(ctx: Context, invocation?: Invocation): unknown;
  preDestroy?(ctx: Context, invocation?: Invocation): unknown;
  aroundInvoke(invocation: Invocation, ctx: Context): unknown;
}

export interface ResourceContext {
  /** Joins the transaction of whichever bean is calling. */
  readonly db: Knex;
  /** The driver's pool, which joins that transaction too. */
  readonly pool: Pool;
  readonly env: Env;
  readonly log: Log;
}

/** Makes an entry of `ctx.resources`. At stop, the container calls its `Symbol.asyncDispose`, `Symbol.dispose`, `dispose` or `close`. */
export type ResourceFactory<Resource = unknown> = (ctx: ResourceContext) => Resource | Promise<Resource>;
