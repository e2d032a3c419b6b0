import { read, write, type Database } from '../database';

export interface StoredOrdering {
  ordering: string;
  /** When it took over from an ordering that counted other numbers, or none. */
  changedAt: number | null;
}

/** Matches no descriptor, so no container consumes while a bean's rows are being given their new places. */
export const CHANGING = 'changing';

/** For each bean of a module, the `ordering` that gave its stored messages their places. */
export class Orderings {
  constructor(
    private readonly database: Database,
    private readonly module: string,
  ) {}

  /** By bean id. */
  async all(): Promise<Map<string, StoredOrdering>> {
    const rows = await read<StoredOrdering & { bean: string }>(this.database, 'upkeep', {
      sql: 'select bean, ordering, changed_at as "changedAt" from mdb_orderings where module = ?',
      values: [this.module],
    });
    return new Map(rows.map((row) => [row.bean, row]));
  }

  /** Leaves those that another container has added first. */
  async add(beans: (StoredOrdering & { bean: string })[]): Promise<void> {
    const sql =
      'insert into mdb_orderings (module, bean, ordering, changed_at) values (?, ?, ?, ?) on conflict do nothing';
    const statements = beans
      .toSorted((a, b) => (a.bean < b.bean ? -1 : 1))
      .map(({ bean, ordering, changedAt }) => ({ sql, values: [this.module, bean, ordering, changedAt] }));
    await write(this.database, 'upkeep', statements);
  }

  async set(bean: string, { ordering, changedAt }: StoredOrdering): Promise<void> {
    const sql = 'update mdb_orderings set ordering = ?, changed_at = ? where module = ? and bean = ?';
    await write(this.database, 'upkeep', [{ sql, values: [ordering, changedAt, this.module, bean] }]);
  }
}
