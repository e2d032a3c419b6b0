import { MdbError } from '../../../beans/errors';
import { ambient, type Scope } from '../scope';
import { atEndOfTurn } from '../../util/clock';

/*
 * Prisma collects the `findUnique` calls and `$transaction([...])` arrays of one tick, and runs them all in the
 * asynchronous context of the first. So one delivery's query would run in another's transaction, and the pool could
 * not tell. Prisma's tracing hook is the one place that sees each call in its own context, with no help from the
 * application. Through it, each scope's calls start in a turn of the event loop of their own.
 */

interface TracingHelper {
  isEnabled(): boolean;
  getTraceParent(context?: unknown): string;
  dispatchEngineSpans(spans: unknown, events?: unknown[], emit?: (event: unknown) => void): void;
  getActiveContext(): unknown;
  runInChildSpan(span: string | { name: string }, work: (...args: unknown[]) => unknown): unknown;
}

const NO_TRACING: TracingHelper = {
  isEnabled: () => false,
  getTraceParent: () => '00-10-10-00',
  dispatchEngineSpans: (_spans, events, emit) => events?.forEach((event) => emit?.(event)),
  getActiveContext: () => undefined,
  runInChildSpan: (_span, work) => work(),
};

/** Prisma prefers the hook of its own major version, and falls back on the first of these. */
const HOOKS = ['PRISMA_INSTRUMENTATION', 'V6_PRISMA_INSTRUMENTATION', 'V7_PRISMA_INSTRUMENTATION'];

type Hooks = Record<string, { helper?: TracingHelper } | undefined>;

/** What each of the container's hooks has replaced. */
const replaced = new WeakMap<TracingHelper, Hooks[string]>();
let prismaHasPool = false;
let enabled = false;
const turns = new Map<Scope | undefined, Promise<void>>();
/** Whose calls Prisma has collected in this tick. */
let collecting: { scope: Scope | undefined } | undefined;

function turnOf(scope: Scope | undefined): Promise<void> {
  let turn = turns.get(scope);
  if (!turn) {
    turn = new Promise((start) => atEndOfTurn(() => (turns.delete(scope), start())));
    turns.set(scope, turn);
  }
  return turn;
}

/** A client extension can hold calls back, and let those of several scopes go on in one tick after all. */
function refuseMixing(scope: Scope | undefined): void {
  if (!collecting) {
    collecting = { scope };
    process.nextTick(() => (collecting = undefined));
  }
  if (collecting.scope === scope) return;
  throw new MdbError(
    'MDB_UNSUPPORTED',
    'A Prisma extension let the queries of two transactions go on in one tick, where Prisma could merge them; ' +
      "have it await `setImmediate` from 'node:timers/promises' just before it calls `query`",
  );
}

function wrap(tracing: TracingHelper): TracingHelper {
  return {
    isEnabled: () => tracing.isEnabled(),
    getTraceParent: (context) => tracing.getTraceParent(context),
    dispatchEngineSpans: (...args) => tracing.dispatchEngineSpans(...args),
    getActiveContext: () => tracing.getActiveContext(),
    runInChildSpan(span, work) {
      const name = typeof span === 'string' ? span : span.name;
      if (name === 'operation') return turnOf(ambient.getStore()).then(() => tracing.runInChildSpan(span, work));
      if (name === 'serialize') refuseMixing(ambient.getStore());
      return tracing.runInChildSpan(span, work);
    },
  };
}

/** Call it again from time to time, since Prisma's instrumentation replaces the hook when it is switched on or off. */
export function keepPrismaCallersApart(): void {
  if (!prismaHasPool) return;
  const hooks = globalThis as unknown as Hooks;
  for (const name of HOOKS) {
    const found = hooks[name];
    const ours = found?.helper !== undefined && replaced.has(found.helper);
    if (enabled && !ours && (found?.helper || name === HOOKS[0])) {
      const helper = wrap(found?.helper ?? NO_TRACING);
      replaced.set(helper, found);
      hooks[name] = { helper };
    } else if (!enabled && ours) {
      hooks[name] = replaced.get(found.helper!);
      if (!hooks[name]) delete hooks[name];
    }
  }
}

/** Until this is called, nothing global is touched. */
export function notePrismaHasPool(): void {
  prismaHasPool = true;
  keepPrismaCallersApart();
}

/** The hook is needed only while a module is deployed. */
export function enablePrismaHook(on: boolean): void {
  enabled = on;
  keepPrismaCallersApart();
}
