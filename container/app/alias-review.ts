import type { Runtime } from '../components/runtime';

/** By alias, every destination that it has stood for. The last is that of the container that started last. */
type AliasHistory = Record<string, string[]>;

const FACT = 'aliases';

/** Keeps the delayed sends to an alias addressed to what it stands for now, so that none goes to a queue's old name. */
export class AliasReview {
  private membership: string | undefined;

  constructor(private readonly runtime: Runtime) {}

  /** A container with the old descriptor may go on sending until it has left, so this looks whenever one comes or goes. */
  async tend(membership: string): Promise<void> {
    const { model, store, log } = this.runtime;
    const aliases = Object.entries(model.destinations);
    if (aliases.length === 0 || membership === this.membership) return;
    const history = new Map(Object.entries((await store.facts.get<AliasHistory>(FACT)) ?? {}));
    const changed =
      this.membership === undefined ? aliases.filter(([alias, to]) => history.get(alias)?.at(-1) !== to) : [];
    for (const [alias, to] of changed)
      history.set(alias, [...(history.get(alias) ?? []).filter((old) => old !== to), to]);
    if (changed.length > 0) await store.facts.set(FACT, Object.fromEntries(history));

    for (const [alias, destinations] of history) {
      const to = destinations.at(-1)!;
      for (const from of destinations.slice(0, -1)) {
        const count = await store.outbox.redirect(alias, from, to);
        if (count > 0) log.info(`Delayed sends to ${alias} now go to ${to} in place of ${from}`, { count });
      }
    }
    this.membership = membership;
  }
}
