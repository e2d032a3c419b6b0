import { runOwn } from '../../../container/store/database';
import { stage } from '../../support/stage';
import { openStageDatabase } from '../../support/store';

const ROUNDS = 300;
const FILLER = { sql: 'set @filler = 1' };
const UNTIL_KILLED = { sql: 'select 1 from effects where sleep(60)' };

// On a shared core, a short list ends before any kill runs. So the lengths vary, and one kind waits for its kill.
const MIDDLES = [...[8, 32, 128, 512].map((length) => Array(length).fill(FILLER)), [UNTIL_KILLED]];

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
    const stopKilling = () => ((killing = false), killer);
    stage.defer(stopKilling);

    const committed = [];
    for (let round = 1; round <= ROUNDS; round++) {
      if (round === ROUNDS) await stopKilling();
      const insert = { sql: 'insert into effects (id) values (?)', values: [String(round)] };
      const connection = await database.connect(0, 'write');
      thread = (connection.driver as { threadId: number }).threadId;
      await runOwn(database, connection, 'write', [insert, ...MIDDLES[round % MIDDLES.length], insert]).then(
        () => committed.push(String(round)),
        () => {},
      );
      connection.release();
    }

    const effects = await stage.effects();
    expect(committed).toContain(String(ROUNDS));
    expect(effects.filter((round) => MIDDLES[round % MIDDLES.length].includes(UNTIL_KILLED))).toEqual([]);
    expect(effects).toEqual([...new Set(effects)].flatMap((id) => [id, id]));
    expect(effects).toEqual(expect.arrayContaining(committed));
  },
);
