import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mdb, writeDescriptor } from '../../support/resilience/processes';
import { onSqlite, stage } from '../../support/stage';
import { TABLES } from '../../support/tampering';

function migrationsIn(name, files) {
  const folder = join(stage.directory, name);
  mkdirSync(folder, { recursive: true });
  for (const [file, body] of Object.entries(files))
    writeFileSync(join(folder, file), `exports.up = async (knex) => { ${body} };`);
  return folder;
}

const noting = (id) => `await knex('effects').insert({ id: '${id}' });`;
const SLOWLY = 'await new Promise((resolve) => setTimeout(resolve, 300));';

test('processes that migrate at once all succeed, and each migration runs once', async () => {
  const migrations = migrationsIn('migrations', { '1.js': SLOWLY + noting('one'), '2.js': noting('two') });
  writeDescriptor({}, { migrations });
  const results = await Promise.all([mdb('migrate'), mdb('migrate'), mdb('migrate')]);
  expect(results).toMatchObject(Array(3).fill({ code: 0, stderr: expect.stringMatching(/^Database: .*\n$/) }));
  expect(results.filter(({ stdout }) => stdout.includes('Migrated 1.js'))).toHaveLength(1);
  expect(await stage.effects()).toEqual(['one', 'two']);
  expect((await mdb('migrate')).stdout).toBe('Already up to date.\n');
});

(onSqlite ? test : test.skip)("a second row that such a race left in knex's lock table is removed", async () => {
  await stage.db.raw('create table knex_migrations_lock ("index" integer primary key, is_locked integer)');
  await stage.db('knex_migrations_lock').insert([{ is_locked: 0 }, { is_locked: 0 }]);
  await stage.deploy({}, { migrations: migrationsIn('migrations', { '1.js': noting('one') }) });
  expect(await stage.effects()).toEqual(['one']);
});

test('containers that deploy at once in one process do the same', async () => {
  const migrations = migrationsIn('migrations', { '1.js': SLOWLY + noting('one') });
  await Promise.all([stage.deploy({}, { migrations }), stage.deploy({}, { migrations })]);
  expect(await stage.effects()).toEqual(['one']);
});

test('a process that is killed while it migrates leaves no lock and no half of the work', async () => {
  writeDescriptor({}, { migrations: migrationsIn('m', { '1.js': `${noting('half')} process.kill(process.pid, 9);` }) });
  expect((await mdb('migrate')).signal).toBe('SIGKILL');
  await stage.deploy({}, { migrations: migrationsIn('m', { '1.js': noting('whole') }) });
  expect(await stage.effects()).toEqual(['whole']);
});

test('migrate: verify changes nothing, and deploys once mdb migrate has run', async () => {
  const module = { migrate: 'verify', migrations: migrationsIn('migrations', { '1.js': noting('one') }) } as const;
  await expect(stage.deploy({}, module)).rejects.toMatchObject({ code: 'MDB_NOT_MIGRATED' });
  expect(await stage.db.schema.hasTable(TABLES.formats)).toBe(false);

  writeDescriptor({}, module);
  expect((await mdb('migrate')).stdout).toBe("Migrated the container's tables.\nMigrated 1.js.\n");
  await stage.deploy({}, module);
  migrationsIn('migrations', { '2.js': noting('two') });
  await expect(stage.deploy({}, module)).rejects.toThrow('have not run: 2.js; run `mdb migrate`');
});

test('mdb migrate --sql prints, without running it, all that migrate: verify needs', async () => {
  writeDescriptor({});
  const { stdout } = await mdb('migrate', '--sql');
  expect(await stage.db.schema.hasTable(TABLES.formats)).toBe(false);
  const connection = await stage.db.client.acquireConnection();
  for (const statement of stdout.split(';\n').slice(0, -1)) await stage.db.raw(statement).connection(connection);
  await stage.db.client.releaseConnection(connection);
  expect((await stage.deploy({}, { migrate: 'verify' })).health().status).toBe('up');
});

test.each([
  ['fails', `${noting('half')} await knex('absent');`, /a migration failed: 2\.js: .*absent/],
  ['does not parse', '(', /a migration failed: 2\.js: /],
])('a migration that %s is named, keeps nothing, and can be corrected', async (_, body, cause) => {
  const migrations = migrationsIn('migrations', { '1.js': noting('one'), '2.js': body });
  writeDescriptor({}, { migrations });
  expect(await mdb('run')).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  expect(await stage.effects()).toEqual([]);
  await stage.deploy({}, { migrations: migrationsIn('migrations', { '2.js': noting('two') }) });
  expect(await stage.effects()).toEqual(['one', 'two']);
});

test('two modules each run their own 001_init.js, and a third that shares one does not run it again', async () => {
  const [first, second] = ['a', 'b'].map((id) => migrationsIn(id, { '001_init.js': noting(id) }));
  for (const [suffix, migrations] of Object.entries({ a: first, b: second, c: first })) {
    await stage.deploy({}, { name: stage.name + suffix, migrations });
    await stage.deploy({}, { name: stage.name + suffix, migrations, migrate: 'verify' });
  }
  expect(await stage.effects()).toEqual(['a', 'b']);
});

test.each(['auto', 'verify'] as const)('tables in a newer format are refused under migrate: %s', async (migrate) => {
  await (await stage.deploy({})).stop();
  await stage.db(TABLES.formats).insert({ version: 999 });
  await expect(stage.deploy({}, { migrate })).rejects.toMatchObject({
    code: 'MDB_SCHEMA_TOO_NEW',
    message: expect.stringMatching(/format 999.*upgrade/),
  });
});

describe('the identity of a migration', () => {
  const deployFrom = async (folder, files, module = {}) =>
    (await stage.deploy({}, { migrations: migrationsIn(folder, files), ...module })).stop();
  const ranByKnex = async (...names) => {
    const migration = { up: async () => {}, down: async () => {} };
    await stage.db.migrate.latest({
      migrationSource: {
        getMigrations: async () => names,
        getMigrationName: String,
        getMigration: async () => migration,
      },
    });
  };

  test('is the same from source, from a build and from both side by side', async () => {
    await deployFrom('src', { '1_a.ts': noting('a') });
    await deployFrom('dist', { '1_a.js': `${noting('a')} // built`, '2_b.cjs': noting('b') });
    await deployFrom('src', { '2_b.ts': noting('b') }, { migrate: 'verify' });
    await deployFrom('src', { '3_c.ts': noting('c'), '3_c.js': noting('c') });
    expect(await stage.effects()).toEqual(['a', 'b', 'c']);
    expect(await stage.db('knex_migrations').orderBy('id').pluck('name')).toEqual(['1_a.ts', '2_b.cjs', '3_c.ts']);
  });

  test("holds for a history that knex's own command wrote", async () => {
    await ranByKnex('1_a.ts', '2_of_another_folder.ts');
    await deployFrom('dist', { '1_a.js': noting('a'), '3_b.js': noting('b') });
    expect(await stage.effects()).toEqual(['b']);
  });

  test('holds for modules that share a folder, and keeps apart those that do not', async () => {
    const of = (suffix) => ({ name: stage.name + suffix });
    const [src, dist] = ['ts', 'js'].map((end) => ({
      [`1.${end}`]: `${noting('a')} '${end}';`,
      [`2.${end}`]: `'${end}';`,
    }));
    for (const suffix of ['a', 'b']) await deployFrom('src', src, of(suffix));
    await expect(deployFrom('dist', dist, of('c'))).rejects.toThrow(/migrate \S+a from this folder first/);
    for (const suffix of ['b', 'a', 'c']) await deployFrom('dist', dist, of(suffix));
    await deployFrom('other', { '1.js': noting('other') }, of('d'));
    expect(await stage.effects()).toEqual(['a', 'other']);
  });

  test.each([
    ['002_prices_in_cents.js', 'changed'],
    ['20260101_to-cents.ts', 'changed'],
    ['3_money.js', 'cents'],
  ])('refuses %s in place of 002_to_cents.js, until that has a file again', async (renamed, id) => {
    await deployFrom('old', { '002_to_cents.js': noting('cents') });
    for (const migrate of ['auto', 'verify']) {
      await expect(deployFrom('new', { [renamed]: noting(id) }, { migrate })).rejects.toThrow(
        `002_to_cents.js has run and its file is gone, and ${renamed} looks like`,
      );
    }
    await deployFrom('new', { [renamed]: noting('new'), '002_to_cents.js': '' });
    expect(await stage.effects()).toEqual(['cents', 'new']);
  });

  test('refuses a rename in a history of knex, but lets old files be deleted', async () => {
    await ranByKnex('20250101120000_cents.js');
    await expect(deployFrom('a', { '20250101120000_money.js': '' })).rejects.toThrow('looks like the same one');
    await deployFrom('b', { '20260101120000_stock.js': noting('stock') });
    await deployFrom('c', { '20260201120000_tax.js': noting('tax') });
    expect(await stage.effects()).toEqual(['stock', 'tax']);
  });
});
