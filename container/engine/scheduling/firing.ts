import { randomUUID } from 'node:crypto';
import type { Database, Statement } from '../../store/database';
import type { Inbox } from '../../store/legacy/inbox';
import { digest, inboxKey } from '../../store/legacy/keys';
import type { TimerKind, TimerRow, TimerStore } from '../../store/legacy/timers';
import { inOwnTransaction } from '../../transactions/transaction';
import { firingOf, insertInto } from './messages';
import type { TimedMethod } from './methods';
import { nextRun, type Position, type Rule, type Run } from './recurrence';

/** The due timers of one kind that call one method. */
export interface Batch {
  method: TimedMethod;
  kind: TimerKind;
  inbox: Inbox;
  now: number;
  /** With `missed: skip`, a run that was due before this is not made. */
  missedBefore: number;
  limit: number;
}

function plan(row: TimerRow, rules: Rule[], { now, missedBefore }: Batch): { run?: Run; then: Position } {
  const from = { dueAt: row.due_at, nextRule: row.next_rule };
  const run = { at: row.due_at, rule: 0 };
  if (rules.length === 0) return { run, then: from };
  if (row.resume_at !== null) return { run, then: { ...from, dueAt: row.resume_at } };
  return nextRun(rules, from, now, missedBefore);
}

/** Moves a timer on, and puts its run in the inbox. The second statement is absent if the run is skipped. */
function fire(store: TimerStore, row: TimerRow, batch: Batch): [advance: Statement, insert?: Statement] {
  const { method, kind, inbox, now } = batch;
  const rules = JSON.parse(row.rules ?? '[]') as Rule[];
  const { run, then } = plan(row, rules, batch);
  const advance = (firing: string | null): Statement =>
    store.advance(row.key, kind === 'once' ? 'fired' : kind, then.dueAt, then.nextRule, firing);
  if (!run) return [advance(null)];

  const id = `${method.bean.id}.${row.name}@${new Date(run.at).toISOString()}`;
  // A schedule's row may be written anew during a deploy, so the inbox must know a run that has been made.
  const identity = kind === 'schedule' && row.resume_at === null ? digest([id, run.rule]) : randomUUID();
  const message = firingOf(method.name, row.name, run.at, row.info ?? JSON.stringify(rules[run.rule]?.info));
  const key = inboxKey(inbox.owner, message.destination, identity, 0);
  const headers = JSON.parse(row.headers ?? '{}') as Record<string, string>;
  return [advance(key), insertInto(inbox, { ...message, key, id, headers, dueAt: run.at }, now)];
}

/** In one transaction, so that a crash leaves each run either in the inbox or still due. Fired timers are deleted. */
export function fireDue(
  database: Database,
  store: TimerStore,
  batch: Batch,
): Promise<{ moved: number; fired: number }> {
  const { kind, inbox, now, limit } = batch;
  return inOwnTransaction(database, async (transaction) => {
    const locked = (await transaction.run(store.lockDue({ bean: inbox.owner.bean, kind }, now, limit))).at(-1)!;
    let rows = locked.rows as unknown as TimerRow[];
    const earlier = rows.flatMap(({ firing }) => firing ?? []);
    if (earlier.length > 0) {
      const [unfinished] = await transaction.run([store.unfinished(earlier)]);
      const running = new Set(unfinished!.rows.map(({ key }) => key));
      rows = rows.filter(({ firing }) => !running.has(firing));
    }
    if (rows.length === 0) return { moved: 0, fired: 0 };
    const steps = kind === 'fired' ? [] : rows.map((row) => fire(store, row, batch));
    const inserts = steps.flatMap(([, insert]) => insert ?? []);
    const changes = kind === 'fired' ? [store.remove(rows.map(({ key }) => key))] : steps.map(([advance]) => advance);
    const results = await transaction.run([...changes, ...inserts]);
    return { moved: rows.length, fired: results.slice(changes.length).reduce((sum, { count }) => sum + count, 0) };
  });
}
