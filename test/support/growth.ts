// Fills the container's tables faster than the store could, and finds out what a statement reads of them.
import { Transaction } from '../../container/transactions/transaction';
import { onMysql, onPostgres, stage } from './stage';

const NEVER = Number.MAX_SAFE_INTEGER;
const LARGE = ['seen', 'messages', 'outbox', 'sequences', 'timers', 'once', 'history', 'processes', 'rate_keys'];
const MOST_ROWS_READ = 1100;
const MOST_PAGES_FOR_NO_ROW = 20;
/** A page of the outbox passes through several temporary tables on MySQL, and each counts its rows. */
const PAGE_PASSES = 7;

/** A page of the outbox, and the timers of one process. */
const SORTS_FEW = /page as|timer_key < /;

const KINDS = ['done', 'retry', 'dead', 'parked', 'limited', 'copy'] as const;
type Kind = (typeof KINDS)[number];
const baseOf = (kind: Kind) => 1e15 * (KINDS.indexOf(kind) + 1);

/** The key of a message that `fill` has stored. */
export const filledKey = (kind: Kind, n: number) => Buffer.from(`${baseOf(kind) + n}`).toString('hex');

function keyOf(kind: Kind) {
  const text = `cast(${baseOf(kind)} + n as ${onMysql ? 'char' : 'text'})`;
  return onPostgres ? `convert_to(${text}, 'UTF8')` : onMysql ? text : `cast(${text} as blob)`;
}

/** Each value is SQL, in which `n` counts the rows. */
function insert(table, row, from, to) {
  const series = `with recursive series (n) as (select ${from} union all select n + 1 from series where n < ${to})`;
  const sql = `insert into mdb_${table} (${Object.keys(row)}) ${series} select ${Object.values(row)} from series`;
  return stage.db.transaction(async (trx) => {
    if (onMysql) await trx.raw(`set /*!80000 cte_max_recursion_depth */ /*M! max_recursive_iterations */ = ${to}`);
    await trx.raw(sql);
  });
}

/** Message `n` finished at the time `n`. */
export function fillFinished(source: number, count: number) {
  const lineage = { conversation: "concat('c', n)", conversation_key: 'n' };
  return insert('seen', { message_key: keyOf('done'), source, stamp: 'n * 1000', ...lineage }, 1, count);
}

/**
 * Rows `from` to `to` of every other kind, each of the time `n`. The dead letters and the parked messages are in the
 * line `line`, and the copies belong to the container `me`.
 */
export async function fill({ id: source, consumer }, copies: number, from: number, to: number) {
  if (from > to) return;
  const add = (table, row) => insert(table, row, from, to);
  const content = { envelope: `'{"headers":{}}'`, body: "''" };
  const counts = { attempts: 0, deferrals: 0, timeouts: 0, crashes: 0, received_at: 'n', stamp: 'n * 1000' };
  const message = { consumer, source_id: source, source: "'/queue/q'", state: "'waiting'", ...counts, ...content };
  const kinds = {
    retry: { due_at: 'n' },
    dead: { due_at: NEVER, state: "'dead'", line: "'line'", sequence: 'n', id_key: 'n', reason: "'no'" },
    parked: { due_at: NEVER, line: "'line'", sequence: '1000000 + n' },
    limited: { due_at: NEVER, rate_key: "'limited'" },
    copy: { due_at: 'n', consumer: copies, audience: "'me'" },
  };
  for (const [kind, more] of Object.entries(kinds)) {
    const key = keyOf(kind as Kind);
    await add('seen', { message_key: key, source, stamp: NEVER });
    await add('messages', { message_key: key, ...message, ...more });
  }
  const name = (prefix) => `concat('${prefix}', n)`;
  for (const byArrival of [0, 1]) {
    const times = { moved_at: 'n', checked_at: byArrival ? 'n' : 0 };
    await add('sequences', {
      line: name(byArrival),
      consumer,
      by_arrival: byArrival,
      next: 1,
      fields: "'[]'",
      ...times,
    });
    const send = { module: "'m'", destination: "'/queue/q'", created_at: 0, size: 1, ...content };
    await add('outbox', { ...send, due_at: byArrival ? 'n' : 0 });
    const process = { consumer, process_key: keyOf(KINDS[byArrival]), fields: "'[]'", state: "'{}'", version: 1 };
    await add('processes', { ...process, completed: byArrival, stamp: 'n * 1000' });
  }
  await add('rate_keys', { consumer, rate_key: name('r'), stamp: 'n * 1000', starts: "'[]'" });
  await add('timers', { consumer, timer_key: name('t'), kind: 0, due_at: 'n', next_rule: 0, name: name('t') });
  await add('once', { once_key: name('o'), message_key: keyOf('dead'), consumer, recorded_at: 'n', result: "'1'" });
  const event = { module: "'m'", tag: "'t'", destination: "'q'", outcome: "'sent'", states: "''", ...content };
  const place = { conversation_key: 'n', conversation: name('c'), sent_key: 'n', stamp: 'n * 1000' };
  await add('history', { ...event, ...place, delivery_count: 0, size: 1 });
}

export async function stopAutomaticStatistics() {
  if (!onPostgres && !onMysql) return;
  const setting = onPostgres ? 'set (autovacuum_enabled = off)' : 'stats_auto_recalc = 0';
  for (const table of LARGE) await stage.db.raw(`alter table mdb_${table} ${setting}`);
}

export async function gatherStatistics() {
  for (const table of LARGE) await stage.db.raw(`analyze ${onMysql ? 'table ' : ''}mdb_${table}`);
}

/** Collects the statements that may read a large table, each with the planner's settings that it ran under. */
export function recordStatements(database) {
  const recorded = new Map();
  const reads = new RegExp(`^(?!insert[^]*\\) values)[^]*mdb_(${LARGE.join('|')})\\b`);
  const connect = database.connect.bind(database);
  database.connect = async (...args) => {
    const connection = await connect(...args);
    const run = connection.run.bind(connection);
    let settings = [];
    connection.run = (statements) => {
      for (const statement of statements) {
        if (/set_config/.test(statement.sql)) settings = [...settings, statement];
        if (reads.test(statement.sql) && !recorded.has(statement.sql))
          recorded.set(statement.sql, { statement, settings });
      }
      return run(statements);
    };
    return connection;
  };
  return recorded;
}

async function tryOut(database, statements) {
  const trial = new Transaction(database, undefined, onMysql ? { isolationLevel: 'read committed' } : {});
  return trial.run(statements).finally(() => trial.rollback());
}

async function onMysqlReads(database, { statement }) {
  const counters = { sql: "show session status like 'Handler_read%'" };
  const [before, , after] = await tryOut(database, [counters, statement, counters]);
  const total = ({ rows }) => rows.reduce((sum, { Value }) => sum + Number(Value), 0);
  const rows = total(after) - total(before);
  return rows > MOST_ROWS_READ * (statement.sql.includes('page as') ? PAGE_PASSES : 1) ? [`read ${rows} rows`] : [];
}

async function onPostgresReads(_, { statement: { sql, values = [] }, settings }) {
  const trial = await stage.db.transaction();
  for (const setting of settings) await trial.raw(setting.sql);
  const { rows } = await trial
    .raw(`explain (analyze, buffers, format json) ${sql}`, values)
    .finally(() => trial.rollback());
  const flatten = (step) => [step, ...(step.Plans ?? []).flatMap(flatten)];
  const rowsRead = (step) => (step['Actual Rows'] + (step['Rows Removed by Filter'] ?? 0)) * step['Actual Loops'];
  const pagesRead = (step) => step['Shared Hit Blocks'] + step['Shared Read Blocks'];
  const skipsInIndex = (step) =>
    'Index Name' in step && pagesRead(step) > MOST_PAGES_FOR_NO_ROW + (rowsRead(step) + step['Actual Loops']) * 5;
  return flatten(rows[0]['QUERY PLAN'][0].Plan)
    .filter((step) => rowsRead(step) > MOST_ROWS_READ || skipsInIndex(step))
    .map(
      (step) => `${step['Node Type']} ${step['Index Name'] ?? ''}: ${rowsRead(step)} rows, ${pagesRead(step)} pages`,
    );
}

/** SQLite tells only its plan. So a step may not scan or sort a table, nor take a consumer's rows without a limit. */
async function onSqliteReads(_, { statement: { sql, values = [] } }) {
  const steps = (await stage.db.raw(`explain query plan ${sql}`, values)).map(({ detail }) => detail);
  const small =
    /^SCAN (CONSTANT|\(subquery|json_each|counted|step|oldest|page|ready|come_due|prompt|polled|mdb_containers)/;
  return steps.filter(
    (step) =>
      (/^SCAN/.test(step) && !small.test(step)) ||
      (/\((consumer|source|module)=\?( AND state=\?)?\)/.test(step) && !/polled/.test(step) && !/limit/.test(sql)) ||
      (/TEMP B-TREE FOR .*ORDER/.test(step) && !SORTS_FEW.test(sql)),
  );
}

/** What a recorded statement does that would cost more in a larger table. */
export const growingSteps = onMysql ? onMysqlReads : onPostgres ? onPostgresReads : onSqliteReads;
