import { isTransacted } from '../../../descriptors/predicates';
import type { Timers } from '../../../beans/timers';
import type { Runtime } from '../../components/runtime';
import { TimerStore, type TimerRow } from '../../store/legacy/timers';
import type { Scope } from '../../transactions/scope';
import type { Participant } from '../../transactions/participants';
import { exactJson } from './json';
import type { TimedMethod } from './methods';
import { inheritedHeaders } from './lineage';
import { timerKey, timingOf } from './timer-options';

/** What the scheduler is told once a change to a timer has committed. */
export interface TimerChange {
  dueAt: number;
  action: 'set' | 'set-repeating' | 'cancelled';
}

/** `ctx.timers`. Its statements run at once and not with the commit, so that `cancel` and `list` can answer. */
export function beanTimers(
  { clock, model }: Runtime,
  store: TimerStore,
  { listener }: TimedMethod,
  scopeOf: () => Scope,
  changes: Participant<TimerChange>,
): Timers {
  const { id: bean } = listener;
  const transacted = isTransacted(listener);
  const ownFiring = (scope: Scope): string | undefined => scope.call.messageKeys[0];
  /** After a statement of its own, the scope may have ended. The timer is stored all the same. */
  const announce = (scope: Scope, change: TimerChange): void => {
    if (scope.transaction?.open) scope.transaction.enlist(changes, change, scope);
    else changes.committed([change]);
  };

  return {
    async set(key, options) {
      const scope = scopeOf();
      const name = timerKey(key);
      const { dueAt, rule } = timingOf(name, options, Math.ceil(clock.now()));
      const { info } = options;
      const timer = store.set({
        bean,
        name,
        kind: rule ? 'repeating' : 'once',
        due_at: dueAt,
        rules: rule ? JSON.stringify([rule]) : null,
        info: info === undefined ? null : exactJson(info, "The timer's info", model.broker.maxMessageBytes),
        headers: JSON.stringify(inheritedHeaders(scope)),
      });
      await scope.run([timer, store.dropFiring(store.keyOf(bean, name), transacted, ownFiring(scope))], 'write');
      announce(scope, { dueAt, action: rule ? 'set-repeating' : 'set' });
    },

    async cancel(key) {
      const scope = scopeOf();
      const statements = store.cancel(store.keyOf(bean, timerKey(key)), transacted, ownFiring(scope));
      const { prevented, dueAt } = TimerStore.cancelled(await scope.run(statements, 'write'));
      if (dueAt !== undefined) announce(scope, { dueAt, action: 'cancelled' });
      return prevented;
    },

    async list() {
      const scope = scopeOf();
      const [found] = await scope.run([store.pending(bean, ownFiring(scope))], 'read');
      return (found!.rows as unknown as TimerRow[]).map(({ name, info, due_at }) => ({
        key: name,
        info: info === null ? undefined : (JSON.parse(info) as unknown),
        at: new Date(due_at),
      }));
    },
  };
}
