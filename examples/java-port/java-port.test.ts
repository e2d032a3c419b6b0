import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deploy } from 'mdb-container';
import { until } from '../../test/support/until';

let app;
let folder;

// The embedded broker keeps its messages beside the descriptor, so each run extends it from a fresh folder.
beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), 'mdb-java-port-'));
  writeFileSync(join(folder, 'test.json'), JSON.stringify({ extends: join(__dirname, 'mdb.yaml') }));
  app = await deploy(join(folder, 'test.json'), { broker: 'embedded://127.0.0.1:0', datasource: 'sqlite::memory:' });
});

afterEach(async () => {
  await app.stop();
  rmSync(folder, { recursive: true });
});

async function claims(count) {
  return until(async () => {
    const rows = await app.db('claims').orderBy('id');
    return rows.length >= count && rows;
  });
}

test('motor claims are assessed, and only those within the limit are paid', async () => {
  await app.send('jms/Claims', { id: 'C1', amount: 100 }, { headers: { line: 'home' } });
  await app.send('jms/Claims', { id: 'C2', amount: 9000 }, { headers: { line: 'motor' } });
  await app.send('jms/Claims', { id: 'C3', amount: 800 }, { headers: { line: 'motor' } });

  expect(await claims(2)).toEqual([
    { id: 'C2', amount: 9000, state: 'referred' },
    { id: 'C3', amount: 800, state: 'approved' },
  ]);
  const paid = [];
  await until(async () => {
    await app.forEachMessage(['/queue/payouts'], async (message) => Boolean(paid.push(message.json())));
    return paid.length > 0;
  });
  expect(paid).toEqual([{ id: 'C3', amount: 800 }]);
});
