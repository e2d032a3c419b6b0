import type { Inbox } from '../../store/contract';
import { CoalescingTask } from '../../util/coalescing-task';
import type { InboundMessage } from '../delivery/inbound-message';
import type { DeliveryParts } from '../delivery/parts';
import type { Backlog } from './backlog';
import type { Dispatcher } from './dispatcher';
import { resolveAliases } from './identities';

export interface SafekeepingParts {
  delivery: DeliveryParts;
  inbox: Inbox;
  backlog: Backlog;
  dispatcher: Dispatcher;
  /** Whether the broker may drop this message if it stays in memory. */
  atRisk(entry: InboundMessage): boolean;
  onStored(): void;
}

/** Moves messages to the inbox that cannot run yet, and that can neither be held nor be given back without risk. */
export function safekeeping({
  delivery,
  inbox,
  backlog,
  dispatcher,
  atRisk,
  onStored,
}: SafekeepingParts): CoalescingTask {
  const { recorder, availability } = delivery;
  // A group is in order only in memory.
  const wanted = (entry: InboundMessage): boolean => !entry.stored && !entry.grouped && atRisk(entry);

  async function store(entry: InboundMessage): Promise<void> {
    if (entry.aliases) await resolveAliases(inbox, [entry]);
    if (await recorder.storeUnstarted(entry)) return;
    if (!entry.differsFrom((await recorder.findOriginals([entry])).get(entry.key))) return;
    entry.setApart();
    await recorder.storeUnstarted(entry);
  }

  return new CoalescingTask(async () => {
    for (let entries; availability.up && (entries = dispatcher.takeWaiting(wanted)).length > 0;) {
      try {
        for (let entry; (entry = entries[0]); entries.shift()) {
          await store(entry);
          entry.receipt?.acknowledge();
          backlog.passTurn(entry);
        }
      } catch (error) {
        backlog.resume([entries]);
        return void availability.report(error);
      }
      onStored();
    }
  });
}
