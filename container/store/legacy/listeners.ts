import type { BeanModel, Field, ListenerModel } from '../../../descriptors/model';
import { read, write, type Database, type Statement } from '../database';
import { digest, type BeanKey } from './keys';
import { runningContainers } from './presence';

/** The keys of a descriptor that shape what is stored for a bean. */
export interface ListenerSettings {
  idempotencyKey?: Field | undefined;
  selector?: string | undefined;
  subscription?: { name: string; durable: boolean; scope: 'module' | 'instance' };
  /** As `orderingOf` words it. */
  ordering?: string;
  /** It is a name that `forEachMessage` was called with. */
  polling?: true;
  /** It is known only from rows that a release without these records has stored. */
  inferred?: true;
}

/** That a bean has listened to a destination with certain settings. A bean with no destination has `source` empty. */
export interface ListenerRecord extends BeanKey {
  key: string;
  source: string;
  settings: ListenerSettings;
  /** Its inbox keys include its `idempotencyKey`, so that they cannot meet those made under an earlier one. */
  salted: boolean;
  /** Since when no container has run it. */
  retiredAt: number | null;
  /** The bean that `mdb move` gave its messages to. The id is empty if they were discarded. */
  successor: BeanKey | null;
  running: boolean;
  /** It has its row. */
  stored: boolean;
}

interface ListenerRow extends BeanKey {
  key: string;
  source: string;
  settings: string;
  salted: number;
  retired_at: number | null;
  successor: string | null;
}

/** What gives a stored message its place in line. Empty without `ordering`. */
export function orderingOf({ ordering }: ListenerModel): string {
  return ordering ? JSON.stringify({ key: ordering.key, sequence: ordering.sequence, first: ordering.first }) : '';
}

export function recordOf({ module, bean }: BeanKey, source: string, settings: ListenerSettings): ListenerRecord {
  const key = digest([module, bean, source, settings]);
  return {
    key,
    module,
    bean,
    source,
    settings,
    salted: false,
    retiredAt: null,
    successor: null,
    running: false,
    stored: false,
  };
}

export function recordsOf(module: string, bean: BeanModel): ListenerRecord[] {
  const owner = { module, bean: bean.id };
  if (bean.kind !== 'message-driven') return [recordOf(owner, '', {})];
  const { idempotencyKey, selector } = bean;
  const { name = bean.id, durable, scope } = bean.subscription;
  const settings = { idempotencyKey, selector, subscription: { name, durable, scope }, ordering: orderingOf(bean) };
  return bean.destinations.map((source) => recordOf(owner, source, settings));
}

/** `mdb_listeners`, for every module of the database, since a module may have had another name. */
export class Listeners {
  constructor(private readonly database: Database) {}

  async all(): Promise<ListenerRecord[]> {
    const running = new Set((await runningContainers(this.database)).flatMap(({ listeners }) => listeners));
    const rows = await read<ListenerRow>(this.database, 'upkeep', {
      sql: 'select key, module, bean, source, settings, salted, retired_at, successor from mdb_listeners order by key',
    });
    return rows.map(({ settings, salted, retired_at: retiredAt, successor, ...row }) => ({
      ...row,
      settings: JSON.parse(settings) as ListenerSettings,
      salted: salted === 1,
      retiredAt,
      successor: JSON.parse(successor ?? 'null') as BeanKey | null,
      running: running.has(row.key),
      stored: true,
    }));
  }

  add(records: ListenerRecord[]): Promise<void> {
    const sql = `insert into mdb_listeners (key, module, bean, source, settings, salted) values (?, ?, ?, ?, ?, ?)
      on conflict do nothing`;
    return this.change(records, ({ key, module, bean, source, settings, salted }) => ({
      sql,
      values: [key, module, bean, source, JSON.stringify(settings), Number(salted)],
    }));
  }

  /** With neither a time nor a successor, they are in use again. */
  retire(records: ListenerRecord[], at: number | null, successor?: BeanKey): Promise<void> {
    const sql = 'update mdb_listeners set retired_at = ?, successor = ? where key = ?';
    return this.change(records, ({ key }) => ({
      sql,
      values: [at, successor ? JSON.stringify(successor) : null, key],
    }));
  }

  remove(records: ListenerRecord[]): Promise<void> {
    return this.change(records, ({ key }) => ({ sql: 'delete from mdb_listeners where key = ?', values: [key] }));
  }

  private async change(records: ListenerRecord[], statement: (record: ListenerRecord) => Statement): Promise<void> {
    // In one order everywhere, so that containers which start together cannot deadlock.
    const sorted = records.toSorted((a, b) => (a.key < b.key ? -1 : 1));
    if (sorted.length > 0) await write(this.database, 'upkeep', sorted.map(statement));
  }
}
