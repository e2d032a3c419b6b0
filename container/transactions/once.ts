import { IllegalStateError } from '../../beans/errors';
import { digest } from '../store/keys';
import type { Scope } from './scope';
import { enclosures, type Enclosure } from './user-transaction';

const RECALL = 'select result from mdb_once where key = ?';
const RECORD = 'insert into mdb_once (key, message_key, module, result, recorded_at) values (?, ?, ?, ?, ?)';

function revive<T>(result: string): T {
  return (JSON.parse(result) as { value: T }).value;
}

/** Runs `work` unless a transaction of an earlier delivery of this message has committed its result. */
export async function once<T>(
  scope: Scope,
  step: { module: string; name: string; now: number },
  work: () => T | Promise<T>,
): Promise<T> {
  const [messageKey, another] = scope.call.messageKeys;
  // Outside a delivery nothing comes back, so there is nothing to replay.
  if (!messageKey) return work();
  if (another) throw new IllegalStateError('ctx.once needs one message, and onMessages was given several');

  const key = digest([messageKey, scope.role.bean?.id, step.name]);
  const [recalled] = await scope.run([{ sql: RECALL, values: [key] }], 'read');
  if (recalled!.rows[0]) return revive(recalled!.rows[0].result as string);

  const enclosure: Enclosure | undefined = scope.transaction ? undefined : {};
  if (enclosure) {
    scope.begin();
    enclosures.set(scope, enclosure);
  }
  let commit = false;
  try {
    const { transaction } = scope;
    // The first caller also gets what JSON makes of the value, so that a replay holds no surprise.
    const result = JSON.stringify({ value: await work() });
    if (enclosure?.savepoint) throw new IllegalStateError('The work given to ctx.once left a transaction open');
    if (scope.transaction !== transaction) {
      throw new IllegalStateError(
        'The transaction ended before ctx.once could record its result; commit after ctx.once',
      );
    }
    if (!enclosure?.undone) {
      await scope.run(
        [{ sql: RECORD, values: [key, messageKey, step.module, result, step.now], prepare: true }],
        'write',
      );
    }
    commit = true;
    return revive(result);
  } finally {
    if (enclosure) {
      enclosures.delete(scope);
      await scope.finish(commit);
    }
  }
}
