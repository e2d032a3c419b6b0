// What the run reads and breaks in the container's tables. The store's contract would not show what it has lost.
const { countRows } = require('./audit');

const SCHEDULE = { kind: 2 };
const TABLES = ['seen', 'messages', 'outbox', 'once', 'processes', 'sequences', 'containers', 'leases'].map(
  (name) => `mdb_${name}`,
);

exports.SEEN = 'mdb_seen';
/** Holds, in a trigger on that table, for the row of a message that has finished. */
exports.FINISHED = `new.stamp < ${Number.MAX_SAFE_INTEGER}`;

exports.countMessages = (db, state) => countRows(db, 'mdb_messages', { state });
exports.countSends = (db) => countRows(db, 'mdb_outbox');
exports.countTimers = async (db) => (await countRows(db, 'mdb_timers')) - (await countRows(db, 'mdb_timers', SCHEDULE));
exports.countFirings = (db, method) => countRows(db, 'mdb_messages', { source: `/timer/${method}` });
exports.postponeSchedules = (db, name) =>
  db('mdb_timers')
    .where({ ...SCHEDULE, name })
    .update({ due_at: Date.now() * 2 });

exports.countAllRows = async (db) => {
  let rows = 0;
  for (const table of TABLES) rows += await countRows(db, table);
  return rows;
};

/** The processes that consume for a bean in arrival order. */
exports.turnHolders = (db) =>
  db('mdb_containers')
    .whereIn('id', db('mdb_leases').where('name', 'like', 'consume %').select('holder'))
    .pluck('pid');
