const { knex } = require('knex');
const { FINISHED, SEEN } = require('./stored');

// No trigger may change its own table, so the row gets a key that no redelivery will look for.
const FORGETFUL_INBOX = (event) => `create trigger forget_${event} before ${event} on ${SEEN} for each row
  set new.message_key = if(${FINISHED}, unhex(md5(uuid())), new.message_key)`;

/** A database for `catalogue.js`, on one of the servers of `.ci/services` that speak MySQL's protocol. */
exports.mysqlOn =
  (service, port) =>
  ({ offset, services }) => {
    const server = `mysql://root@127.0.0.1:${port + offset}`;
    const { start, kill } = services(service);
    return {
      url: `${server}/chaos`,
      knex: { client: 'mysql2', connection: `${server}/chaos` },
      async start() {
        await start();
        const db = knex({ client: 'mysql2', connection: `${server}/mysql` });
        await db.raw('create database if not exists chaos').finally(() => db.destroy());
      },
      kill,
      isCommit: (chunk) => chunk.includes(';commit'),
      alter: (db, count) =>
        db.raw(`alter table effects modify line varchar(${100 + count}),
        ${count % 2 ? `add column spare${count} integer` : `drop column spare${count - 1}`}`),
      async forgetInbox(db) {
        for (const event of ['insert', 'update']) await db.raw(FORGETFUL_INBOX(event));
      },
    };
  };
