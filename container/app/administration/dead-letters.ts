import { MdbError } from '../../../beans/errors';
import type { ModuleModel } from '../../../descriptors/model';
import { CALL_PREFIX, TIMER_PREFIX } from '../../engine/catalog/plans';
import type { DeadLetters, Store } from '../../store/contract';
import type {
  Content,
  DeadLetter,
  DeadLetterDetail,
  DeadLetterGroup,
  DeadLetterQuery,
  Paging,
  Standing,
} from '../../store/records';
import type { Clock } from '../../util/clock';
import { assertSameMessage, checkCorrection, corrected, type Correction } from './correction';

/** A module's dead letters, under the names of their beans. Those of a bean that has gone go by its id. */
export class NamedDeadLetters {
  private readonly stored: DeadLetters;

  constructor(
    private readonly store: Store,
    private readonly model: ModuleModel,
    private readonly clock: Clock,
  ) {
    this.stored = store.deadLetters;
  }

  async list(query: DeadLetterQuery, paging?: Paging): Promise<DeadLetter[]> {
    return (await this.stored.list(this.byId(query), paging)).map((letter) => this.named(letter));
  }

  async show(query: DeadLetterQuery): Promise<DeadLetterDetail | undefined> {
    const letter = await this.stored.show(this.byId(query));
    return letter && this.named(letter);
  }

  count(query: DeadLetterQuery): Promise<number> {
    return this.stored.count(this.byId(query));
  }

  async groups(query: DeadLetterQuery): Promise<DeadLetterGroup[]> {
    return (await this.stored.groups(this.byId(query))).map((group) => this.named(group));
  }

  standings(keys: string[]): Promise<Standing[]> {
    return this.stored.standings(keys);
  }

  /** A search for a whole key or id finds that alone, and not `pay-10` with `pay-1`. */
  async narrowed({ search, ...query }: DeadLetterQuery): Promise<DeadLetterQuery> {
    return search && (await this.count({ id: search })) > 0 ? { ...query, id: search } : { ...query, search };
  }

  async replay(query: DeadLetterQuery, correction?: Correction): Promise<number> {
    checkCorrection('deadLetters.replay', correction);
    if (correction?.body !== undefined || correction?.headers) return this.replayCorrected(query, correction);
    return this.stored.replay(this.byId(query), Math.floor(this.clock.now()));
  }

  purge(query: DeadLetterQuery): Promise<number> {
    return this.stored.purge(this.byId(query), Math.floor(this.clock.now()));
  }

  private async replayCorrected(query: DeadLetterQuery, correction: Correction): Promise<number> {
    const { model, store } = this;
    const [letter, another] = await this.stored.list(this.byId(query), { limit: 2 });
    if (!letter) return 0;
    if (another) {
      throw new MdbError(
        'MDB_BAD_ARGUMENT',
        'Several dead letters match, and a correction is for one; name it by its key',
      );
    }
    const bean = model.beans.find(({ id }) => id === letter.bean);
    const consumer = (await store.consumers.list()).find(
      (each) => each.module === model.name && each.bean === letter.bean && !each.method,
    );
    const change = (original: Content): Content => {
      const content = corrected(original, correction, model.broker.maxMessageBytes);
      const local = [TIMER_PREFIX, CALL_PREFIX].some((prefix) => original.destination.startsWith(prefix));
      if (bean?.kind === 'message-driven' && !local) assertSameMessage(bean, consumer!, original, content);
      return content;
    };
    return Number(await this.stored.replayChanged(letter.key, change, Math.floor(this.clock.now())));
  }

  private byId(query: DeadLetterQuery): DeadLetterQuery {
    return { ...query, bean: this.model.beans.find(({ name }) => name === query.bean)?.id ?? query.bean };
  }

  private named<T extends { bean: string }>(item: T): T {
    return { ...item, bean: this.model.beans.find(({ id }) => id === item.bean)?.name ?? item.bean };
  }
}
