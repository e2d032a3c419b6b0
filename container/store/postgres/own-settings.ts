import type { Statement } from '../database';
import type { Server } from './server';

/** Each setting's value is kept in an `mdb.` setting meanwhile. All are read first, since a new user resets the role. */
function switchingOf(...names: string[]): { use: string; restore: Statement } {
  const keep = names.map((name) => `set_config('mdb.${name}', current_setting('${name}'), true)`);
  const change = names.map((name) => `set_config('${name}', ?, true)`);
  const restore = names.map((name) => `set_config('${name}', current_setting('mdb.${name}'), true)`);
  return {
    use: `select ${[...keep, ...change].join(', ')}`,
    restore: { sql: `select ${restore.join(', ')}`, prepare: true },
  };
}

const SAME_USER = switchingOf('role', 'client_encoding');
const OTHER_USER = switchingOf('session_authorization', 'role', 'client_encoding');

/**
 * The statements to run before and after the container's own. The second gives the application its settings back,
 * because deferred triggers and the bean's later statements must see them.
 */
export function ownSettings({ user, role }: Server, otherUser: boolean): [use: Statement, restore: Statement] {
  const { use, restore } = otherUser ? OTHER_USER : SAME_USER;
  return [{ sql: use, values: otherUser ? [user, role, 'UTF8'] : [role, 'UTF8'], prepare: true }, restore];
}
