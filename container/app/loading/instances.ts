import { MdbError } from '../../../beans/errors';
import { DescriptorError } from '../../../descriptors';
import type { Problem } from '../../../descriptors/model';
import { nearest } from '../../../descriptors/suggest';
import type { Target } from '../../components/instance';
import { loadBean, type ModuleCode } from './code';

/** Checks objects that an injector has made, by bean name, as their classes were checked at the deploy. */
export async function checkInstances(code: ModuleCode, given: Record<string, unknown>): Promise<Map<string, Target>> {
  const problems: Problem[] = [];
  for (const [name, value] of Object.entries(given)) {
    const [bean, { timed = [] } = {}] = [...code.beans].find(([each]) => each.name === name) ?? [];
    if (!bean) throw unknownBean(code, name);
    if (typeof value !== 'object' || value === null || 'then' in value) {
      const remedy = 'give the object itself. A class belongs under `beans` in the overrides of deploy()';
      throw new MdbError('MDB_BAD_ARGUMENT', `app.start: beans.${name} is not an instance; ${remedy}`);
    }
    const { origin } = bean.module;
    const loaded = await loadBean({ ...bean, module: { value, origin } }, code.importer);
    const lacking = loaded.problems.length > 0 ? [] : timed.filter((method) => !loaded.code.timed?.includes(method));
    problems.push(
      ...loaded.problems,
      ...lacking.map((method): Problem => {
        const cause = `the object given to app.start has no ${method} method`;
        return { ...origin, severity: 'error', bean: name, cause, remedy: "give an instance of the bean's class" };
      }),
    );
  }
  if (problems.length > 0) throw new DescriptorError(problems);
  return new Map(Object.entries(given) as [string, Target][]);
}

function unknownBean(code: ModuleCode, name: string): MdbError {
  const known = [...code.beans.keys()].map((bean) => bean.name);
  const near = nearest(name, known);
  const remedy = near ? `did you mean ${near}?` : `the beans are: ${known.join(', ') || 'none'}`;
  return new MdbError('MDB_NO_SUCH_BEAN', `app.start: there is no bean named ${name}; ${remedy}`);
}
