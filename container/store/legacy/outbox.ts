import { read, write, type Database, type Statement } from '../database';
import type { Envelope } from '../../transport/contract';
import { bytesOf, type Dialect } from '../dialect';
import { storable } from './keys';
import { OutboxFloor } from './outbox-floor';
import { firstRows, readByIndex } from './plans';
import { placeholders } from './placeholders';

export interface Outgoing extends Envelope {
  /** When a delayed message may leave; 0 for at once. */
  dueAt: number;
  /** The id of the bean that sent it, for history. */
  sender?: string | undefined;
}

export interface OutboxPage {
  ids: number[];
  messages: Envelope[];
  /** A limit was reached, so more may be ready. */
  full: boolean;
}

export interface OutboxBacklog {
  destination: string;
  count: number;
  /** Since when the longest-waiting message has been ready to leave. */
  readySince: number;
}

const MAX_REFUSAL_LENGTH = 2000;
const MAX_FLOORS = 1000;
const FEW_ROWS = 100;
/** Now and then a survey trusts no floor, since a restored database can give ids again. */
const FULL_SURVEY_EVERY = 60;
const PAGE_ROWS = 500;
const PAGE_BYTES = 4 * 1024 * 1024;

const INSERT = `insert into mdb_outbox (module, destination, due_at, created_at, size, envelope, body)
  values (?, ?, ?, ?, ?, ?, ?)`;

// Delayed rows that have come due go first, so that a steady stream of others cannot starve them.
const pageSql = ({ selectBytes }: Dialect): string => `with come_due as (
    select id, size, due_at, 0 as part from mdb_outbox where module = ? and destination = ? and due_at between 1 and ?
    order by due_at, id ${firstRows(PAGE_ROWS / 2)}
  ), prompt as (
    select id, size, due_at, 1 as part from mdb_outbox where module = ? and destination = ? and due_at = 0 and id > ?
    order by due_at, id ${firstRows(PAGE_ROWS / 2)}
  ), page as (
    select id, size, part, sum(size) over (order by part, due_at, id) - size as ahead
    from (select * from come_due union all select * from prompt) as ready
  )
  select id, size, part, (select envelope from mdb_outbox where id = page.id) as envelope,
    (select ${selectBytes('body')} from mdb_outbox where id = page.id) as body
  from page where ahead < ${PAGE_BYTES} order by ahead`;

/** A destination's first row. `due` is its time or, for an undelayed row, its id negated. */
interface Head {
  destination: string;
  due: number;
}

interface PageRow {
  id: number;
  size: number;
  /** 0 for a delayed row, 1 for an undelayed one. */
  part: number;
  envelope: string;
  body: Buffer | string | null;
}

const BACKLOG = `select destination, count(*) as count,
    min(case when due_at = 0 then created_at else due_at end) as "readySince"
  from mdb_outbox where module = ? and due_at <= ? group by destination order by destination`;

/** Committed sends that the broker has not yet accepted. */
export class Outbox {
  private readonly floors = new Map<string, OutboxFloor>();
  /** The same for the whole table, delayed rows included. */
  private readonly tableFloor = new OutboxFloor();
  private surveys = 0;

  constructor(
    private readonly database: Database,
    private readonly module: string,
  ) {}

  insert({ destination, headers, binary, body, dueAt }: Outgoing, now: number): Statement {
    const envelope = JSON.stringify({ headers, binary });
    const size = envelope.length + body.length;
    return { sql: INSERT, values: [this.module, destination, dueAt, now, size, envelope, body], prepare: true };
  }

  /** The next messages to leave, in order: at least one if any is due, and a bounded number of bytes. */
  async page(destination: string, now: number): Promise<OutboxPage> {
    const floor = this.floors.get(destination);
    const rows = await readByIndex<PageRow>(this.database, 'upkeep', {
      sql: pageSql(this.database.dialect),
      values: [this.module, destination, now, this.module, destination, floor?.id ?? 0],
    });
    const firstUndelayed = rows.find(({ part }) => part === 1);
    if (firstUndelayed) floor?.paged(firstUndelayed.id);
    return {
      ids: rows.map(({ id }) => id),
      full: rows.length >= PAGE_ROWS / 2 || rows.reduce((sum, { size }) => sum + size, 0) >= PAGE_BYTES,
      messages: rows.map(({ envelope, body }) => ({
        ...(JSON.parse(envelope) as Pick<Envelope, 'headers' | 'binary'>),
        destination,
        body: bytesOf(body),
      })),
    };
  }

  async remove(ids: number[], destination: string): Promise<void> {
    const { transactionIds = [] } = this.database.dialect;
    const removal = { sql: `delete from mdb_outbox where id in (${placeholders(ids)})`, values: ids };
    const [first] = await write(this.database, 'upkeep', [...transactionIds, removal]);
    if (transactionIds.length === 0) return;
    const { own, oldest } = first!.rows[0] as { own: number; oldest: number };
    if (this.floors.size >= MAX_FLOORS) this.floors.clear();
    if (!this.floors.has(destination)) this.floors.set(destination, new OutboxFloor());
    for (const floor of [this.floors.get(destination)!, this.tableFloor]) floor.removed(Math.max(...ids), own, oldest);
  }

  async noteRefusal(id: number, refusal: string): Promise<void> {
    const sql = 'update mdb_outbox set refusal = ? where id = ?';
    await write(this.database, 'upkeep', [{ sql, values: [storable(refusal, MAX_REFUSAL_LENGTH), id] }]);
  }

  /** Those of these rows that are still there with their refusal. */
  async stillRefused(ids: number[]): Promise<Set<number>> {
    const sql = `select id from mdb_outbox where id in (${ids.map(Number).join(', ')}) and refusal is not null`;
    return new Set((await read<{ id: number }>(this.database, 'upkeep', { sql })).map(({ id }) => id));
  }

  /** Every destination with messages, and when its first is due. */
  async survey(): Promise<{ destination: string; due: number }[]> {
    const rows = (await this.surveyFew()) ?? (await this.surveyAll());
    for (const { destination, due } of rows)
      if (due < 0) for (const floor of [this.floors.get(destination), this.tableFloor]) floor?.found(-due);
    return rows.map(({ destination, due }) => ({ destination, due: Math.max(due, 0) }));
  }

  backlog(now: number): Promise<OutboxBacklog[]> {
    return read(this.database, 'upkeep', { sql: BACKLOG, values: [this.module, now] });
  }

  /** The survey of a table that has only a few rows above its floor, and otherwise undefined. */
  private async surveyFew(): Promise<Head[] | undefined> {
    const floor = this.tableFloor;
    if (!floor.inUse || ++this.surveys % FULL_SURVEY_EVERY === 0) return undefined;
    const { settled } = floor;
    const rows = await readByIndex<{ id: number; module: string; destination: string; due_at: number }>(
      this.database,
      'upkeep',
      {
        sql: `select id, module, destination, due_at from mdb_outbox where id > ? order by id limit ${FEW_ROWS}`,
        values: [floor.id],
      },
    );
    if (settled) floor.paged(rows[0]?.id ?? Infinity);
    if (rows.length === FEW_ROWS) return undefined;
    const own = rows.filter(({ module }) => module === this.module).sort((a, b) => b.due_at - a.due_at || b.id - a.id);
    // Of each destination's rows, the last one here is the first to leave.
    return [
      ...new Map(own.map(({ id, destination, due_at }) => [destination, { destination, due: due_at || -id }])).values(),
    ];
  }

  private surveyAll(): Promise<Head[]> {
    const destinations = this.database.dialect.distinct('mdb_outbox', 'destination', this.module);
    const sql = `select destination, (select case when due_at = 0 then -id else due_at end as due from mdb_outbox
      where module = ? and destination = found.destination order by due_at, id limit 1) as due
      from (${destinations.sql}) as found`;
    return read(this.database, 'upkeep', { sql, values: [this.module, ...destinations.values] });
  }
}
