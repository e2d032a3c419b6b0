import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { simpleName } from '../../../descriptors/code';
import { isSettings, JavaClass, valueAt, type Settings } from '../../../descriptors/layer';
import { spelling } from '../../../descriptors/values';
import { className, NOT_PORTED, Skeleton } from './skeleton';

export const UNTIL_PORTED = 'TODO: remove this once the bean is ported. Until then, it must take no message.';

/** Gives each Java class one file, with the methods that the descriptor names. */
export class Skeletons {
  private readonly names = new Map<string, string>();
  private readonly taken = new Set<string>();
  private readonly skeletons = new Map<string, Skeleton>();

  constructor(private readonly folder: string) {}

  /** Some file systems ignore letter case. */
  nameOf(javaClass: string): string {
    const key = javaClass.replaceAll('$', '.');
    if (this.names.has(key)) return this.names.get(key)!;
    const wanted = className(simpleName(javaClass));
    let name = wanted;
    for (let count = 2; this.taken.has(name.toLowerCase()); count++) name = `${wanted}${count}`;
    this.taken.add(name.toLowerCase());
    this.names.set(key, name);
    return name;
  }

  /** A class that is already ported keeps its file. */
  fileOf(name: string): string {
    const ported = [`${name}.ts`, `${name}.js`, `beans/${name}.js`].find((file) => existsSync(join(this.folder, file)));
    return ported ?? `beans/${name}.ts`;
  }

  isPorted(name: string): boolean {
    const file = join(this.folder, this.fileOf(name));
    return existsSync(file) && !readFileSync(file, 'utf8').includes(`.onMessage ${NOT_PORTED}`);
  }

  addBean(name: string, bean: Settings): Skeleton {
    const skeleton = this.named(name);
    if (!bean.kind) skeleton.add('onMessage', 'listener');
    if (spelling(bean.transactionType, ['Bean'])) {
      skeleton.comment.add('Begins and ends its own transactions, through `ctx.userTransaction`.');
    }
    addCallbacks(skeleton, bean.callbacks);
    for (const method of Object.keys(bean.schedule ?? {})) skeleton.add(method, 'timer');
    const named = [bean.methods, bean.methodInterceptors, bean.locks].flatMap((byMethod) =>
      Object.keys(byMethod ?? {}),
    );
    for (const method of [...named, ...namesIn(bean.asynchronous)]) {
      if (method !== 'onTimeout') skeleton.add(method, 'business');
      else if (!valueAt(bean, ['callbacks', method])) skeleton.add(method, 'timer');
    }
    return skeleton;
  }

  addInterceptor(name: string, module: Settings): Skeleton {
    const skeleton = this.named(name);
    const callbacks = valueAt(module, ['interceptorCallbacks', name]);
    addCallbacks(skeleton, callbacks);
    if (!valueAt(callbacks, ['aroundInvoke'])) skeleton.add('aroundInvoke', 'aroundInvoke');
    return skeleton;
  }

  files(): [string, string][] {
    return [...this.skeletons].map(([name, skeleton]) => [this.fileOf(name), skeleton.text()]);
  }

  private named(name: string): Skeleton {
    if (!this.skeletons.has(name)) this.skeletons.set(name, new Skeleton(name));
    return this.skeletons.get(name)!;
  }
}

/** A bean that names no class is ported to one of its own name. */
export function javaClassOf(name: string, { module }: Settings): string {
  return module instanceof JavaClass ? module.name : className(name);
}

/** The classes in every list of interceptors. */
export function interceptorsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => (item instanceof JavaClass ? item.name : []));
  return isSettings(value) ? Object.values(value).flatMap(interceptorsIn) : [];
}

function addCallbacks(skeleton: Skeleton, callbacks: unknown): void {
  const roles = {
    postConstruct: 'lifecycle',
    preDestroy: 'lifecycle',
    aroundInvoke: 'aroundInvoke',
    onTimeout: 'timer',
  } as const;
  for (const [callback, role] of Object.entries(roles)) {
    for (const method of namesIn(valueAt(callbacks, [callback]))) skeleton.add(method, role);
  }
}

function namesIn(value: unknown): string[] {
  return [value ?? []].flat() as string[];
}
