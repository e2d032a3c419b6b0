// What no operation of the store would do: moving time, and breaking things. Only these helpers know the tables.
import { stage } from './stage';
import { TABLES } from './tables';

export { TABLES };

const NEVER = Number.MAX_SAFE_INTEGER;

const messages = () => stage.db(TABLES.messages);

export const tamper = {
  /** Those that wait for a time: all, or only the deferred ones. */
  makeMessagesDue: ({ deferred = false } = {}) =>
    messages().where('due_at', '<', NEVER).where('deferrals', '>=', Number(deferred)).update({ due_at: 0 }),
  makeTimersDue: () => stage.db(TABLES.timers).update({ due_at: 0 }),
  makeSendsDue: () => stage.db(TABLES.outbox).update({ due_at: 0 }),
  backdateReceipts: () => messages().update({ received_at: 0 }),
  backdateDeaths: (ids, ms) =>
    messages()
      .whereIn('message_id', ids)
      .decrement('stamp', ms * 1000),
  backdateSends: (ms) => stage.db(TABLES.outbox).decrement('created_at', ms),
  replaceBodies: (ids, body) => Promise.all(ids.map((id) => messages().where({ message_id: id }).update({ body }))),
  /** Makes the waiting messages due, as if this many containers had died during each. */
  countCrashes: (crashes) => messages().where({ state: 'waiting' }).update({ crashes, due_at: 0 }),
  dropTimers: () => stage.db(TABLES.timers).delete(),
  /** As a peer does that takes their container for dead. Resolves with how many there were. */
  removeMarks: () => messages().whereNotNull('marked_by').update({ marked_by: null }),

  /** Gives the turn of a bean in arrival order to a container that does not have it. */
  async stealTurn() {
    const lease = () => stage.db('mdb_leases').where('name', 'like', 'consume %');
    const { id } = await stage.db(TABLES.containers).whereNotIn('id', lease().select('holder')).first('id');
    await lease().update({ holder: id });
  },
};
