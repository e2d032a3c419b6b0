import type { Runner } from '../contract';
import type { Statement } from '../database';
import { digest } from '../keys';
import type { KeySpace, SourceRecord } from '../records';
import { insertConsumer } from '../tables/consumers';
import { insertSource } from '../tables/sources';
import { rowsOf, type Sql } from '../tables/sql';

/** As formats 1 and 2 name a consumer. `bean` ends in a tab and a method's name for timers and calls. */
export interface OldName {
  module: string;
  bean: string;
}

/** Gives ids to the names in the old tables. The old names live on as seeds and key spaces, so that every hash still holds. */
export class OldNames {
  private readonly ids = new Map<string, number>();

  constructor(private readonly sql: Sql) {}

  consumer(runner: Runner, { module, bean: id }: OldName): Promise<number> {
    const [bean = '', method = ''] = id.split('\t');
    const find = `select id from ${this.sql.tables.consumers} where module = ? and bean = ? and method = ?`;
    return this.idOf(runner, { sql: find, values: [module, bean, method] }, () => [
      insertConsumer(this.sql, { module, bean, method }, [module, id]),
    ]);
  }

  /** With `unknownSettings`, one that is apart from any whose settings format 2 has recorded. */
  async source(runner: Runner, name: OldName, destination: string, unknownSettings: boolean): Promise<number> {
    const consumer = await this.consumer(runner, name);
    const find = `select id from ${this.sql.tables.sources} where consumer = ? and destination = ?
      ${unknownSettings ? 'and settings is null' : ''} order by id limit 1`;
    return this.idOf(runner, { sql: find, values: [consumer, destination] }, () => [
      this.insertSource(name, { consumer, destination, signature: digest([name.module, name.bean, destination]) }),
    ]);
  }

  insertSource(
    { module, bean }: OldName,
    source: Pick<SourceRecord, 'consumer' | 'destination' | 'signature'> & Partial<SourceRecord>,
    salt = '',
  ): Statement {
    const keySpace: KeySpace = [module, bean, source.destination, salt];
    return insertSource(this.sql, { settings: undefined, keySpace, ...source });
  }

  private async idOf(runner: Runner, find: Statement, insert: () => Statement[]): Promise<number> {
    const name = JSON.stringify(find);
    if (!this.ids.has(name)) {
      const [found] = await rowsOf<{ id: number }>(runner, find);
      this.ids.set(name, (found ?? (await rowsOf<{ id: number }>(runner, ...insert(), find))[0]!).id);
    }
    return this.ids.get(name)!;
  }
}
