import type { ListenerModel } from '../../../descriptors/model';
import type { Content, SourceRecord, SourceSettings } from '../../store/records';
import type { Inbound } from '../../transport/contract';
import { compileHeaderSelector, widenNumbers } from '../../transport/selector';
import { isSameSpace, type Binding, type Catalog } from '../catalog/catalog';
import { InboundMessage } from '../delivery/inbound-message';
import type { Inbox } from '../../store/contract';

type Arrival = Content & Partial<Inbound>;

/** Another source that may have recorded the same messages under other keys. */
interface Rival {
  source: SourceRecord;
  settings: SourceSettings | undefined;
  /** It belongs to another bean of this descriptor, which tells messages apart as this bean does. */
  sibling: boolean;
  /** It belongs to another module, which may be this one under its old name, or have nothing to do with it. */
  foreign: boolean;
  accepts(headers: Record<string, string>): boolean;
}

/**
 * Gives a message its key, and the other keys under which it may be on record already. Beans that share a queue all use
 * the key of the oldest source that accepts the message, so that only one of them can claim it.
 */
export class Identities {
  private rivals = new Map<number, Rival[]>();

  /** `container` tells apart the containers that must each handle their own copy of a topic's message. */
  constructor(
    private readonly bean: ListenerModel,
    private readonly binding: Binding,
    private readonly container: string,
  ) {}

  follow(catalog: Catalog): void {
    const owns = catalog.sourcesOf(this.binding.consumer);
    this.rivals = new Map(owns.map((own) => [own.id, this.rivalsOf(own, catalog)]));
  }

  /** Whether another bean of this descriptor may be given the same messages. */
  isShared(sourceId: number): boolean {
    return this.rivals.get(sourceId)?.some(({ sibling }) => sibling) ?? false;
  }

  identify(own: SourceRecord, message: Arrival, now: number): InboundMessage {
    const entry = InboundMessage.received(this.bean, this.binding.consumer, own, message, now);
    entry.takeKey(own.keySpace, this.audienceOf(own.settings));
    const rivals = this.rivals.get(own.id);
    if (!rivals?.length || entry.id === undefined) return entry;

    const accepting = rivals.filter(
      ({ accepts, foreign }) => (!foreign || message.redelivered) && accepts(message.headers),
    );
    const keys = new Set([entry.key, ...accepting.flatMap((rival) => this.keysUnder(rival, entry, message))]);
    const first = accepting.find(({ sibling }) => sibling);
    if (first && first.source.id < own.id) entry.takeKey(first.source.keySpace, this.audienceOf(first.settings));
    keys.delete(entry.key);
    if (keys.size > 0) entry.aliases = [...keys];
    return entry;
  }

  private rivalsOf(own: SourceRecord, catalog: Catalog): Rival[] {
    return catalog.sources.flatMap((source) => {
      if (source.id === own.id || !catalog.shareMessages(own, source)) return [];
      const settings = catalog.settingsOf(source);
      const sameKeys = isSameSpace(source, own) && this.audienceOf(settings) === this.audienceOf(own.settings);
      if (sameKeys && source.settings) return [];
      const selector = source.consumer === own.consumer ? undefined : settings?.selector;
      return {
        source,
        settings,
        sibling: catalog.deployed.has(source) && source.consumer !== own.consumer && this.hasSameIds(settings!),
        foreign: catalog.consumerOf(source).module !== catalog.module,
        accepts: selector ? compileHeaderSelector(widenNumbers(selector)) : () => true,
      };
    });
  }

  private keysUnder({ source, settings }: Rival, entry: InboundMessage, message: Arrival): string[] {
    const audience = this.audienceOf(settings);
    const keysOf = (known: InboundMessage): string[] => [
      known.keyIn(source.keySpace, audience),
      // Format 1 did not tell apart the destinations under a wildcard.
      ...(source.settings ? [] : [known.keyIn(source.keySpace, audience, { anyDestination: true })]),
    ];
    if (!settings || this.hasSameIds(settings)) return keysOf(entry);

    const { idempotencyKey } = settings;
    const bean = {
      ...this.bean,
      idempotencyKey,
      ordering: undefined,
      rateLimit: undefined,
      dispatch: undefined,
      state: undefined,
    };
    const then = InboundMessage.received(bean, this.binding.consumer, source, message, 0);
    // The message lacks the old field, so assume that it was renamed and that its values still identify messages.
    if (then.deadLetter) return keysOf(entry);
    // The old `idempotencyKey` may have wrongly merged different messages, so it applies only to redeliveries.
    return !idempotencyKey || message.redelivered || then.id === entry.id ? keysOf(then) : [];
  }

  private hasSameIds({ idempotencyKey }: SourceSettings): boolean {
    return JSON.stringify(idempotencyKey) === JSON.stringify(this.bean.idempotencyKey);
  }

  private audienceOf(settings: SourceSettings | undefined): string | undefined {
    return settings?.subscription?.scope === 'instance' ? this.container : undefined;
  }
}

/** If a message is on record under one of its `aliases`, makes that its key, so that it is seen as a duplicate. */
export async function resolveAliases(inbox: Inbox, entries: InboundMessage[]): Promise<void> {
  const found = await inbox.find(entries.flatMap(({ aliases = [] }) => aliases));
  for (const entry of entries) {
    entry.key = entry.aliases?.find((key) => found.has(key)) ?? entry.key;
    entry.aliases = undefined;
  }
}
