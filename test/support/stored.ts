import { readModule } from '../../container/app/blueprint';
import { openDatabase } from '../../container/store/open';
import { openStore } from '../../container/store/tables';

const SILENT = { debug() {}, info() {}, warn() {}, error() {} };
const ALL = 100_000;

export function connectTo(datasource) {
  return openDatabase(readModule({ name: 'observer', datasource }), SILENT);
}

/** What the modules of one database have stored, read through the store's contract. */
export class Stored {
  private opening;

  constructor(private readonly datasource) {}

  database() {
    return (this.opening ??= connectTo(this.datasource));
  }

  async of(module: string) {
    return openStore(await this.database(), module);
  }

  /** How many messages are in a state, in one module or in all. */
  async count(state: 'done' | 'waiting' | 'dead', module?: string) {
    if (state === 'done') return (await this.finished(module)).length;
    let total = 0;
    for (const { store, id } of await this.consumers(module)) total += (await store.messages.count(id))[state];
    return total;
  }

  /** The ids of the finished messages, sorted. */
  async finished(module?: string): Promise<string[]> {
    const ids = [];
    for (const { store, id } of await this.consumers(module)) {
      const sources = (await store.sources.list()).filter(({ consumer }) => consumer === id);
      ids.push(...(await store.sources.finished(sources, ALL)).map(({ messageId }) => messageId));
    }
    return ids.sort();
  }

  async waiting(module?: string) {
    const found = [];
    for (const { store, id } of await this.consumers(module)) found.push(...(await store.messages.waiting(id, ALL)));
    return found;
  }

  async timers() {
    const found = [];
    for (const { store, id: consumer } of await this.consumers()) {
      const groups = (['once', 'repeating', 'schedule', 'fired'] as const).map((kind) => ({ consumer, kind }));
      found.push(...(await store.timers.list(groups, ALL)));
    }
    return found;
  }

  /** What waits in the outbox. */
  async sends(module?: string) {
    const found = [];
    for (const name of module ? [module] : await (await this.of('')).outbox.modules())
      found.push(...(await (await this.of(name)).outbox.list()));
    return found;
  }

  async containers() {
    return (await this.of('')).containers.running();
  }

  async close() {
    await (await this.opening)?.close();
  }

  private async consumers(module?: string) {
    const all = await (await this.of('')).consumers.list();
    const chosen = all.filter((consumer) => (module ?? consumer.module) === consumer.module);
    return Promise.all(chosen.map(async (consumer) => ({ ...consumer, store: await this.of(consumer.module) })));
  }
}
