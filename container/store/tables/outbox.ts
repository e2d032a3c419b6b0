import { createLRU } from 'lru.min';
import type { Envelope } from '../../transport/contract';
import { ID_HEADER } from '../../transport/headers';
import type { Outbox, Writes } from '../contract';
import { bytesOf } from '../dialect';
import type { DelayedSend, OutboxBacklog, OutboxPage, OutboxRow, Outgoing, WaitingSend } from '../records';
import { searching } from './conditions';
import type { HistoryTable } from './history';
import { OutboxFloor } from './outbox-floor';
import { chunksOf, countUpTo, KEYS_AT_ONCE, marks, type Sql } from './sql';
import { NEVER, storedReason, type ContentRow } from './values';

const MAX_FLOORS = 1000;
const FEW_ROWS = 100;
/** Now and then a search for destinations trusts no floor, since a restored database can give ids again. */
const FULL_SEARCH_EVERY = 60;
const PAGE_ROWS = 500;
const PAGE_BYTES = 4 * 1024 * 1024;
const SEND_KEY_PREFIX = 'send-';

interface Head {
  id: number;
  destination: string;
  due_at: number;
}

interface PageRow extends ContentRow {
  id: number;
  size: number;
  created_at: number;
  /** 0 for a delayed row, 1 for an undelayed one. */
  part: number;
}

interface SendRow extends Head, Pick<WaitingSend, 'size' | 'refusal'> {
  created_at: number;
  envelope: string;
}

/** Of rows in the order that they leave in, each destination's first. */
function firstOfEach(rows: Head[]): Head[] {
  return [...new Map(rows.toReversed().map((row) => [row.destination, row])).values()].reverse();
}

export class OutboxTable implements Outbox {
  private readonly table: string;
  private readonly byDue: string;
  private readonly insert: string;
  private readonly pageQuery: string;
  private readonly floors = createLRU<string, OutboxFloor>({ max: MAX_FLOORS });
  /** The same for the whole table, delayed rows included. */
  private tableFloor = new OutboxFloor();
  private searches = 0;

  constructor(
    private readonly sql: Sql,
    private readonly module: string,
    private readonly history: HistoryTable,
  ) {
    const { dialect, tables } = sql;
    const table = (this.table = tables.outbox);
    this.byDue = `${table} ${dialect.useIndex('mdb_outbox_due')}`;
    this.insert = `insert into ${table} (module, destination, due_at, created_at, size, envelope, body, alias)
      values (?, ?, ?, ?, ?, ?, ?, ?)`;
    const half = (
      part: number,
      when: string,
    ): string => `select id, size, created_at, due_at, ${part} as part from ${this.byDue}
      where module = ? and destination = ? and ${when} order by due_at, id ${dialect.firstRows(PAGE_ROWS / 2)}`;
    // Delayed rows that have come due go first, so that a steady stream of others cannot starve them.
    this.pageQuery = `with come_due as (${half(0, 'due_at between 1 and ?')}), prompt as (${half(1, 'due_at = 0 and id > ?')}),
      page as (
        select id, size, created_at, part, sum(size) over (order by part, due_at, id) - size as ahead
        from (select * from come_due union all select * from prompt) as ready
      )
      select id, size, created_at, part, (select envelope from ${table} where id = page.id) as envelope,
        (select ${dialect.selectBytes('body')} from ${table} where id = page.id) as body
      from page where ahead < ${PAGE_BYTES} order by ahead`;
  }

  add({ destination, headers, binary, body, dueAt, alias }: Outgoing, now: number): Writes {
    const envelope = JSON.stringify({ headers, binary });
    const size = envelope.length + body.length;
    const values = [this.module, destination, dueAt, now, size, envelope, body, (dueAt > 0 && alias) || null];
    return [{ sql: this.insert, values, prepare: true }];
  }

  async page(destination: string, now: number): Promise<OutboxPage> {
    const floor = this.floors.get(destination);
    const rows = await this.sql.readConfirmed<PageRow>('upkeep', ...this.sql.dialect.planHints.byIndex, {
      sql: this.pageQuery,
      prepare: true,
      values: [this.module, destination, now, this.module, destination, floor?.id ?? 0],
    });
    const firstUndelayed = rows.find(({ part }) => part === 1);
    if (firstUndelayed) floor?.paged(firstUndelayed.id);
    return {
      rows: rows.map(({ id, created_at: createdAt }) => ({ id, createdAt })),
      full: rows.length >= PAGE_ROWS / 2 || rows.reduce((sum, { size }) => sum + size, 0) >= PAGE_BYTES,
      messages: rows.map(({ envelope, body }) => ({
        ...(JSON.parse(envelope) as Pick<Envelope, 'headers' | 'binary'>),
        destination,
        body: bytesOf(body),
      })),
    };
  }

  async remove(rows: OutboxRow[], destination: string): Promise<void> {
    const { transactionIds = [] } = this.sql.dialect;
    const [ids, times] = [rows.map(({ id }) => id), [...new Set(rows.map(({ createdAt }) => createdAt))]];
    const sql = `delete from ${this.table} where id in (${marks(ids)}) and created_at in (${marks(times)})`;
    const results = await this.sql.alone('upkeep').run([...transactionIds, { sql, values: [...ids, ...times] }]);
    if (transactionIds.length === 0 || results.at(-1)!.count < rows.length) return;
    const { own, oldest } = results[0]!.rows[0] as { own: number; oldest: number };
    if (!this.floors.has(destination)) this.floors.set(destination, new OutboxFloor());
    for (const floor of [this.floors.get(destination)!, this.tableFloor]) floor.removed(Math.max(...ids), own, oldest);
  }

  distrustIds(): void {
    this.floors.clear();
    this.tableFloor = new OutboxFloor();
  }

  async noteRefusal(id: number, refusal: string): Promise<void> {
    const sql = `update ${this.table} set refusal = ? where id = ?`;
    await this.sql.write('upkeep', { sql, values: [storedReason(refusal), id] });
  }

  async stillRefused(ids: number[]): Promise<Set<number>> {
    const statements = chunksOf(ids).map((values) => ({
      sql: `select id from ${this.table} where id in (${marks(values)}) and refusal is not null`,
      values,
    }));
    return new Set((await this.sql.readEach<{ id: number }>('upkeep', statements)).flat().map(({ id }) => id));
  }

  async destinations(): Promise<{ destination: string; due: number }[]> {
    const heads = (await this.headsAboveFloor()) ?? (await this.allHeads());
    for (const { id, destination, due_at: dueAt } of heads)
      if (dueAt === 0) for (const floor of [this.floors.get(destination), this.tableFloor]) floor?.found(id);
    return heads.map(({ destination, due_at: due }) => ({ destination, due }));
  }

  async backlog(now: number, limit = NEVER): Promise<OutboxBacklog[]> {
    const ready = (await this.destinations()).filter(({ due }) => due <= now).map(({ destination }) => destination);
    const sql = `select destination, count(*) as total, min(case when due_at = 0 then created_at else due_at end) as since
      from (select destination, due_at, created_at from ${this.byDue}
        where module = ? and destination = ? and due_at <= ? order by due_at, id limit ${limit}) as ready group by destination`;
    const statements = ready.sort().map((destination) => ({ sql, values: [this.module, destination, now] }));
    const rows = await this.sql.readEach<{ destination: string; total: number; since: number }>(0, statements);
    return rows.flat().map(({ destination, total: count, since: readySince }) => ({ destination, count, readySince }));
  }

  async delayed(now: number, limit: number, search?: string): Promise<DelayedSend[]> {
    const found = searching(['destination', 'envelope'], search);
    const sql = `select id, destination, due_at, envelope from ${this.byDue}
      where module = ? and destination = ? and due_at > ? ${found.sql} order by due_at, id limit ?`;
    const statements = (await this.destinations()).map(({ destination }) => ({
      sql,
      values: [this.module, destination, now, ...found.values, limit],
    }));
    return (await this.sql.readEach<SendRow>(0, statements)).flat().map(({ id, destination, due_at, envelope }) => ({
      key: SEND_KEY_PREFIX + id,
      destination,
      dueAt: due_at,
      headers: (JSON.parse(envelope) as Envelope).headers,
    }));
  }

  async count(module: string, destination: string | undefined, limit: number): Promise<number> {
    const from = `${this.byDue} where module = ? ${destination === undefined ? '' : 'and destination = ?'}`;
    const values = destination === undefined ? [module] : [module, destination];
    return (
      await this.sql.readByIndex<{ total: number }>('upkeep', {
        sql: `select ${countUpTo(limit, from)} as total`,
        values,
      })
    )[0]!.total;
  }

  async modules(): Promise<string[]> {
    const sql = `select module from ${this.byDue} where module > ? order by module limit 1`;
    for (const modules: string[] = []; ;) {
      const [row] = await this.sql.read<{ module: string }>('upkeep', { sql, values: [modules.at(-1) ?? ''] });
      if (!row) return modules;
      modules.push(row.module);
    }
  }

  async list(only?: string): Promise<WaitingSend[]> {
    const sql = `select id, destination, due_at, created_at, size, envelope, refusal from ${this.table}
      where id > ? and module = ? ${only === undefined ? '' : 'and destination = ?'} order by id limit ${KEYS_AT_ONCE}`;
    const rows: SendRow[] = [];
    for (let page = KEYS_AT_ONCE; page === KEYS_AT_ONCE;) {
      const values = [rows.at(-1)?.id ?? 0, this.module, ...(only === undefined ? [] : [only])];
      const found = await this.sql.read<SendRow>(0, { sql, values });
      rows.push(...found);
      page = found.length;
    }
    return rows.map(({ id, destination, due_at, created_at, size, envelope, refusal }) => ({
      key: SEND_KEY_PREFIX + id,
      messageId: (JSON.parse(envelope) as Envelope).headers[ID_HEADER] ?? null,
      destination,
      sentAt: new Date(created_at),
      dueAt: due_at > 0 ? new Date(due_at) : null,
      size,
      refusal,
    }));
  }

  async retry(destination: string): Promise<void> {
    const sql = `update ${this.table} set refusal = null where module = ? and destination = ? and refusal is not null`;
    await this.sql.write(0, { sql, values: [this.module, destination] });
  }

  async discard(sends: Pick<WaitingSend, 'key'>[]): Promise<number> {
    let count = 0;
    for (const values of chunksOf(sends.map(({ key }) => Number(key.slice(SEND_KEY_PREFIX.length))))) {
      const chosen = `from ${this.table} where id in (${marks(values)})`;
      const delayed = await this.sql.read<SendRow>(0, {
        sql: `select due_at, envelope ${chosen} and due_at > 0`,
        values,
      });
      const unsent = delayed.flatMap((row) =>
        this.history.unsend((JSON.parse(row.envelope) as Envelope).headers, row.due_at),
      );
      count += await this.sql.write(0, ...unsent, { sql: `delete ${chosen}`, values });
    }
    return count;
  }

  redirect(alias: string, from: string, to: string): Promise<number> {
    const sql = `update ${this.byDue} set destination = ? where module = ? and destination = ? and due_at > 0 and alias = ?`;
    return this.sql.write('upkeep', { sql, values: [to, this.module, from, alias] });
  }

  async adopt(module: string): Promise<void> {
    await this.sql.write('upkeep', {
      sql: `update ${this.table} set module = ? where module = ?`,
      values: [this.module, module],
    });
  }

  /** Undefined unless the table has only a few rows above its floor. */
  private async headsAboveFloor(): Promise<Head[] | undefined> {
    const floor = this.tableFloor;
    if (!floor.inUse || ++this.searches % FULL_SEARCH_EVERY === 0) return undefined;
    const { settled } = floor;
    const rows = await this.sql.readByIndex<Head & { module: string }>('upkeep', {
      sql: `select id, module, destination, due_at from ${this.table} where id > ? order by id limit ${FEW_ROWS}`,
      values: [floor.id],
    });
    if (settled) floor.paged(rows[0]?.id ?? Infinity);
    if (rows.length === FEW_ROWS) return undefined;
    return firstOfEach(
      rows.filter(({ module }) => module === this.module).sort((a, b) => a.due_at - b.due_at || a.id - b.id),
    );
  }

  /** Hops along the index from destination to destination, a few rows at a time. */
  private async allHeads(): Promise<Head[]> {
    const sql = `select id, destination, due_at from ${this.byDue} where module = ? and destination > ?
      order by destination, due_at, id ${this.sql.dialect.firstRows(FEW_ROWS)}`;
    for (const heads: Head[] = []; ;) {
      const rows = await this.sql.read<Head>('upkeep', { sql, values: [this.module, heads.at(-1)?.destination ?? ''] });
      heads.push(...firstOfEach(rows));
      if (rows.length < FEW_ROWS) return heads;
    }
  }
}
