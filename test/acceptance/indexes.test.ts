import { openDatabase } from '../../container/store/open';
import { readModule } from '../../container/app/blueprint';
import { storedBeans } from '../../container/store/legacy/census';
import { firstDueTimes } from '../../container/store/legacy/due-times';
import { Inbox, lastProcessed } from '../../container/store/legacy/inbox';
import { Outbox } from '../../container/store/legacy/outbox';
import { Presence } from '../../container/store/legacy/presence';
import { migrateContainerTables } from '../../container/store/legacy/schema';
import { headOf, moveCursor, Sequences, wake } from '../../container/store/legacy/sequences';
import { Transaction } from '../../container/transactions/transaction';
import { onMysql, onPostgres, stage } from '../support/stage';

/** Rows of each unfinished kind. There are ten times as many finished ones. */
const ROWS = Number(process.env.MDB_TEST_ROWS ?? 2000);
const MOST_ROWS_READ = 1100;
const MOST_PAGES_FOR_NO_ROW = 20;
const owner = { module: 'm', bean: 'b' };

function insert(table, columns, values, from, to) {
  const series = `with recursive series (i) as (select ${from} union all select i + 1 from series where i < ${to})`;
  const sql = `insert into ${table} (${columns}) ${series} select ${values} from series`;
  if (!onMysql) return stage.db.raw(sql);
  return stage.db.transaction(async (trx) => {
    await trx.raw(`set /*!80000 cte_max_recursion_depth */ /*M! max_recursive_iterations */ = ${to}`);
    await trx.raw(sql.replace('(key,', '(`key`,'));
  });
}

function fillInbox(kind, state, dueAndPlace, from, to) {
  const columns = 'key, module, bean, state, source, stamp, envelope, orphanings, due_at, sequence_key, sequence';
  return insert(
    'mdb_inbox',
    columns,
    `concat('${kind}', i), 'm', 'b', '${state}', '/queue/q', i, '{}', 0, ${dueAndPlace}`,
    from,
    to,
  );
}

async function fillBacklog(from, to) {
  if (from > to) return;
  await fillInbox('retry', 'waiting', '1000 + i, null, null', from, to);
  await fillInbox('dead', 'dead', "null, 'line', i", from, to);
  await fillInbox('parked', 'waiting', `null, 'line', ${ROWS} + i`, from, to);
  const cursor = 'key, module, bean, fields, by_arrival, next, moved_at';
  await insert('mdb_sequences', cursor, "concat('k', i), 'm', 'b', '[]', 0, 1, 0", from, to);
  const send = 'module, destination, due_at, created_at, size, envelope, body';
  for (const due of ['0', 'i']) await insert('mdb_outbox', send, `'m', '/queue/q', ${due}, 0, 1, '{}', ''`, from, to);
}

/** Every statement of the delivery path and of the upkeep, as the store words it. */
async function statementsOf(database) {
  const statements = [];
  const run = async (batch) =>
    batch.map(
      (one) =>
        statements.push({ ...one, setting: batch.find(({ sql }) => /set_config/.test(sql)) }) && {
          rows: /as (next|own|time)/.test(one.sql) ? [{}] : [],
          count: 1,
        },
    );
  const recorder = Object.create(database, { connect: { value: async () => ({ run, release() {}, rollBack() {} }) } });
  const inbox = new Inbox(recorder, owner, 'me');
  const outbox = new Outbox(recorder, 'm');
  const counts = { attempts: 0, deferrals: 0, timeouts: 0, crashCount: 0, receivedAt: 0 };
  const record = { key: 'retry7', source: '/queue/q', id: 'x', content: {}, counts, marked: true };
  const line = { key: 'k7', fields: [] };
  await inbox.find(['retry7', 'done7']);
  await inbox.upcoming(100);
  await inbox.upcoming(100, ['/queue/q']);
  await lastProcessed(recorder, owner, ['/queue/q']);
  for (const byArrival of [true, false]) await new Sequences(recorder, owner, byArrival).cursor('line');
  await outbox.survey();
  await outbox.page('/queue/q', ROWS);
  await outbox.remove([1, 2], '/queue/q');
  await new Presence(recorder, 'm').beat();
  await firstDueTimes(recorder, 'm');
  await storedBeans(recorder, 'm');
  return [
    ...statements,
    inbox.mark('retry7', 0, 5000),
    ...inbox.claim([record], 0).statements,
    inbox.store(record, { state: 'waiting', dueAt: 1, counts }, 0),
    new Sequences(recorder, owner, false).advance(line, 1, 0),
    headOf('line', 1),
    wake('line', ROWS + 1, ROWS + 2),
    new Sequences(recorder, owner, false).wakeOverdueHead('line', 1),
    moveCursor('k7', 2, 0),
  ].filter(({ sql }) => /mdb_(inbox|outbox|sequences)/.test(sql));
}

/** MySQL counts the rows that a session reads. */
async function rowsOverLimit(database, statement) {
  const trial = new Transaction(database, undefined, { isolationLevel: 'read committed' });
  const counters = { sql: "show session status like 'Handler_read%'" };
  const [before, , after] = await trial.run([counters, statement, counters]).finally(() => trial.rollback());
  const total = ({ rows }) => rows.reduce((sum, { Value }) => sum + Number(Value), 0);
  const rows = total(after) - total(before);
  // The 500 rows of an outbox's page pass through several temporary tables, and each counts.
  return rows > MOST_ROWS_READ * (statement.sql.includes('page as') ? 7 : 1) ? [`read ${rows} rows`] : [];
}

/** The steps of a statement's plan that read more as the tables grow. */
async function growingSteps(database, statement) {
  if (onMysql) return rowsOverLimit(database, statement);
  const { sql, values = [], setting } = statement;
  if (!onPostgres) {
    const steps = (await stage.db.raw(`explain query plan ${sql}`, values)).map(({ detail }) => detail);
    return steps.filter(
      (step) =>
        /^SCAN mdb_(inbox|outbox|sequences)(?!.*mdb_inbox_owner)/.test(step) ||
        // A hop from bean to bean reads one entry of the index.
        (/mdb_inbox_state/.test(step) && !/source=/.test(step) && !(/hops/.test(sql) && /COVERING/.test(step))) ||
        (/TEMP B-TREE FOR ORDER/.test(step) && /mdb_inbox/.test(sql)),
    );
  }
  const trial = await stage.db.transaction();
  if (setting) await trial.raw(setting.sql);
  const { rows } = await trial
    .raw(`explain (analyze, buffers, format json) ${sql}`, values)
    .finally(() => trial.rollback());
  const flatten = (step) => [step, ...(step.Plans ?? []).flatMap(flatten)];
  const rowsRead = (step) => (step['Actual Rows'] + (step['Rows Removed by Filter'] ?? 0)) * step['Actual Loops'];
  const pagesRead = (step) => step['Shared Hit Blocks'] + step['Shared Read Blocks'];
  return flatten(rows[0]['QUERY PLAN'][0].Plan)
    .filter(
      (step) =>
        rowsRead(step) > MOST_ROWS_READ ||
        (/Index Scan|Only Scan/.test(step['Node Type']) &&
          pagesRead(step) > MOST_PAGES_FOR_NO_ROW + rowsRead(step) * 5),
    )
    .map(
      (step) =>
        `${step['Node Type']} ${step['Index Name'] ?? ''} read ${rowsRead(step)} rows in ${pagesRead(step)} pages`,
    );
}

test.each([
  ['no statistics', undefined],
  ['statistics from before the backlog', 0],
  ['statistics from its start', 40],
  ['fresh statistics', ROWS],
])(
  'no statement of a delivery or of the upkeep reads more as the tables grow, with %s',
  async (_, analyzedAt) => {
    const model = readModule({ name: 'm', datasource: stage.datasource });
    const database = await openDatabase(model, { ...console, debug() {} });
    stage.defer(() => database.close());
    await migrateContainerTables(database);
    const tables = ['mdb_inbox', 'mdb_outbox', 'mdb_sequences'];
    if (onPostgres)
      for (const table of tables) await stage.db.raw(`alter table ${table} set (autovacuum_enabled = off)`);
    await fillInbox('done', 'done', 'null, null, null', 1, ROWS * 10);
    await fillBacklog(1, analyzedAt ?? 0);
    if (analyzedAt !== undefined)
      for (const table of tables) await stage.db.raw(`analyze ${onMysql ? 'table ' : ''}${table}`);
    await fillBacklog((analyzedAt ?? 0) + 1, ROWS);
    const statements = await statementsOf(database);
    expect(statements.length).toBeGreaterThan(15);

    const growing = [];
    for (const statement of statements) {
      const steps = await growingSteps(database, statement);
      if (steps.length > 0) growing.push({ sql: statement.sql, steps });
    }
    expect(growing).toEqual([]);
  },
  600_000,
);
