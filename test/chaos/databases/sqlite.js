const { join } = require('node:path');
const { FINISHED, SEEN } = require('../stored');

const FORGETFUL_INBOX = ['insert', 'update'].map(
  (change) => `create trigger forget_${change} after ${change} on ${SEEN} when ${FINISHED}
    begin delete from ${SEEN} where message_key = new.message_key; end`,
);

/** One file for all the containers. With no server, only they and the broker can fail. */
exports.open = ({ directory }) => {
  const filename = join(directory, 'chaos.db');
  const afterCreate = (connection, done) =>
    connection.exec('pragma busy_timeout = 60000; pragma journal_mode = WAL', done);
  return {
    url: `sqlite:${filename}`,
    knex: {
      client: 'sqlite3',
      connection: { filename },
      useNullAsDefault: true,
      pool: { min: 1, max: 1, afterCreate },
    },
    async forgetInbox(db) {
      for (const sql of FORGETFUL_INBOX) await db.raw(sql);
    },
  };
};
