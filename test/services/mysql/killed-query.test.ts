import { runOwn } from '../../../container/persistence/database';
import { stage } from '../../support/stage';
import { openStageDatabase } from '../../support/store';

const ROUNDS = 300;

// A kill that lands between two statements makes the server drop the rest, and report no error. Only a race can show it.
test.each(['', '?multipleStatements=true', '?compress=true'])(
  'under repeated KILL QUERY, each list of statements ends, and commits whole or not at all (%s)',
  async (options) => {
    const database = await openStageDatabase({ connection: stage.datasource + options, pool: { max: 1 } });
    let thread = 0;
    let killing = true;
    const killer = (async () => {
      while (killing) await stage.db.raw(`kill query ${thread}`).catch(() => {});
    })();

    const committed = [];
    for (let round = 0; round < ROUNDS; round++) {
      const insert = { sql: 'insert into effects (id) values (?)', values: [String(round)] };
      const statements = [insert, ...Array(8).fill({ sql: 'set @filler = 1' }), insert];
      const connection = await database.connect(0, 'write');
      thread = (connection.driver as { threadId: number }).threadId;
      await runOwn(database, connection, 'write', statements).then(
        () => committed.push(String(round)),
        () => {},
      );
      connection.release();
    }
    killing = false;
    await killer;

    const effects = await stage.effects();
    expect(committed.length).toBeLessThan(ROUNDS);
    expect(effects).toEqual([...new Set(effects)].flatMap((id) => [id, id]));
    expect(effects).toEqual(expect.arrayContaining(committed));
  },
);
