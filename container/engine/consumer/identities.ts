import { isQueue } from '../../../descriptors/predicates';
import type { ListenerModel } from '../../../descriptors/model';
import { InboundMessage } from '../delivery/inbound-message';
import type { Inbound } from '../../transport/contract';
import type { Content } from '../../store/legacy/inbox';
import type { BeanKey } from '../../store/legacy/keys';
import type { ListenerRecord } from '../../store/legacy/listeners';
import { compileHeaderSelector } from '../../transport/selector';

type Arrival = Content & Partial<Inbound>;

/** Another bean, or this one under other settings, that may have recorded the same messages. */
interface OtherListener {
  record: ListenerRecord;
  /** It is in this descriptor, and tells messages apart as this bean does. */
  sibling: boolean;
  accepts(headers: Record<string, string>): boolean;
}

/** Whether a message that the broker has given to one of these may also come to the other. */
export function shareMessages(one: ListenerRecord, other: ListenerRecord): boolean {
  if (one.source !== other.source || !one.source) return false;
  if (isQueue(one.source) || isBean(one.successor, other) || isBean(one, other)) return true;
  const [mine, theirs] = [one.settings.subscription, other.settings.subscription];
  return one.module === other.module && mine?.name === theirs?.name && mine?.scope === 'module';
}

export function isBean(one: BeanKey | null, other: BeanKey): boolean {
  return one?.module === other.module && one.bean === other.bean;
}

function saltOf({ salted, settings }: ListenerRecord): string {
  return salted ? `\u0001${settings.idempotencyKey ?? ''}` : '';
}

/**
 * Gives a message its inbox key, and the other keys under which it may be there already. Beans that share a queue all
 * use the key of the first, so that only one of them can claim a message.
 */
export class Identities {
  private sources = new Map<string, { own: ListenerRecord; others: OtherListener[] }>();

  /** `audience` tells apart the containers that must each handle their own copy of a topic message. */
  constructor(
    private readonly bean: ListenerModel,
    private readonly owner: BeanKey,
    private readonly audience: string,
  ) {}

  /** `deployed` are the records of this descriptor, among all the `records`. */
  follow(records: ListenerRecord[], deployed: Set<ListenerRecord>): void {
    const owns = [...deployed].filter((record) => isBean(record, this.owner));
    this.sources = new Map(
      owns.map((own) => {
        const others = records
          .filter((record) => record !== own && shareMessages(record, own) && !this.makesSameKeys(record, own))
          .sort((a, b) => (a.bean < b.bean ? -1 : 1))
          .map((record) => {
            const { selector, idempotencyKey } = record.settings;
            const sibling = deployed.has(record) && idempotencyKey === this.bean.idempotencyKey;
            const accepts = selector && !isBean(record, own) ? compileHeaderSelector(selector) : () => true;
            return { record, sibling, accepts };
          });
        return [own.source, { own, others }];
      }),
    );
  }

  /** Whether another bean of this descriptor may be given the same messages. */
  isShared(source: string): boolean {
    return this.sources.get(source)?.others.some(({ sibling }) => sibling) ?? false;
  }

  identify(source: string, message: Arrival, now: number): InboundMessage {
    const { own, others = [] } = this.sources.get(source) ?? {};
    const space = this.audience + (own ? saltOf(own) : '');
    const entry = InboundMessage.received(this.bean, this.owner, source, space, message, now);
    if (others.length === 0 || entry.id === undefined) return entry;

    const accepting = others.filter(({ accepts }) => accepts(message.headers));
    const keys = new Set([entry.key, ...accepting.flatMap(({ record }) => this.keyUnder(record, entry, message))]);
    const first = accepting.find(({ sibling }) => sibling)?.record;
    if (first && first.bean < this.owner.bean) entry.key = entry.keyFor(first, this.audienceOf(first));
    keys.delete(entry.key);
    if (keys.size > 0) entry.aliases = [...keys];
    return entry;
  }

  private keyUnder(record: ListenerRecord, entry: InboundMessage, message: Arrival): string[] {
    // Another module on the same queue may be this one under its old name, or have nothing to do with it.
    if (record.module !== this.owner.module && !record.successor && !message.redelivered) return [];
    const space = this.audienceOf(record);
    const { idempotencyKey, inferred } = record.settings;
    if (inferred || idempotencyKey === this.bean.idempotencyKey) return [entry.keyFor(record, space)];

    const bean = { ...this.bean, idempotencyKey, ordering: undefined };
    const then = InboundMessage.received(bean, record, entry.source, space, message, 0);
    // The message lacks the old key field, so assume that the field was renamed and that its values still identify
    // messages.
    if (then.defect) return [entry.keyFor(record, space)];
    // The `idempotencyKey` may have been changed because it wrongly merged different messages, so the old one applies
    // only to redeliveries.
    return !idempotencyKey || message.redelivered || then.id === entry.id ? [then.key] : [];
  }

  private audienceOf(record: ListenerRecord): string {
    return (record.settings.subscription?.scope === 'instance' ? this.audience : '') + saltOf(record);
  }

  private makesSameKeys(record: ListenerRecord, own: ListenerRecord): boolean {
    const sameIds = record.settings.idempotencyKey === own.settings.idempotencyKey;
    return isBean(record, own) && sameIds && this.audienceOf(record) === this.audienceOf(own);
  }
}
