import type { VNode } from 'preact';
import type { BeanStatus, ModuleStatus } from '../../contract';
import { ActionButton } from './actions';
import { post } from './api';

/** How many containers have the bean in this state. */
export function containersWith({ containers }: ModuleStatus, bean: string, state: string): number {
  return containers.filter(({ beans }) => beans.some((each) => each.name === bean && each.state === state)).length;
}

export function PauseButton({ module, bean }: { module: ModuleStatus; bean: BeanStatus }): VNode {
  const paused = bean.paused || containersWith(module, bean.name, 'probing') > 0;
  const verb = paused ? 'Resume' : 'Pause';
  const toggle = async (): Promise<string> => {
    await post(paused ? 'resume' : 'pause', { module: module.name, bean: bean.name });
    return `${verb}d ${bean.name}. Every container of ${module.name} follows within a second or so.`;
  };
  return (
    <ActionButton label={`${verb} ${bean.name}`} action={toggle}>
      {verb}
    </ActionButton>
  );
}
