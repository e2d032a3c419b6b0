import type { Result, Statement } from '../database';

/** The results that `ctx.once` has recorded. */
export class OnceResults {
  constructor(private readonly module: string) {}

  recall(key: string): Statement {
    return { sql: 'select result from mdb_once where key = ?', values: [key] };
  }

  static recalled({ rows }: Result): string | undefined {
    return rows[0]?.result as string | undefined;
  }

  record(key: string, messageKey: string, result: string, now: number): Statement {
    const sql = 'insert into mdb_once (key, message_key, module, result, recorded_at) values (?, ?, ?, ?, ?)';
    return { sql, values: [key, messageKey, this.module, result, now], prepare: true };
  }
}
