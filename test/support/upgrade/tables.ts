import { migrateTables } from '../../../container/store/migrate';
import { onMysql, onSqlite, stage } from '../stage';
import { connectTo } from '../stored';

/** More than the upgrade copies in one step. */
export const FILLER = 2100;

/** Gives the old tables that many more finished messages, of a module of their own. */
export async function addFiller() {
  const row = { module: 'filler', bean: 'B', state: 'done', source: '/queue/filler', stamp: 1 };
  const keyOf = (at) => (at * 7919).toString(16).padStart(6, '0').padEnd(32, '0');
  const rows = Array.from({ length: FILLER }, (_, at) => ({ ...row, key: keyOf(at), message_id: `${at}` }));
  await stage.db.batchInsert('mdb_inbox', rows, 300);
}

/**
 * Upgrades in many runs. Each goes as far as the first commit that no earlier run has made, and after that reaches the
 * database no more. So a run starts from every state that a kill can leave. Resolves with how many were cut off.
 */
export async function upgradeWithCuts(datasource: object | string = stage.datasource) {
  const made = new Set();
  const database = await connectTo(datasource);
  stage.defer(() => database.close());
  const connect = database.connect.bind(database);
  let [cut, cuts] = [false, 0];
  database.connect = async (...args) => {
    const connection = await connect(...args);
    const run = connection.run.bind(connection);
    let writes = [];
    connection.run = async (statements) => {
      if (cut && statements[0].sql !== 'rollback') throw new Error('Cut off');
      const results = await run(statements);
      writes.push(...statements.filter(({ sql }) => /^(insert|update|create|alter|rename|drop)/.test(sql)));
      const { sql } = statements.at(-1);
      if (
        sql === 'commit' ||
        (onMysql && /^(create|alter|rename|drop|insert into \S*mdb_(migrations|upgrade))/.test(sql))
      ) {
        cut = writes.length > 0 && made.size < made.add(JSON.stringify(writes)).size;
        writes = [];
      }
      return results;
    };
    return connection;
  };
  for (; ; cuts++, cut = false) {
    await migrateTables(database).catch((error) => {
      if (!cut) throw error;
    });
    if (!cut) return cuts;
  }
}

/** By table, the columns of the container's tables. */
export async function shapeOfTables() {
  const names = await (onSqlite
    ? stage.db('sqlite_master').where({ type: 'table' }).pluck('name')
    : stage
        .db('information_schema.tables')
        .where({ table_schema: stage.name })
        .select('table_name as name')
        .then((rows) => rows.map(({ name }) => name)));
  const shape = {};
  for (const name of names.filter((each) => each.startsWith('mdb_'))) shape[name] = await stage.db(name).columnInfo();
  return shape;
}
