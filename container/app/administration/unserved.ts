import type { BeanModel, ModuleModel } from '../../../descriptors/model';
import type { Catalog } from '../../engine/catalog/catalog';
import { TIMEOUT_METHOD } from '../../engine/scheduling/methods';
import type { ConsumerRecord } from '../../store/records';

/** Consumers that neither the descriptor nor any running container delivers for. */
export interface Unserved {
  /** A bean's id, or `BEAN.METHOD`. */
  name: string;
  /** What has gone: the whole bean, its listening, or one method that the container called. */
  gone: 'bean' | 'listener' | 'method';
  consumers: ConsumerRecord[];
}

/** Whether the descriptor has the container call this method. Undefined if that depends on the bean's code. */
export function isTimed(bean: BeanModel, method: string): boolean | undefined {
  const asynchronous = bean.kind === 'message-driven' ? [] : bean.asynchronous;
  if (Object.hasOwn(bean.schedules, method) || asynchronous.includes(method)) return true;
  return method === TIMEOUT_METHOD || asynchronous.includes('*') ? undefined : false;
}

export function findUnserved(model: ModuleModel, catalog: Catalog): Unserved[] {
  const found = new Map<string, Unserved>();
  const add = (name: string, gone: Unserved['gone'], consumer: ConsumerRecord): void => {
    if (!found.has(name)) found.set(name, { name, gone, consumers: [] });
    found.get(name)!.consumers.push(consumer);
  };
  // What `forEachMessage` has stored waits for its next call.
  for (const consumer of catalog.own.filter(({ polled }) => !polled)) {
    const bean = model.beans.find(({ id }) => id === consumer.bean);
    const itself = catalog.find(consumer.bean);
    const running = itself !== undefined && catalog.isServed(itself);
    if (!bean && !running) add(consumer.bean, 'bean', consumer);
    else if (!consumer.method) {
      const sources = catalog.sourcesOf(consumer);
      const listens = bean?.kind === 'message-driven' || sources.some((source) => catalog.isRunning(source));
      if (!listens && sources.length > 0) add(consumer.bean, 'listener', consumer);
    } else if (!catalog.isServed(consumer)) {
      // What the code has is known only from a container that runs it.
      const timed = bean && (isTimed(bean, consumer.method) ?? !running);
      if (!timed) add(`${bean?.name ?? consumer.bean}.${consumer.method}`, 'method', consumer);
    }
  }
  return [...found.values()];
}
