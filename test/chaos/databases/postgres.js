const { statementName } = require('../../../dist/container/store/postgres/statement-names');
const { FINISHED, SEEN } = require('../stored');

/** COMMIT is a prepared statement, so on the wire it goes by this name. */
const COMMIT = statementName('mdb', 'commit');

const FORGETFUL_INBOX = `
  create function forget() returns trigger language plpgsql
    as 'begin delete from ${SEEN} where message_key = new.message_key; return null; end';
  create trigger forget after insert or update on ${SEEN} for each row when (${FINISHED})
    execute function forget()`;

exports.open = ({ offset, services }) => {
  const url = `postgres://postgres@127.0.0.1:${54329 + offset}/postgres`;
  return {
    url,
    knex: { client: 'pg', connection: url },
    ...services('postgres'),
    isCommit: (chunk) => chunk.includes(COMMIT),
    // A wider type makes every plan stale without rewriting the table.
    alter: (db, count) =>
      db.raw(`alter table effects alter column line type varchar(${100 + count}),
        ${count % 2 ? 'add column if not exists spare integer' : 'drop column if exists spare'}`),
    forgetInbox: (db) => db.raw(FORGETFUL_INBOX),
  };
};
