import type { Log } from '../../../beans/log';
import type { Database } from '../../store/database';
import type { Inbox } from '../../store/legacy/inbox';
import { adoptCopy, leftCopies } from '../../store/legacy/instance-copies';
import { loadUnfinished } from '../../store/legacy/relocation';
import type { Identities } from './identities';

/**
 * With `scope: instance`, each container has its own copy of a message. When a container has gone, its unfinished
 * copies pass to one that has no copy of that message, such as its replacement. A container that has its own copy drops
 * the other.
 */
export async function adoptLeftCopies(
  database: Database,
  inbox: Inbox,
  identities: Identities,
  log: Log,
): Promise<void> {
  for (const key of await leftCopies(database, inbox.owner)) {
    for (const { source, content } of await loadUnfinished(database, [key])) {
      const own = identities.identify(source, content, 0);
      if (await adoptCopy(database, key, own.key, inbox.audience)) continue;
      log.info('Dropped the waiting copy of a container that has gone, since this one has its own', {
        messageId: own.id,
      });
    }
  }
}
