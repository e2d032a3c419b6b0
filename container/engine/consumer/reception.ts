import type { Log } from '../../../beans/log';
import { isQueue, isTransacted } from '../../../descriptors/predicates';
import type { ListenerModel } from '../../../descriptors/model';
import type { InboundMessage } from '../delivery/inbound-message';
import type { Inbound } from '../../transport/contract';
import { Identities } from './identities';
import type { DeliveryServices } from './services';
import type { SourceRecord } from '../../store/records';
import type { Binding } from '../catalog/catalog';

/** Gives each message from the broker its identity in the inbox. */
export class Reception {
  /** Messages received so far. */
  count = 0;
  readonly identities: Identities;
  private warnedOfNoId = false;

  constructor(
    private readonly services: DeliveryServices,
    private readonly bean: ListenerModel,
    private readonly binding: Binding,
    private readonly polling: boolean,
    private readonly log: Log,
  ) {
    this.identities = new Identities(bean, binding, services.presence.id);
  }

  receive(source: string, message: Inbound): InboundMessage {
    this.count++;
    const now = this.services.runtime.clock.now();
    const record = this.binding.sources.get(source)!;
    const entry = this.identities.identify(record, message, now);
    if (entry.id === undefined && !entry.defect && !this.warnedOfNoId) {
      this.warnedOfNoId = true;
      this.log.warn(
        `A message on ${source} has no stable id, so after a crash or a lost connection it may take effect twice. ` +
          'Have its producer set an mdb-id header, or give this bean an idempotencyKey',
      );
    }
    // `forEachMessage` leaves an aborted message on the broker. With an inbox row, its redelivery would look like a
    // duplicate.
    entry.markFirst = !this.polling && (entry.redelivered || this.contested(entry, record));
    return entry;
  }

  /** Another container or bean may have a copy too, and the bean has no transaction to claim this one in. */
  private contested({ id, source }: InboundMessage, record: SourceRecord): boolean {
    if (isTransacted(this.bean) || id === undefined) return false;
    if (this.identities.isShared(record)) return true;
    return isQueue(source) ? this.services.presence.peers > 0 : this.bean.subscription.scope === 'module';
  }
}
