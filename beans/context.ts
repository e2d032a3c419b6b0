import type { Knex } from 'knex';
import type { Duration } from './duration';
import type { Log } from './log';
import type { Metrics } from './metrics';
import type { Pool } from './pool';
import type { Timers } from './timers';

/* eslint-disable @typescript-eslint/no-empty-object-type -- applications fill these in by module augmentation */
/** Augment it with your session beans, by name, to give `lookup` its types. */
export interface Beans {}
/** Augment it with the type of body that each destination or alias takes. One that is not listed takes any body. */
export interface Destinations {}
/* eslint-enable @typescript-eslint/no-empty-object-type */

/** What the descriptor's resource factories make. Augment it to give them types. */
export interface Resources {
  readonly [name: string]: unknown;
}

/** The descriptor's `env` entries. Augment it to give them types. */
export interface Env {
  readonly [name: string]: string | number | boolean | undefined;
}

/** What `ctx.state` holds. Augment it, or give `MessageDrivenContext` a type argument for each bean. */
export interface State {
  [name: string]: unknown;
}

export interface SendOptions {
  /** Unique by default. A receiving bean drops a repeat, and makes a dead letter of another body under the same id. */
  id?: string;
  /** Every value arrives as a string. */
  headers?: Readonly<Record<string, string | number | boolean | undefined>>;
  correlationId?: string;
  replyTo?: string;
  /** How long the message waits in the outbox, counted from the call and not from the commit. */
  delay?: Duration;
  /** When the message is to leave, in place of `delay`. */
  at?: Date;
  /** How long until the message expires, counted from the call and not from the commit. */
  ttl?: Duration;
  /** 0 to 9. Not every broker delivers by priority. */
  priority?: number;
  /** With false, the broker may lose the message when it restarts. */
  persistent?: boolean;
  /** Sends the body, a flat object, as a MapMessage for a Java consumer on ActiveMQ. */
  mapMessage?: boolean;
  /** A knex transaction, or a pg or mysql2 connection after its BEGIN. The send commits or rolls back with it. */
  transaction?: object;
}

type BodyFor<To> = To extends keyof Destinations ? Destinations[To] : unknown;

/** A string is sent as text, a Buffer as bytes, anything else as JSON. */
export type Send<Result = void, Options = SendOptions> = [keyof Destinations] extends [never]
  ? (destination: string, body: unknown, options?: Options) => Promise<Result>
  : <To extends keyof Destinations | (string & {})>(
      destination: To,
      body: BodyFor<To>,
      options?: Options,
    ) => Promise<Result>;

/** What `ctx` and `app` have in common, for a function that takes either. */
export interface ModuleAccess {
  readonly db: Knex;
  readonly send: Send<unknown>;
  readonly lookup: Lookup;
}

/** A session bean as its callers see it: each method without `ctx`, and asynchronous. */
export type BeanProxy<Bean> = {
  [
    Name in keyof Bean as Bean[Name] extends (...args: never[]) => unknown
      ? Exclude<Name, 'postConstruct' | 'preDestroy' | 'ejbCreate' | 'ejbRemove'>
      : never
  ]: Bean[Name] extends (ctx: never, ...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

export interface Lookup {
  <Name extends keyof Beans>(name: Name): BeanProxy<Beans[Name]>;
  <Bean = Record<string, (ctx: Context, ...args: unknown[]) => unknown>>(name: string): BeanProxy<Bean>;
}

export type TransactionStatus = 'no-transaction' | 'active' | 'marked-rollback';

export interface UserTransaction {
  begin(): Promise<void>;
  /** Rejects with a `RollbackError` if the transaction was marked for rollback, or the database refused to commit. */
  commit(): Promise<void>;
  rollback(): Promise<void>;
  setRollbackOnly(): void;
  readonly status: TransactionStatus;
}

type NoJson = symbol | ((...args: never[]) => unknown);

/** What is left of a value after `JSON.stringify` and `JSON.parse`: a Date is a string, and methods are gone. */
export type AsJson<T> = unknown extends T
  ? T
  : T extends { toJSON(): infer Json }
    ? AsJson<Json>
    : T extends string | number | boolean | null | void
      ? T
      : T extends bigint | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
        ? never
        : T extends NoJson
          ? undefined
          : T extends readonly unknown[]
            ? { [Index in keyof T]: AsJson<T[Index]> }
            : { [Key in keyof T as T[Key] extends NoJson ? never : Key]: AsJson<T[Key]> };

export interface Context {
  /** Its queries run in the current transaction. Inside one, `db.transaction()` makes a savepoint. */
  readonly db: Knex;
  /** The driver's pool, for any data layer. Its queries join the transaction of whichever bean is running. */
  readonly pool: Pool;
  /** In a transaction, the message leaves only after the commit. */
  readonly send: Send;
  /** `db` and `send` without the transaction, so that their work stays after a rollback. */
  readonly outside: { readonly db: Knex; readonly send: Send };
  /** Finds a session bean by its name. */
  readonly lookup: Lookup;
  /**
   * Runs `work`, and stores its result as JSON in the current transaction. If the message comes back, this returns the
   * stored result without running `work`. Call it inside the BMT or `RequiresNew` session bean that does the work: in
   * the delivery's own transaction, the result would be rolled back too.
   */
  once<T>(name: string, work: () => T | Promise<T>): Promise<AsJson<T>>;
  readonly timers: Timers;
  /** The container's time, which the test kit moves. */
  now(): Date;
  readonly resources: Resources;
  readonly env: Env;
  readonly log: Log;
  /** The bean's own metrics. The console and the `registry` override serve them; without either, they do nothing. */
  readonly metrics: Metrics;
  /** Aborted at the timeout, and when a shutdown can wait no longer. */
  readonly signal: AbortSignal;
  /** Whether a retry may help: the error or its cause is a deadlock, serialisation failure, lock timeout or lost connection. */
  isTransient(error: unknown): boolean;
  /** Makes the transaction roll back when it ends. For container-managed beans only. */
  setRollbackOnly(): void;
  /** Whether the transaction can no longer commit. For container-managed beans only. */
  getRollbackOnly(): boolean;
  /** Begins and ends transactions. For bean-managed beans only. */
  readonly userTransaction: UserTransaction;
}

/** The type arguments are those of `state` and `stateKey`. */
export interface MessageDrivenContext<S = State, Key extends string | string[] = string> extends Context {
  /** The name of the method that this delivery is for, which `onException` cannot otherwise tell under `dispatch`. */
  readonly method: string;
  /** In a bean with `state`, the JSON object of this message's key, `{}` at first. It commits with the delivery. */
  state: S;
  /** Text, or a list of texts if `state.key` is a list. */
  readonly stateKey: Key;
  /** Ends the process with the commit, and cancels its timers. For `retention`, its later messages are dead letters. */
  complete(): void;
  /** Sends to the message's `replyTo`. The reply carries the message's correlation id, or its id if it has none. */
  reply(body: unknown, options?: SendOptions): Promise<void>;
  /** Sends this message on, under the same id. Past `redelivery.maxHops` forwards, it becomes a dead letter. */
  forward(destination: string, options?: SendOptions): Promise<void>;
  /** Rolls back, and asks for the message again later, without using an attempt. It throws; catching that changes nothing. */
  defer(duration: Duration): never;
  /** Rolls back, and makes the message a dead letter. It throws; catching that changes nothing. */
  deadLetter(reason: string): never;
  /** How many milliseconds this delivery was given. */
  readonly timeout: number;
}
