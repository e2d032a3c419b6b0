import type { ModuleModel } from '../../descriptors/model';

/** An application error leaves the instance in service, and rolls back only if it is declared to. */
export type ErrorClass = 'system' | 'application' | 'application-rollback';

/** The nearest declared class in the error's ancestry decides. */
export function classify(error: unknown, declared: ModuleModel['applicationErrors']): ErrorClass {
  if (typeof error !== 'object' || error === null) return 'system';
  const own = Object.getPrototypeOf(error) as object | null;
  for (let prototype = own; prototype; prototype = Object.getPrototypeOf(prototype) as object | null) {
    const name = prototype.constructor?.name;
    if (!Object.hasOwn(declared, name)) continue;
    const { rollback, inherited } = declared[name]!;
    if (prototype !== own && !inherited) return 'system';
    return rollback ? 'application-rollback' : 'application';
  }
  return 'system';
}
