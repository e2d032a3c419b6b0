import { readModule } from '../../container/app/blueprint';
import { openDatabase } from '../../container/store/open';
import { Store } from '../../container/store/legacy';
import { migrateContainerTables } from '../../container/store/legacy/schema';
import { stage } from './stage';

const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

export async function openStageDatabase(datasource: object | string = stage.datasource) {
  const database = await openDatabase(readModule({ name: 'm', datasource }), SILENT);
  stage.defer(() => database.close());
  return database;
}

/** The store of the module `m`, on the stage's database. */
export async function openStore(datasource?: object) {
  const database = await openStageDatabase(datasource);
  await migrateContainerTables(database);
  return new Store(database, 'm');
}

export const COUNTS = { attempts: 0, deferrals: 0, timeouts: 0, crashCount: 0, receivedAt: 0 };

export function record(key: string, more = {}) {
  const content = { destination: '/queue/q', headers: {}, binary: false, body: Buffer.from(key) };
  return { key, source: '/queue/q', id: key, content, counts: COUNTS, position: undefined, marked: false, ...more };
}

export function outgoing(destination: string, body: string | Buffer, dueAt = 0) {
  return { destination, headers: {}, binary: false, body: Buffer.from(body), dueAt };
}
