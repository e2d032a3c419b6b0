import type { Invocation } from '../../beans/bean';
import type { Context } from '../../beans/context';
import { IllegalStateError } from '../../beans/errors';
import { interceptorCallbacks, type CallbackName, type Callbacks } from '../../descriptors/callbacks';
import type { BeanModel, CodeRef } from '../../descriptors/model';
import { Call, timeoutError } from '../transactions/call';
import { ambient, Scope } from '../transactions/scope';
import type { Transaction } from '../transactions/transaction';
import { callbackMethods, type Method, type Target } from './callbacks';
import { BeanContext } from './context';
import { intercept, interceptLifecycle } from './interceptor-chain';
import type { Runtime } from './runtime';

export type { Method, Target };

/** Ways to make a bean's objects, from its loaded modules. */
export interface BeanCode {
  create(): Target;
  createHandler?: (() => Target) | undefined;
  interceptors: Map<CodeRef, () => Target>;
  /** The methods that timers, schedules and asynchronous calls reach. */
  timed?: string[];
}

/** A bean object, with the interceptors and the exception handler that live and die with it. */
export class Instance {
  readonly target: Target;
  private readonly handler: Target | undefined;
  private readonly interceptors: Map<CodeRef, Target>;
  private readonly callbacks = new Map<Target, Callbacks | undefined>();

  constructor(
    private readonly runtime: Runtime,
    private readonly bean: BeanModel,
    code: BeanCode,
  ) {
    const made = new Map([...new Set(code.interceptors.values())].map((create) => [create, create()]));
    this.interceptors = new Map([...code.interceptors].map(([ref, create]) => [ref, made.get(create)!]));
    this.handler = code.createHandler?.();
    this.target = code.create();
    for (const [ref, owner] of this.interceptors) {
      this.callbacks.set(owner, interceptorCallbacks(bean.interceptorCallbacks, ref));
    }
    this.callbacks.set(this.target, bean.callbacks);
    const [onTimeout] = this.methodsFor('onTimeout', this.target);
    if (onTimeout) this.target.onTimeout ??= onTimeout;
  }

  /** The exception handler's method, or else the bean's own. */
  callback(name: 'onSuccess' | 'onException'): Method | undefined {
    const owner = this.handler?.[name] ? this.handler : this.target;
    return owner[name]?.bind(owner);
  }

  /** Calls a business method through its interceptors. A listener takes `ctx` last, a session bean first. */
  invoke(method: string, args: unknown[], ctx: Context): unknown {
    const { target, bean } = this;
    const callTarget = (given: unknown[]): unknown =>
      bean.kind === 'message-driven' ? target[method]!(...given, ctx) : target[method]!(ctx, ...given);
    if (this.interceptors.size === 0 && !target.aroundInvoke && !bean.callbacks) return callTarget(args);

    const refs = Object.hasOwn(bean.methodInterceptors, method) ? bean.methodInterceptors[method]! : bean.interceptors;
    const chain = [...refs.map((ref) => this.interceptors.get(ref)!), target]
      .flatMap((owner) => this.methodsFor('aroundInvoke', owner))
      .map((around) => (invocation: Invocation) => around(invocation, ctx));
    if (chain.length === 0) return callTarget(args);
    return intercept(chain, { bean: bean.name, method, target, args }, callTarget);
  }

  /** `suspended` is a transaction that is waiting for this callback. */
  async lifecycle(phase: 'postConstruct' | 'preDestroy', suspended?: Transaction): Promise<void> {
    const { runtime, bean } = this;
    const around = [...new Set(this.interceptors.values())].flatMap((owner) => this.methodsFor(phase, owner));
    const own = [this.handler, this.target].flatMap((owner) => (owner ? this.methodsFor(phase, owner) : []));
    if (around.length + own.length === 0) return;

    // The scope stays open, because a timer or server that the callback starts goes on using its `ctx`.
    const call = new Call(() => `${phase} of ${bean.name}`);
    const scope = new Scope(runtime.datasource, call, { bean, mayDoom: false, depth: 0 }, suspended);
    const ctx = new BeanContext(runtime, () => {
      const running = ambient.getStore();
      return running?.datasource === runtime.datasource ? running : scope;
    });
    const cancelTimeout = runtime.clock.deadline(bean.timeoutMs, () => call.interrupt(timeoutError(bean.timeoutMs)));
    try {
      const run = (callback: Method, ...more: unknown[]): Promise<unknown> =>
        call.race(ambient.run(scope, async () => callback(ctx, ...more)));
      await interceptLifecycle(
        around.map((callback) => (invocation) => run(callback, invocation)),
        { bean: bean.name, method: phase, target: this.target },
        async () => {
          for (const callback of own) await run(callback);
        },
      );
      if (scope.opened) throw leftOpenError(`${bean.name}.${phase}`);
    } catch (error) {
      await call.end();
      throw error;
    } finally {
      cancelTimeout();
      scope.suspended = undefined;
    }
  }

  private methodsFor(callback: CallbackName, owner: Target): Method[] {
    return callbackMethods(owner, callback, this.callbacks.get(owner)).map((name) => owner[name]!.bind(owner));
  }
}

export function leftOpenError(method: string): IllegalStateError {
  return new IllegalStateError(
    `${method} finished with its transaction open, so it was rolled back; commit it or roll it back`,
  );
}
