import type { BeanModel, ModuleModel } from '../../../descriptors/model';
import { isBean } from '../../engine/consumer/identities';
import type { Database } from '../../store/database';
import { beanIdOf } from '../../store/legacy/keys';
import { runningContainers } from '../../store/legacy/presence';
import { TIMEOUT_METHOD } from '../../engine/scheduling/methods';
import type { Survey } from './stranded';

/** A method of a deployed bean that has stored calls or timers, which no container will deliver. */
export interface FormerMethod {
  id: string;
  /** `BEAN.METHOD`. */
  name: string;
  /** It is `onTimeout`. */
  timeout: boolean;
}

/** Whether the descriptor has the container call this method. Undefined if that depends on the bean's code. */
export function isTimed(bean: BeanModel, method: string): boolean | undefined {
  const asynchronous = bean.kind === 'message-driven' ? [] : bean.asynchronous;
  if (Object.hasOwn(bean.schedules, method) || asynchronous.includes(method)) return true;
  return method === TIMEOUT_METHOD || asynchronous.includes('*') ? undefined : false;
}

export async function formerMethods(database: Database, model: ModuleModel, survey: Survey): Promise<FormerMethod[]> {
  const ids = new Set([...survey.beans.filter(({ waiting }) => waiting).map(({ bean }) => bean), ...survey.timed]);
  const suspects = [...ids].flatMap((id) => {
    const bean = model.beans.find((each) => each.id === beanIdOf(id));
    if (!bean || id === bean.id) return [];
    const method = id.slice(bean.id.length + 1);
    const timed = isTimed(bean, method);
    // What the code has is known only from a container that runs it.
    const running = survey.records.some((each) => each.running && isBean(each, { module: model.name, bean: bean.id }));
    if (timed || (timed === undefined && !running)) return [];
    return [{ id, name: `${bean.name}.${method}`, timeout: method === TIMEOUT_METHOD }];
  });
  if (suspects.length === 0) return [];
  const containers = (await runningContainers(database)).filter(({ module }) => module === model.name);
  return suspects.filter(({ id }) => !containers.some(({ listeners }) => listeners.includes(id)));
}
