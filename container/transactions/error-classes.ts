import type { ModuleModel } from '../../descriptors/model';

/** An application error leaves the instance in service, and rolls back only if it is declared to. */
export type ErrorClass = 'system' | 'application' | 'application-rollback';

/** The nearest declared class in the error's ancestry decides, or else its `name`, which a minifier leaves alone. */
export function classify(error: unknown, declared: ModuleModel['applicationErrors']): ErrorClass {
  if (typeof error !== 'object' || error === null) return 'system';
  const own = Object.getPrototypeOf(error) as object | null;
  for (let prototype = own; prototype; prototype = Object.getPrototypeOf(prototype) as object | null) {
    const name = prototype.constructor?.name;
    if (!Object.hasOwn(declared, name)) continue;
    return prototype === own || declared[name]!.inherited ? classOf(declared[name]!) : 'system';
  }
  const { name } = error as { name?: unknown };
  return typeof name === 'string' && Object.hasOwn(declared, name) ? classOf(declared[name]!) : 'system';
}

function classOf({ rollback }: { rollback: boolean }): ErrorClass {
  return rollback ? 'application-rollback' : 'application';
}
