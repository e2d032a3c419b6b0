import { setTimeout as pause } from 'node:timers/promises';

const WRITES = ['insert', 'update', 'counter', 'del'];

/**
 * better-sqlite3 waits for the write lock without yielding, so a container in the same process could never release it.
 * This makes a knex instance's writes wait just as long, between turns of the event loop.
 */
export function yieldWhileLocked({ client }) {
  const query = client._query.bind(client);
  client._query = async (connection, statement) => {
    if (!WRITES.includes(statement.method)) return query(connection, statement);
    const timeoutMs = connection.pragma('busy_timeout', { simple: true });
    const deadline = Date.now() + timeoutMs;
    connection.pragma('busy_timeout = 0');
    try {
      for (;;) {
        try {
          return await query(connection, statement);
        } catch (error) {
          if (error.code !== 'SQLITE_BUSY' || Date.now() >= deadline) throw error;
          await pause(5);
        }
      }
    } finally {
      connection.pragma(`busy_timeout = ${timeoutMs}`);
    }
  };
}
