import { messageKey } from '../../container/store/keys';
import { migrateTables } from '../../container/store/migrate';
import { openStore as storeOf } from '../../container/store/tables';
import { inOwnTransaction } from '../../container/transactions/transaction';
import { stage } from './stage';
import { connectTo } from './stored';

export async function openStageDatabase(datasource: object | string = stage.datasource) {
  const database = await connectTo(datasource);
  stage.defer(() => database.close());
  return database;
}

export const COUNTS = { attempts: 0, deferrals: 0, timeouts: 0, crashCount: 0, receivedAt: 0 };
export const WAITING = { state: 'waiting', dueAt: 10, counts: COUNTS } as const;
export const DEAD = { state: 'dead', dueAt: null, counts: COUNTS, reason: 'refused' } as const;

export const keyOf = (id: string) => messageKey(['', '', '', ''], id);

export function outgoing(destination: string, body: string | Buffer, dueAt = 0) {
  return { destination, headers: {}, binary: false, body: Buffer.from(body), dueAt };
}

/** The store of the module `m` on the stage's database, with the beans `b` and `c`, which each have one source. */
export async function openStore(datasource?: object) {
  const database = await openStageDatabase(datasource);
  await migrateTables(database);
  const store = storeOf(database, 'm');
  await store.consumers.add(['b', 'c'].map((bean) => ({ bean, method: '' })));
  const [b, c] = (await store.consumers.list()).map(({ id }) => id);
  const source = { destination: '/queue/q', settings: {}, keySpace: ['', '', '', ''] };
  await store.sources.add([b, c].map((consumer) => ({ ...source, consumer, signature: `of ${consumer}` })));
  const sources = await store.sources.list();
  const inbox = store.inbox(b, 'me');

  const transact = (work) => inOwnTransaction(database, work);
  const run = (...writes) => transact((transaction) => transaction.run(writes.flat()));
  const record = (id: string, more = {}) => {
    const content = { destination: '/queue/q', headers: {}, binary: false, body: Buffer.from(id) };
    return {
      key: keyOf(id),
      sourceId: sources[0].id,
      source: '/queue/q',
      id,
      content,
      counts: COUNTS,
      marked: false,
      ...more,
    };
  };
  /** Each message is an id or a record. */
  const recordsOf = (messages) => messages.map((each) => (typeof each === 'string' ? record(each) : each));
  const put = (messages, verdict: object = WAITING, { by = inbox, now = 0 } = {}) =>
    transact((runner) =>
      by.put(
        runner,
        recordsOf(messages).map((record) => ({ record, verdict })),
        now,
      ),
    );
  const claim = async (messages, { by = inbox, now = 0 } = {}) => {
    const { statements, read } = by.claim(recordsOf(messages), now);
    return read(await run(statements));
  };
  const states = async (...ids) => {
    const found = await inbox.find(ids.map(keyOf));
    return ids.map((id) => found.get(keyOf(id))?.state);
  };
  return { database, store, b, c, sources, inbox, transact, run, record, put, claim, states };
}
