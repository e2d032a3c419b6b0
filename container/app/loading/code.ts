import { basename, parse, relative } from 'node:path';
import { types } from 'node:util';
import type { ResourceFactory } from '../../../beans';
import { interceptorCallbacks } from '../../../descriptors/callbacks';
import { isFile } from '../../../descriptors/code';
import type { BeanModel, CodeRef, ListenerModel, ModuleModel, Problem } from '../../../descriptors/model';
import type { BeanCode, Target } from '../../components/instance';
import { methodsOf } from '../../components/methods';
import { noteExports } from '../../transactions/error-classes';
import { messageOf } from '../../util/failures';
import { createImporter, type Exports, type Importer } from './importer';
import { callbackProblems, missingMethods } from './named-methods';
import { timedMethods } from './timed-methods';

/** A module's own code, loaded and checked. */
export interface ModuleCode {
  beans: Map<BeanModel, BeanCode>;
  resources: Map<string, ResourceFactory>;
  importer: Importer;
}

class UnusableExport extends Error {
  constructor(
    cause: string,
    readonly remedy: string,
  ) {
    super(cause);
  }
}

type Constructor = new (...args: unknown[]) => Target;

function isClass(value: unknown): value is Constructor {
  if (typeof value !== 'function') return false;
  const { prototype } = value as { prototype?: object };
  return (
    /^class\b/.test(Function.prototype.toString.call(value)) || Object.getOwnPropertyNames(prototype ?? {}).length > 1
  );
}

function nameOf(ref: CodeRef): string {
  if (!('path' in ref)) return 'the given module';
  return relative(process.cwd(), ref.path) + (ref.exportName ? `#${ref.exportName}` : '');
}

function chooseExport(
  ref: Extract<CodeRef, { path: string }>,
  exports: Exports,
  fallbackName: string | undefined,
): unknown {
  // What a CommonJS file exports arrives under `default` when it is imported natively.
  const inner = exports.default as Exports | undefined;
  const named = (name: string): unknown => exports[name] ?? inner?.[name];
  if (!ref.exportName)
    return inner?.default ?? (isClass(inner) ? inner : ((fallbackName && named(fallbackName)) ?? inner ?? exports));
  if (named(ref.exportName) !== undefined) return named(ref.exportName);
  throw new UnusableExport(
    `${nameOf(ref)} is not exported`,
    `the file exports: ${Object.keys(exports).join(', ') || 'nothing'}`,
  );
}

/** Of a file that has no default export, the one class that fits. */
function soleClass(ref: CodeRef, value: unknown, methods: string[]): Constructor | undefined {
  if (!('path' in ref) || ref.exportName || typeof value !== 'object' || value === null) return undefined;
  const fits = (target: object): boolean =>
    methodsOf(target).some((name) => methods.length === 0 || methods.includes(name));
  const exports = value as Exports;
  const isNamespace = Boolean(exports.__esModule) || types.isModuleNamespaceObject(value);
  // Exported functions may be the bean's methods, but beside a session bean's class they are its helpers.
  const functions = Object.keys(exports).filter(
    (name) => typeof exports[name] === 'function' && !isClass(exports[name]),
  );
  if (isNamespace ? functions.some((name) => methods.includes(name)) : hasMethods(value as Target)) return undefined;

  const classes = Object.entries(exports).filter(
    (entry): entry is [string, Constructor] => isClass(entry[1]) && !isErrorClass(entry[1]),
  );
  let fitting = classes.filter(([, { prototype }]) => fits(prototype as object));
  if (fitting.length === 0) fitting = classes.filter(([, Class]) => fits(specimenOf(Class) ?? {}));
  if (new Set(fitting.map(([, Class]) => Class)).size < 2) return fitting[0]?.[1];
  const names = fitting.map(([name]) => name);
  throw new UnusableExport(
    `${nameOf(ref)} has no default export, and several classes that fit: ${names.join(', ')}`,
    `name one, as in ./${basename(ref.path)}#${names[0]}`,
  );
}

/** By shape, since under jest `Error` may be another realm's. */
function isErrorClass({ prototype }: Constructor): boolean {
  return 'message' in prototype && 'name' in prototype;
}

/** An instance to look at for class fields. A constructor that throws is reported when the bean is first needed. */
function specimenOf(Class: Constructor): Target | undefined {
  try {
    return new Class();
  } catch {
    return undefined;
  }
}

function specimen(value: unknown, create: () => Target): Target | undefined {
  return isClass(value) ? specimenOf(value) : create();
}

/** A class is instantiated each time; an object is used as it is; a function stands for the first of `methods`. */
function factoryOf(ref: CodeRef, value: unknown, methods: string[]): () => Target {
  const [main] = methods;
  const create = (): Target => {
    if (isClass(value)) return new value();
    return (typeof value === 'function' && main ? { [main]: value } : value) as Target;
  };
  const fits = (target: Target | undefined): boolean =>
    main
      ? methods.some((method) => typeof target?.[method] === 'function')
      : typeof target === 'object' && target !== null && (isClass(value) || hasMethods(target));
  // A method written as a class field shows only on an instance.
  if ((isClass(value) && fits(value.prototype as Target)) || fits(create())) return create;
  const remedy = 'export the class as default, or name its export, as in ./file.ts#Name';
  if (!main) throw new UnusableExport(`${nameOf(ref)} exports no bean class`, remedy);
  throw new UnusableExport(
    `${nameOf(ref)} has no ${methods.join(' or ')} method`,
    isClass(value) ? 'add one to the class' : remedy,
  );
}

function hasMethods(target: Target): boolean {
  const inherited = Object.getPrototypeOf(Object.getPrototypeOf(target) ?? target) !== null;
  return inherited || Object.values(target).some((member) => typeof member === 'function' && !isClass(member));
}

class CodeLoader {
  readonly problems: Problem[] = [];
  readonly causes: unknown[] = [];

  constructor(
    private readonly importer: Importer,
    private readonly skipMissing: boolean,
  ) {}

  /** Notes a problem and goes on, so that all of them are reported together. */
  async load<T>(
    ref: CodeRef,
    bean: string | undefined,
    make: (value: unknown) => T,
    fallbackName?: string,
  ): Promise<T> {
    if (this.skipMissing && 'path' in ref && !isFile(ref.path)) return undefined as T;
    try {
      if ('value' in ref) return make(ref.value);
      const exports = await this.importer(ref.path);
      noteExports(exports);
      return make(chooseExport(ref, exports, fallbackName));
    } catch (error) {
      const cause =
        error instanceof UnusableExport ? error.message : `${nameOf(ref)} does not load: ${summaryOf(error)}`;
      const remedy = error instanceof UnusableExport ? error.remedy : 'correct that file, or install what it imports';
      this.problems.push({ ...ref.origin, severity: 'error', bean, cause, remedy });
      this.causes.push(error);
      return undefined as T;
    }
  }

  async bean(bean: BeanModel): Promise<BeanCode> {
    const factory = (
      ref: CodeRef,
      methods: string[],
      check?: (value: unknown, create: () => Target) => void,
    ): Promise<() => Target> => {
      const make = (exported: unknown): (() => Target) => {
        const value = soleClass(ref, exported, methods) ?? exported;
        const create = factoryOf(ref, value, methods);
        check?.(value, create);
        return create;
      };
      return this.load(ref, bean.name, make, fileStem(ref));
    };
    const listener = bean.kind === 'message-driven' ? bean : undefined;
    let timed: string[] = [];
    const create = await factory(bean.module, listener ? listenerMethods(listener) : [], (value, create) => {
      const made = (): Target | undefined => specimen(value, create);
      const missing = missingMethods(bean, isClass(value) ? (value.prototype as object) : {}, made);
      timed = timedMethods(bean, isClass(value) ? value : undefined, made);
      if (listener?.state && !listener.dispatch) refuseBatchMethod(bean.module, made());
      this.problems.push(...missing, ...callbackProblems(bean, bean.callbacks, made));
    });
    const handler = listener?.exceptionHandler;
    const createHandler = handler && (await factory(handler, ['onException', 'onSuccess']));
    const interceptors: BeanCode['interceptors'] = new Map();
    // A class bound at several levels has one instance for each bean instance.
    const factories = new Map<unknown, () => Target>();
    for (const ref of [bean.interceptors, ...Object.values(bean.methodInterceptors)].flat()) {
      const identity = 'value' in ref ? ref.value : nameOf(ref);
      if (!factories.has(identity)) {
        const callbacks = interceptorCallbacks(bean.interceptorCallbacks, ref);
        const { aroundInvoke = [], postConstruct = [], preDestroy = [] } = callbacks?.methods ?? {};
        const named = aroundInvoke.length > 0 ? aroundInvoke : [...postConstruct, ...preDestroy];
        const check = (value: unknown, create: () => Target): void =>
          void this.problems.push(...callbackProblems(bean, callbacks, () => specimen(value, create)));
        factories.set(identity, await factory(ref, [...new Set(['aroundInvoke', ...named])], check));
      }
      interceptors.set(ref, factories.get(identity)!);
    }
    return { create, createHandler, interceptors, timed };
  }
}

/** A listener's class has at least one of these. */
function listenerMethods({ dispatch }: ListenerModel): string[] {
  return dispatch ? [...new Set(dispatch.methods.values())] : ['onMessage', 'onMessages'];
}

function refuseBatchMethod(ref: CodeRef, target: Target | undefined): void {
  if (!target || target.onMessage) return;
  throw new UnusableExport(`${nameOf(ref)} has onMessages, but ctx.state is that of one message`, 'write onMessage');
}

/** `OrderBean.ts` may export `OrderBean` by name, as the Java class that it replaces did. */
function fileStem(ref: CodeRef): string | undefined {
  return 'path' in ref ? parse(ref.path).name : undefined;
}

function summaryOf(error: unknown): string {
  return messageOf(error).split('\nRequire stack:')[0]!.replace(/\s+/g, ' ').trim().slice(0, 500);
}

function resourceFactory(ref: CodeRef, value: unknown): ResourceFactory {
  if (isClass(value)) return (ctx) => new value(ctx);
  if (typeof value === 'function') return value as ResourceFactory;
  if ('value' in ref) return () => value;
  throw new UnusableExport(`${nameOf(ref)} exports no factory`, 'export as default a function that makes the resource');
}

export interface LoadOptions {
  /** Resources that the caller supplies, whose files are then not loaded. */
  replaced?: string[];
  importer?: Importer;
  /** The descriptor's problems already name the files that do not exist. */
  skipMissing?: boolean;
}

export interface LoadedCode {
  /** Not fit to deploy if any problem is an error. */
  code: ModuleCode;
  problems: Problem[];
  /** The first error that loading threw. */
  cause: unknown;
}

export async function loadBean(bean: BeanModel, importer: Importer): Promise<{ code: BeanCode; problems: Problem[] }> {
  const loader = new CodeLoader(importer, false);
  return { code: await loader.bean(bean), problems: loader.problems };
}

/** The problems name every file which does not load or does not fit its part. */
export async function loadCode(
  model: ModuleModel,
  { replaced = [], importer = createImporter(), skipMissing = false }: LoadOptions = {},
): Promise<LoadedCode> {
  const loader = new CodeLoader(importer, skipMissing);
  const code: ModuleCode = { beans: new Map(), resources: new Map(), importer };
  for (const [name, ref] of Object.entries(model.resources)) {
    if (!replaced.includes(name))
      code.resources.set(name, await loader.load(ref, undefined, (value) => resourceFactory(ref, value)));
  }
  for (const bean of model.beans) code.beans.set(bean, await loader.bean(bean));
  return { code, problems: loader.problems, cause: loader.causes[0] };
}
