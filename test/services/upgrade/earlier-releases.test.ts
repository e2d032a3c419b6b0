import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onMysql, onPostgres, stage } from '../../support/stage';
import { addFiller, FILLER, shapeOfTables, upgradeWithCuts } from '../../support/upgrade/tables';
import { effectsTable, expectToFinish, startShop } from '../../support/upgrade/finish';
import { build, HISTORIES, run, write } from '../../support/upgrade/releases.cjs';

const MDB = join(__dirname, '../../../dist/container/tools/cli/main.js');
// The first release did not run on MySQL.
const COMMITS = onMysql ? ['466131d'] : ['23cbce5', '466131d'];
const histories = onMysql ? ['format 2'] : Object.keys(HISTORIES);

const releases = mkdtempSync(join(tmpdir(), 'mdb-releases-'));
beforeAll(() => build(releases));
afterAll(() => rmSync(releases, { recursive: true }));

async function written(history, datasource: object | string = stage.datasource) {
  const seen = await write(releases, history, { datasource, table: effectsTable() });
  return { seen, datasource, timers: history !== 'format 1' };
}

function migrate(...nodeOptions) {
  const file = join(stage.directory, 'mdb.json');
  writeFileSync(file, JSON.stringify({ name: 'shop', datasource: stage.datasource, beans: {} }));
  return promisify(execFile)(process.execPath, [...nodeOptions, MDB, 'migrate', file]);
}

test.each(histories)('%s is upgraded whole, though the upgrade is cut off after every step', async (history) => {
  const left = await written(history);
  await addFiller();
  expect(await upgradeWithCuts()).toBeGreaterThan(10);
  expect(await stage.stored.count('done', 'filler')).toBe(FILLER);
  await expectToFinish(left);
});

test('`mdb migrate` shows its progress, and two containers go on from where it was killed', async () => {
  const left = await written(histories[0]);
  const killer = join(stage.directory, 'killer.cjs');
  writeFileSync(
    killer,
    `for (const stream of [process.stdout, process.stderr]) stream.write = (text) => {
      require('node:fs').writeSync(1, text);
      if (/Upgraded messages/.test(text)) process.kill(process.pid, 'SIGKILL');
    };`,
  );
  await expect(migrate('--require', killer)).rejects.toMatchObject({
    signal: 'SIGKILL',
    stdout: expect.stringMatching(/Upgrading the container's tables to format 3\n[^]*Upgraded messages: \d+\n$/),
  });
  await expectToFinish(left);
});

(onPostgres ? test : test.skip)('two containers upgrade the tables in `datasource.schema` at once', async () => {
  const connection = process.env.MDB_TEST_DATABASE;
  await expectToFinish(await written('format 2', { client: 'pg', connection, schema: stage.name }));
});

test.each(COMMITS)('the upgrade waits for a container of %s to end, which then cannot start again', async (commit) => {
  const start = (steps) => run(releases, commit, { datasource: stage.datasource, table: effectsTable(), steps });
  const old = start(['stay']);
  const ended = old.catch(() => {});
  stage.defer(() => old.child.kill('SIGKILL') && ended);
  await Promise.race([old, once(old.child.stdout, 'data')]);
  await expect(startShop({ seen: [], timers: false })).rejects.toMatchObject({
    code: 'MDB_OLD_CONTAINER_RUNNING',
    message: expect.stringContaining(`the module billing, process ${old.child.pid}`),
  });

  old.child.kill('SIGKILL');
  await ended;
  await Promise.all([migrate(), migrate()]);
  await expect(start(['unsent'])).rejects.toMatchObject({ stderr: expect.stringContaining('MDB_SCHEMA_TOO_NEW') });

  const upgraded = await shapeOfTables();
  for (const table of Object.keys(upgraded)) await stage.db.schema.dropTable(table);
  await migrate();
  expect(upgraded).toEqual(await shapeOfTables());
});
