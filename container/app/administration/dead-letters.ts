import type { ModuleModel } from '../../../descriptors/model';
import type { DeadLetters } from '../../store/contract';
import type {
  DeadLetter,
  DeadLetterDetail,
  DeadLetterGroup,
  DeadLetterQuery,
  Paging,
  Standing,
} from '../../store/records';
import type { Clock } from '../../util/clock';

/** A module's dead letters, under the names of their beans. Those of a bean that has gone go by its id. */
export class NamedDeadLetters {
  constructor(
    private readonly stored: DeadLetters,
    private readonly model: ModuleModel,
    private readonly clock: Clock,
  ) {}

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

  replay(query: DeadLetterQuery): Promise<number> {
    return this.stored.replay(this.byId(query), Math.floor(this.clock.now()));
  }

  purge(query: DeadLetterQuery): Promise<number> {
    return this.stored.purge(this.byId(query), Math.floor(this.clock.now()));
  }

  private byId(query: DeadLetterQuery): DeadLetterQuery {
    return { ...query, bean: this.model.beans.find(({ name }) => name === query.bean)?.id ?? query.bean };
  }

  private named<T extends { bean: string }>(item: T): T {
    return { ...item, bean: this.model.beans.find(({ id }) => id === item.bean)?.name ?? item.bean };
  }
}
