import { stoppedError } from '../store/database';
import { Call } from '../transactions/call';
import { ambient, Scope, type Role } from '../transactions/scope';
import { BeanContext } from './context';
import type { Runtime } from './runtime';

/** For a transaction that code outside the beans opens with `db.transaction()`. */
const TRANSACTION_TIMEOUT_MS = 30_000;

export const APPLICATION: Role = { mayDoom: false, depth: 0 };

/** Work that does not start with a message, such as a web handler's: timed, and waited for at shutdown. */
export class Calls {
  private readonly running = new Map<Call, Promise<unknown>>();

  constructor(private readonly runtime: Runtime) {}

  get idle(): boolean {
    return this.running.size === 0;
  }

  /** The scope of the bean or transaction that the running code is in, if it is one of this module's. */
  enclosing(): Scope | undefined {
    const scope = ambient.getStore();
    return scope?.datasource === this.runtime.datasource ? scope : undefined;
  }

  /** A scope with no transaction. Whatever the running code has open, in any module, is suspended. */
  detached(name: string, role = APPLICATION): Scope {
    const outer = ambient.getStore()?.innermost;
    const call = new Call(() => name);
    call.limitTransaction = () => call.limit(this.runtime.clock, TRANSACTION_TIMEOUT_MS);
    return new Scope(this.runtime.datasource, call, role, outer?.open ? outer : undefined);
  }

  async run<T>(
    name: string,
    role: Role,
    timeoutMs: number,
    work: (scope: Scope, ctx: BeanContext) => T,
  ): Promise<Awaited<T>> {
    const scope = this.detached(name, role);
    const { call } = scope;
    const ctx = new BeanContext(this.runtime, () => scope.current());
    const cancelTimeout = call.limit(this.runtime.clock, timeoutMs);
    const result = call
      .race(ambient.run(scope, async () => work(scope, ctx)))
      .catch(async (error: unknown) => Promise.reject((call.interruption && (await call.findDoubt())) ?? error))
      .finally(async () => {
        cancelTimeout();
        await call.end();
        this.running.delete(call);
      });
    this.running.set(call, result);
    return await result;
  }

  async drain(): Promise<void> {
    while (this.running.size > 0) await Promise.allSettled(this.running.values());
  }

  abandon(): void {
    for (const call of this.running.keys()) call.interrupt(stoppedError());
  }
}
