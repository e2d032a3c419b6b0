import { hash } from 'node:crypto';

const MAX_PREPARED = 200;
const MAX_SQL_LENGTH = 16_384;

/** The same text has the same name in every module, which may share a connection. */
export function statementName(owner: 'mdb' | 'app', sql: string): string {
  return `${owner}_${hash('sha256', sql).slice(0, 24)}`;
}

/** Names the application's statements from their second use, so that each connection plans them once. */
export class RepeatedQueries {
  private readonly names = new Map<string, string>();
  private seenOnce = new Set<string>();

  nameOf(sql: string): string | undefined {
    const known = this.names.get(sql);
    if (known || this.names.size >= MAX_PREPARED || sql.length > MAX_SQL_LENGTH) return known;
    // A prepared `select *` fails once a column is added.
    if (/(?<!\()\*/.test(sql)) return undefined;
    if (this.seenOnce.delete(sql)) this.names.set(sql, statementName('app', sql));
    else if (this.seenOnce.add(sql).size > MAX_PREPARED) this.seenOnce = new Set();
    return undefined;
  }
}
