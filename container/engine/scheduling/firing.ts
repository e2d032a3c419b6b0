import { randomUUID } from 'node:crypto';
import { digest } from '../../store/keys';
import type { StoredTimer, TimerStep } from '../../store/records';
import type { Binding } from '../catalog/catalog';
import { firingId, firingOf, localMessage } from './messages';
import type { TimedMethod } from './methods';
import { nextRun, type Position, type Rule, type Run } from './recurrence';

/** The moment at which the due timers of one method are fired. */
export interface Occasion {
  method: TimedMethod;
  binding: Binding;
  now: number;
  /** With `missed: skip`, a run that was due before this is not made. */
  missedBefore: number;
}

function plan(timer: StoredTimer, rules: Rule[], { now, missedBefore }: Occasion): { run?: Run; then: Position } {
  const from = { dueAt: timer.dueAt, nextRule: timer.nextRule };
  const run = { at: timer.dueAt, rule: 0 };
  if (rules.length === 0) return { run, then: from };
  if (timer.resumeAt !== null) return { run, then: { ...from, dueAt: timer.resumeAt } };
  return nextRun(rules, from, now, missedBefore);
}

/** Where a due timer goes on to, and the message for its run. */
export function stepOf(timer: StoredTimer, occasion: Occasion): TimerStep {
  const { method, binding, now } = occasion;
  const rules = JSON.parse(timer.rules ?? '[]') as Rule[];
  const { run, then } = plan(timer, rules, occasion);
  if (!run) return then;

  const headers = JSON.parse(timer.headers ?? '{}') as Record<string, string>;
  // Its runs would otherwise all join one trace, which never ends.
  if (timer.kind === 'repeating') for (const name of ['traceparent', 'tracestate']) delete headers[name];
  const id = firingId(method.bean.id, timer.name, headers, run.at);
  // A schedule may be written anew during a deploy, so the inbox must know a run that has been made.
  const identity = timer.kind === 'schedule' && timer.resumeAt === null ? digest([id, run.rule]) : randomUUID();
  const message = firingOf(method.name, timer.name, run.at, timer.info ?? JSON.stringify(rules[run.rule]?.info));
  const firing = localMessage(binding, { ...message, id, identity, headers, dueAt: run.at }, now);
  firing.record.process = timer.process;
  return { ...then, firing };
}
