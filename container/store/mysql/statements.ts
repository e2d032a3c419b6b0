import { MdbError } from '../../../beans/errors';
import { hasCode } from '../../util/failures';
import type { Result, Statement, Value } from '../database';
import { MAX_NAME_LENGTH, type MysqlStatement } from './dialect';
import { exchange, type MysqlDriver, type Reply } from './driver';

/** What is sent for one statement, and how its replies are read. */
interface Step {
  texts: string[];
  result(replies: Reply[]): Result;
  onDuplicate?(): Promise<Result> | Result;
}

/** The session's settings that could change a result. They hold these values while the container's statements run. */
const SETTINGS = {
  sql_mode: "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
  character_set_client: 'utf8mb4',
  character_set_results: 'utf8mb4',
  sql_select_limit: '18446744073709551615',
  sql_safe_updates: '0',
  sql_big_selects: '1',
  max_sort_length: '8192',
};
const settings = (word: (name: string, value: string) => string): string =>
  `set ${Object.entries(SETTINGS)
    .map(([name, value]) => word(name, value))
    .join(', ')}`;
const PIN_SETTINGS = settings((name, value) => `@mdb_${name} = @@${name}, ${name} = ${value}`);
const RESTORE_SETTINGS = settings((name) => `${name} = @mdb_${name}`);

/** It reads the same in every `sql_mode` and character set. */
const PLAIN_TEXT = /^[ -&(-[\]-~]+$/;
/** Below the size at which the protocol splits one. */
const MAX_PACKET_BYTES = 15 * 1024 * 1024;
const CONTROL = /^(start transaction|set transaction|commit|rollback|savepoint|release)\b/;
/** A `?` in a quoted name is no value's place. */
const PLACES = /`[^`]*`|\?/g;
const SHORT_BYTES = 64;
const NOTHING: Result = { rows: [], count: 0 };

const packetLimits = new WeakMap<MysqlDriver, number>();

function literal(value: Value): string {
  if (typeof value === 'string')
    return PLAIN_TEXT.test(value) ? `'${value}'` : `_utf8mb4 x'${Buffer.from(value).toString('hex')}'`;
  if (!Buffer.isBuffer(value)) return String(value ?? null);
  if (value.length <= SHORT_BYTES) return `x'${value.toString('hex')}'`;
  const text = value.toString('latin1');
  if (PLAIN_TEXT.test(text)) return `_binary'${text}'`;
  return `from_base64('${value.toString('base64')}')`;
}

function sizeOf(value: Value): number {
  return typeof value === 'string' || Buffer.isBuffer(value) ? Buffer.byteLength(value) : 0;
}

function tooLarge(bytes: number, limit: number): MdbError {
  return new MdbError(
    'MDB_TOO_LARGE',
    `${bytes} bytes are more than the database's max_allowed_packet of ${limit}; raise that setting on the server`,
  );
}

/** Runs the container's statements on any mysql2 connection, whatever its session has set. */
export class StatementRunner {
  private readonly plainName: boolean;

  constructor(database?: string) {
    this.plainName = database === undefined || PLAIN_TEXT.test(database);
  }

  /** As `Connection.run`. `broken` is told if the session's settings could not be put back. */
  async run(driver: MysqlDriver, statements: MysqlStatement[], broken: () => void): Promise<Result[]> {
    if (statements.every((statement) => this.needsNoSettings(statement))) return this.runSteps(driver, statements, []);
    let restored = false;
    const restore = { texts: [RESTORE_SETTINGS], result: () => ((restored = true), NOTHING) };
    let pinned = false;
    const pin = { texts: [PIN_SETTINGS], result: () => ((pinned = true), NOTHING) };
    try {
      return await this.runSteps(driver, statements, [pin], [restore]);
    } finally {
      if (pinned && !restored && (await exchange(driver, restore.texts)).error) broken();
    }
  }

  /** Runs a statement such as ROLLBACK, which has no values, for the server's own reply. */
  async runControl(driver: MysqlDriver, { sql }: Statement): Promise<Reply> {
    const { replies, error } = await exchange(driver, [textOf(sql)]);
    if (error) throw error;
    return replies[0]!;
  }

  /** True for a delivery's usual statements, which can be sent without changing the session's settings first. */
  private needsNoSettings({ sql, values = [], prepare }: Statement): boolean {
    if (values.length === 0) return CONTROL.test(sql);
    // Outside strict mode, a name that is too long would be cut short.
    const fit = values.every((value) => typeof value !== 'string' || value.length <= MAX_NAME_LENGTH);
    return prepare === true && sql.startsWith('insert') && fit && this.plainName;
  }

  private async runSteps(driver: MysqlDriver, statements: Statement[], before: Step[], after: Step[] = []) {
    const limit = packetLimits.get(driver) ?? (await learnPacketLimit(driver));
    const steps = [...before, ...statements.map((statement) => this.step(driver, statement, limit)), ...after];
    const texts = steps.flatMap((step) => step.texts);
    const results: Result[] = [];
    let replies: Reply[] = [];
    for (let sent = 0; results.length < steps.length;) {
      const answer = await exchange(driver, onePacket(texts, sent, limit));
      sent += answer.replies.length;
      replies.push(...answer.replies);
      let step: Step | undefined;
      while ((step = steps[results.length]) && replies.length >= step.texts.length)
        results.push(step.result(replies.splice(0, step.texts.length)));
      if (!answer.error) continue;
      // A COMMIT that the server has confirmed stands, whatever fails after it.
      if (results.length >= steps.length - after.length) break;
      if (!step!.onDuplicate || !hasCode(answer.error, 'ER_DUP_ENTRY')) throw answer.error;
      results.push(await step!.onDuplicate());
      sent += step!.texts.length - replies.length;
      replies = [];
    }
    return results.slice(before.length, before.length + statements.length);
  }

  private step(driver: MysqlDriver, { sql, values = [], ifAbsent, batch }: MysqlStatement, limit: number): Step {
    const pieces = new Pieces(limit);
    let at = 0;
    const text = textOf(sql).replace(PLACES, (token) => (token === '?' ? pieces.expression(values[at++]!) : token));
    if (batch) {
      const oneByOne = async (): Promise<Result> => {
        const results = await this.runSteps(driver, batch.oneByOne(), []);
        const rows = batch.returned.filter((_, index) => results[index]!.count === 1);
        return { rows, count: rows.length };
      };
      return {
        texts: [text],
        result: ([reply]) => ({ rows: batch.returned, count: reply!.count }),
        onDuplicate: oneByOne,
      };
    }
    return {
      texts: [...pieces.sending, text, ...pieces.freeing],
      result(replies) {
        const reply = replies[pieces.sending.length]!;
        return { rows: reply.rows, count: sql.startsWith('update') ? matchedRows(reply) : reply.count };
      },
      onDuplicate: ifAbsent ? () => NOTHING : undefined,
    };
  }
}

/** The setting `completion_type` can make a plain COMMIT or ROLLBACK open another transaction, or hang up. */
function textOf(sql: string): string {
  return sql === 'commit' || sql === 'rollback' ? `${sql} and no chain no release` : sql;
}

/** Without the client flag FOUND_ROWS, the count leaves out rows that already had their new values. */
function matchedRows({ count, info }: Reply): number {
  return Number(/\D(\d+)/.exec(String(info))?.[1] ?? count);
}

async function learnPacketLimit(driver: MysqlDriver): Promise<number> {
  const { replies, error } = await exchange(driver, ['select @@max_allowed_packet as bytes limit 1']);
  if (error) throw error;
  const limit = replies[0]!.rows[0]!.bytes as number;
  packetLimits.set(driver, limit);
  return limit;
}

/** As many texts as fit. The server would hang up on a larger packet, and that would look like an outage. */
function onePacket(texts: string[], from: number, limit: number): string[] {
  const room = Math.min(limit, MAX_PACKET_BYTES) - 16;
  let to = from;
  for (let size = 0; to < texts.length && (size += Buffer.byteLength(texts[to]!) + 1) <= room;) to++;
  if (to === from) throw tooLarge(texts[from]!.length, limit);
  return texts.slice(from, to);
}

/** Sends a statement's large values ahead of it in user variables, so that encoding them takes none of their room. */
class Pieces {
  readonly sending: string[] = [];
  private readonly variables: string[] = [];
  private readonly pieceBytes: number;

  constructor(private readonly limit: number) {
    this.pieceBytes = Math.min(limit, MAX_PACKET_BYTES) / 8;
  }

  get freeing(): string[] {
    return this.variables.length > 0 ? [`set ${this.variables.map((name) => `${name} = null`).join(', ')}`] : [];
  }

  expression(value: Value): string {
    const size = sizeOf(value);
    if (size <= this.pieceBytes) return literal(value);
    if (size > this.limit) throw tooLarge(size, this.limit);
    const bytes = typeof value === 'string' ? Buffer.from(value) : (value as Buffer);
    const first = this.variables.length;
    for (let at = 0; at < size; at += this.pieceBytes) {
      const name = `@mdb_piece_${this.variables.length}`;
      this.variables.push(name);
      this.sending.push(`set ${name} = ${literal(bytes.subarray(at, at + this.pieceBytes))}`);
    }
    const whole = `concat(${this.variables.slice(first).join(', ')})`;
    return typeof value === 'string' ? `convert(${whole} using utf8mb4)` : whole;
  }
}
