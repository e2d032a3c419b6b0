import type { Sources } from '../contract';
import type { Statement } from '../database';
import type { KeySpace, LastProcessed, NewSource, SourceRecord, SourceSettings } from '../records';
import { assignments, insertInto, type Sql } from './sql';
import { NEVER } from './values';

interface SourceRow extends Pick<SourceRecord, 'id' | 'consumer' | 'destination' | 'signature'> {
  settings: string | null;
  key_space: string;
  retired_at: number | null;
  drained: number;
}

export function insertSource({ dialect, tables }: Sql, source: NewSource & Partial<SourceRecord>): Statement {
  const { signature, consumer, destination, settings, keySpace, retiredAt = null, drained = false } = source;
  return dialect.ifAbsent(
    insertInto(tables.sources, {
      signature,
      consumer,
      destination,
      settings: settings ? JSON.stringify(settings) : null,
      key_space: JSON.stringify(keySpace),
      retired_at: retiredAt,
      drained: Number(drained),
    }),
  );
}

/** For each source, its messages that finished last, newest first. */
export function newestFinished(
  sql: Sql,
  ids: number[],
  limit: number,
): Promise<{ message_id: string | null; stamp: number }[][]> {
  const query = `select message_id, stamp from ${sql.tables.seen} ${sql.dialect.useIndex('mdb_seen_by_age')}
    where source = ? and stamp < ${NEVER} order by stamp desc limit ?`;
  return sql.readEach(
    'upkeep',
    ids.map((id) => ({ sql: query, values: [id, limit] })),
  );
}

export class SourceTable implements Sources {
  constructor(private readonly sql: Sql) {}

  async list(): Promise<SourceRecord[]> {
    const rows = await this.sql.read<SourceRow>('upkeep', {
      sql: `select id, consumer, destination, signature, settings, key_space, retired_at, drained
        from ${this.sql.tables.sources} order by id`,
    });
    return rows.map(({ settings, key_space: keySpace, retired_at: retiredAt, drained, ...row }) => ({
      ...row,
      settings: settings === null ? undefined : (JSON.parse(settings) as SourceSettings),
      keySpace: JSON.parse(keySpace) as KeySpace,
      retiredAt: retiredAt ?? undefined,
      drained: drained === 1,
    }));
  }

  async add(sources: NewSource[]): Promise<void> {
    // In one order everywhere, so that containers which start together cannot deadlock.
    const sorted = sources.toSorted((a, b) => (a.signature < b.signature ? -1 : 1));
    await this.sql.write('upkeep', ...sorted.map((source) => insertSource(this.sql, source)));
  }

  async update(ids: number[], { consumer, retiredAt, drained }: Parameters<Sources['update']>[1]): Promise<void> {
    const set = assignments({ consumer, retired_at: retiredAt, drained: drained === undefined ? undefined : +drained });
    const sql = `update ${this.sql.tables.sources} set ${set.sql} where id = ?`;
    await this.sql.write(
      'upkeep',
      ...ids.toSorted((a, b) => a - b).map((id) => ({ sql, values: [...set.values, id] })),
    );
  }

  async removeUnused(ids: number[], retiredBefore: number): Promise<void> {
    const { tables, dialect } = this.sql;
    const any = `select stamp from ${tables.seen} ${dialect.useIndex('mdb_seen_by_age')} where source = ? order by stamp limit 1`;
    const seen = await this.sql.readEach(
      'upkeep',
      ids.map((id) => ({ sql: any, values: [id] })),
    );
    const sql = `delete from ${tables.sources} where id = ? and retired_at < ?`;
    const unused = ids.filter((_, at) => seen[at]!.length === 0);
    await this.sql.write('upkeep', ...unused.map((id) => ({ sql, values: [id, retiredBefore] })));
  }

  async finished(sources: SourceRecord[], limit: number): Promise<LastProcessed[]> {
    const ids = sources.map(({ id }) => id);
    return (await newestFinished(this.sql, ids, limit))
      .flatMap((rows, at) => rows.map((row) => ({ ...row, destination: sources[at]!.destination })))
      .sort((a, b) => b.stamp - a.stamp)
      .slice(0, limit)
      .map(({ message_id: id, destination, stamp }) => ({
        messageId: id ?? undefined,
        destination,
        at: new Date(stamp / 1000),
      }));
  }
}
