import { CALLBACK_NAMES, type Callbacks } from '../../../descriptors/callbacks';
import type { BeanModel, Problem } from '../../../descriptors/model';
import { OVERRIDES_LABEL } from '../../../descriptors/read';
import { nearest } from '../../../descriptors/suggest';
import { callbackMethods, type Target } from '../../components/callbacks';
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
      // A method with an entry of its own is not what this one meant: ejb-jar.xml may name some that were never ported.
      const unnamed = methods.filter((method) => !named.some((other) => other.key === key && other.name === method));
      const near = name.includes('*') ? undefined : nearest(name, unnamed);
      // A port that has no method for a Java timer deploys without that timer.
      const unported = key === 'schedule' && /\.xml$/i.test(origin.file);
      if (unported) delete bean.schedules[name];
      return {
        ...origin,
        severity: near || (key === 'schedule' && !unported) ? 'error' : 'warning',
        bean: bean.name,
        cause: `${key} names ${name}, but the bean has no such method`,
        remedy: near ? `did you mean ${near}?` : `remove the entry, or name one of: ${methods.join(', ') || 'none'}`,
      };
    });
}

/** The methods under `callbacks` that will not be called, of the bean or of one of its interceptors. */
export function callbackProblems(
  bean: BeanModel,
  callbacks: Callbacks | undefined,
  specimen: () => Target | undefined,
): Problem[] {
  const target = callbacks && bean.module.origin.file !== OVERRIDES_LABEL && specimen();
  if (!target) return [];
  const warning = (cause: string, remedy: string): Problem[] => [
    { ...callbacks.origin, severity: 'warning', bean: bean.name, cause, remedy },
  ];
  return CALLBACK_NAMES.flatMap((callback) => {
    const named = callbacks.methods[callback] ?? [];
    const called = callbackMethods(target, callback, callbacks);
    const substitute = called.find((name) => !named.includes(name));
    return named.flatMap((name) => {
      if (called.includes(name)) return [];
      if (substitute && typeof target[name] !== 'function') return [];
      if (substitute) {
        const remedy = `keep one of the two, or list those to call as ${callback} under callbacks in mdb.yaml`;
        return warning(`${substitute} is called in place of ${name}`, remedy);
      }
      const near = nearest(name, methodsOf(target));
      const remedy = near ? `did you mean ${near}?` : `add it, or a method named ${callback}`;
      return warning(`${name} is named as the ${callback} method, but the class has no such method`, remedy);
    });
  });
}
