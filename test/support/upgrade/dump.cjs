// Wrote the dumps beside this file, with the earlier releases themselves: node test/support/upgrade/dump.cjs
const { mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { knex } = require('knex');
const { build, write } = require('./releases.cjs');

async function dump(directory, history) {
  const filename = join(directory, `${history}.db`);
  const db = knex({ client: 'sqlite3', connection: { filename }, useNullAsDefault: true });
  await db.raw('create table effects (id text)');
  const seen = await write(directory, history, { datasource: `sqlite:${filename}`, table: 'effects' });
  const statements = [];
  for (const { type, name, sql } of await db('sqlite_master').whereLike('name', 'mdb%')) {
    statements.push(sql.replace(/\s+/g, ' '));
    if (type !== 'table') continue;
    const values = Object.keys(await db(name).columnInfo()).map((column) => `quote("${column}")`);
    const rows = await db.raw(`select ${values.join(" || ', ' || ")} as row from ${name}`);
    statements.push(...rows.map(({ row }) => `insert into ${name} values (${row.replaceAll(__dirname, '.')})`));
  }
  await db.destroy();
  const text = JSON.stringify({ writtenAt: Date.now(), statements, seen }, null, 2).replaceAll(directory, '.');
  writeFileSync(join(__dirname, `${history.replace(' ', '-')}.json`), `${text}\n`);
}

(async () => {
  const directory = mkdtempSync(join(tmpdir(), 'mdb-dump-'));
  build(directory);
  for (const history of ['format 1', 'format 2']) await dump(directory, history);
  rmSync(directory, { recursive: true });
})();
