import { CALLBACK_NAMES, type Callbacks } from '../../../descriptors/callbacks';
import type { BeanModel, Problem } from '../../../descriptors/model';
import { OVERRIDES_LABEL } from '../../../descriptors/read';
import { nearest } from '../../../descriptors/suggest';
import { callbackMethods, usualMethod, type Target } from '../../components/callbacks';
import { isBusinessName, methodsOf } from '../../components/methods';

/** The methods that the descriptor names and the bean lacks. `specimen` is called only if need be. */
export function missingMethods(bean: BeanModel, declared: object, specimen: () => Target | undefined): Problem[] {
  // A test's stand-in has only the methods that the test needs.
  if (bean.module.origin.file === OVERRIDES_LABEL) return [];
  // A listener's attribute holds for onMessage and onMessages alike.
  const named = bean.namedMethods.filter(({ key }) => key !== 'methods' || bean.kind !== 'message-driven');
  const inClass = new Set(methodsOf(declared));
  const target = named.some(({ name }) => !inClass.has(name)) && specimen();
  if (!target) return [];

  const methods = methodsOf(target).filter(isBusinessName);
  return named
    .filter(({ name }) => typeof target[name] !== 'function')
    .filter(({ name }) => name !== 'onTimeout' || callbackMethods(target, name, bean.callbacks).length === 0)
    .map(({ key, name, origin }) => {
      const near = nearest(name, methods);
      const removal = /\.xml$/i.test(origin.file) ? `override ${key} in mdb.yaml` : 'remove the entry';
      return {
        ...origin,
        severity: 'error',
        bean: bean.name,
        cause: `${key} names ${name}, but the bean has no such method`,
        remedy: near ? `did you mean ${near}?` : `add it, or ${removal}; the bean has: ${methods.join(', ') || 'none'}`,
      };
    });
}

/** The callbacks that would not be called, of the bean or of one of its interceptors. */
export function callbackProblems(
  bean: BeanModel,
  callbacks: Callbacks | undefined,
  specimen: () => Target | undefined,
): Problem[] {
  const target = callbacks && bean.module.origin.file !== OVERRIDES_LABEL && specimen();
  if (!target) return [];
  const error = (cause: string, remedy: string): Problem[] => [
    { ...callbacks.origin, severity: 'error', bean: bean.name, cause, remedy },
  ];
  return CALLBACK_NAMES.flatMap((callback) => {
    const named = callbacks.methods[callback] ?? [];
    const missing = named.filter((name) => typeof target[name] !== 'function');
    const usual = usualMethod(target, callback);
    if (usual && missing.length === named.length) return [];
    if (usual && !named.includes(usual)) {
      const cause = `the class has ${usual}, but the descriptor names ${named.join(', ')} as its ${callback} method`;
      return error(cause, `keep one of the two, or list those to call as ${callback} under callbacks in mdb.yaml`);
    }
    return missing.flatMap((name) => {
      const near = nearest(name, methodsOf(target));
      const remedy = near ? `did you mean ${near}?` : `add it, or a method named ${callback}`;
      return error(`${name} is named as the ${callback} method, but the class has no such method`, remedy);
    });
  });
}
