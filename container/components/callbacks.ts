import type { CallbackName, Callbacks } from '../../descriptors/callbacks';

export type Method = (...args: unknown[]) => unknown;
export type Target = Record<string, Method | undefined>;

const OLD_NAMES: Partial<Record<CallbackName, string>> = { postConstruct: 'ejbCreate', preDestroy: 'ejbRemove' };

export function isLifecycleMethod(name: string): boolean {
  return Object.entries(OLD_NAMES).flat().includes(name);
}

/** The callback's usual name, or the one that EJB 2 gave it, if the owner has such a method. */
export function usualMethod(owner: Target, callback: CallbackName): string | undefined {
  return [callback, OLD_NAMES[callback]].find((name) => name !== undefined && typeof owner[name] === 'function');
}

/** The methods that the descriptor names for a callback. A class that has none of them may use the usual name. */
export function callbackMethods(owner: Target, callback: CallbackName, callbacks?: Callbacks): string[] {
  const named = callbacks?.methods[callback]?.filter((name) => typeof owner[name] === 'function');
  if (named?.length) return named;
  const usual = usualMethod(owner, callback);
  return usual ? [usual] : [];
}
