// The contract that every dialect keeps. Nothing here may ask which database it is on.
import { read, write } from '../../container/store/database';
import { DeadLetterStore } from '../../container/store/legacy/dead-letters';
import { countUnfinished, Inbox } from '../../container/store/legacy/inbox';
import { OnceResults } from '../../container/store/legacy/once';
import { readPauses, setPaused } from '../../container/store/legacy/pauses';
import { prune } from '../../container/store/legacy/pruning';
import { migrateContainerTables, pendingSql } from '../../container/store/legacy/schema';
import { headOf, wake } from '../../container/store/legacy/sequences';
import { Transaction } from '../../container/transactions/transaction';
import { failureOf } from '../support/beans';
import { stage } from '../support/stage';
import { COUNTS, openStageDatabase, openStore, outgoing, record } from '../support/store';

/** Names that a collation might take for one another, and text that quoting or respelling might spoil. */
const LOOKALIKES = ['a', 'A', 'a ', 'á', 'ß', 'ss', '😀', '😁', "it's", 'back\\', '"key" ?', 'from mdb_inbox;'];
const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const WAITING = { state: 'waiting', dueAt: 10, counts: COUNTS } as const;

let store, database, inbox;
const run = (...statements) => write(database, 0, statements);
const counts = async (...statements) => (await run(...statements)).map(({ count }) => count);

async function claim(records, by = inbox) {
  const { statements, won } = by.claim(records, 0);
  return won(await run(...statements));
}

describe('with its tables', () => {
  beforeEach(async () => {
    store = await openStore();
    ({ database } = store);
    inbox = store.inbox('b', 'me');
  });

  test('a message is claimed once, alone or in a batch, and a lost claim leaves the transaction usable', async () => {
    expect([await claim([record('a')]), await claim([record('a')])]).toEqual([[true], [false]]);
    expect(await claim(['b', 'c'].map((key) => record(key)))).toEqual([true, true]);
    expect(await claim(['e', 'a', 'd', 'd', 'c'].map((key) => record(key)))).toEqual([true, false, true, false, false]);
    expect(await counts(...['a', 'f', 'f', 'g'].map((key) => inbox.store(record(key), WAITING, 0)))).toEqual([
      0, 1, 0, 1,
    ]);
  });

  test.each([
    ['commit', false],
    ['rollback', true],
  ])("a claim waits for its twin's %s", async (ending, won) => {
    const twin = new Transaction(database);
    await twin.run(inbox.claim([record('a')], 0).statements);
    const second = claim([record('a')]);
    await twin[ending]();
    expect(await second).toEqual([won]);
  });

  test('names differ if their bytes do, and text and bytes come back as they were stored', async () => {
    const bodies = [EVERY_BYTE, Buffer.alloc(0), ...LOOKALIKES.slice(2).map((text) => Buffer.from(text))];
    await run(...LOOKALIKES.map((name, at) => store.outbox.insert(outgoing(name, bodies[at]), 0)));
    expect((await store.outbox.survey()).map(({ destination }) => destination).sort()).toEqual(LOOKALIKES.toSorted());
    for (const [at, name] of LOOKALIKES.entries()) {
      expect((await store.outbox.page(name, 0)).messages.map(({ body }) => body)).toEqual([bodies[at]]);
      await run(store.once.record(name, 'k', name, 0));
      expect(OnceResults.recalled((await run(store.once.recall(name)))[0])).toBe(name);
      await run(inbox.store(record(`key${at}`, { id: name }), { ...WAITING, state: 'dead', reason: name }, 0));
    }
    const dead = new DeadLetterStore(database, 'm', []);
    expect(await dead.list({ id: 'a' })).toMatchObject([{ messageId: 'a', reason: 'a' }]);
    expect((await dead.groups({})).map(({ reason }) => reason).sort()).toEqual(LOOKALIKES.toSorted());
  });

  test('one container marks a due message, gets its content, and alone can finish it', async () => {
    const content = { destination: '/queue/q', headers: { note: '😀' }, binary: true, body: EVERY_BYTE };
    const other = store.inbox('b', 'other');
    await run(inbox.store(record('a', { content }), WAITING, 0));
    const [early, marked, again, lost] = await run(
      inbox.mark('a', 0, 9),
      inbox.mark('a', 0, 10),
      inbox.mark('a', 0, 10),
      other.mark('a', 0, 10),
    );
    expect([early, again, lost].map(({ count, rows }) => [count, rows.length])).toEqual([
      [0, 0],
      [1, 1],
      [0, 0],
    ]);
    expect(Inbox.marked(marked)).toMatchObject({ content, counts: COUNTS });
    const mine = [record('a', { marked: true })];
    expect([await claim(mine, other), await claim(mine), await claim(mine)]).toEqual([[false], [true], [false]]);
  });

  test('a cursor advances only from where it stands, and parked messages wake in turn', async () => {
    const sequences = store.sequences('b', false);
    const line = { key: 'line', fields: [] };
    const advance = (from) => sequences.advance(line, from, 0);
    expect(await counts(advance(1), advance(1), advance(3), advance(2))).toEqual([1, 0, 0, 1]);
    expect((await run(sequences.lock(line, 1, 0)))[0].rows).toEqual([{ next: 3 }]);
    const parked = (sequence) => record(`n${sequence}`, { position: { key: 'line', sequence } });
    await run(...[9, 5].map((sequence) => inbox.store(parked(sequence), { ...WAITING, dueAt: null }, 0)));
    expect((await run(headOf('line', 3)))[0].rows).toEqual([{ head: 5 }]);
    expect(await counts(wake('line', 5, 6), wake('line', 5, 6), wake('line', 6, 7))).toEqual([1, 1, 0]);
    expect(await inbox.upcoming(10)).toMatchObject([{ key: 'n5', due_at: 0 }]);
  });

  test('the outbox gives committed sends in order, the delayed ones when they are due', async () => {
    const { outbox } = store;
    await run(
      ...[outgoing('q', '1'), outgoing('q', 'later', 50), outgoing('q', '2')].map((one) => outbox.insert(one, 0)),
    );
    const open = new Transaction(database);
    await open.run([outbox.insert(outgoing('q', 'uncommitted'), 0)]);
    const page = await outbox.page('q', 49).finally(() => open.rollback());
    expect(page.messages.map(({ body }) => String(body))).toEqual(['1', '2']);
    await outbox.remove(page.ids);
    expect(await outbox.survey()).toMatchObject([{ destination: 'q', due: 50 }]);
    expect((await outbox.page('q', 50)).messages).toHaveLength(1);
  });

  test("a lease has one holder, and a dead container's leases and marks are freed", async () => {
    const [first, second] = [store.presence(), store.presence()];
    await Promise.all([first.beat(), second.beat()]);
    expect([await first.acquire('x'), await second.acquire('x'), await second.acquire('X')]).toEqual([
      true,
      false,
      true,
    ]);
    await run(store.inbox('b', first.id).store(record('a'), { ...WAITING, keepMark: true }, 0));
    expect(await inbox.upcoming(10)).toEqual([]);
    await second.deregister(first.id);
    await second.beat();
    expect([await second.acquire('x'), await inbox.upcoming(10)]).toMatchObject([true, [{ key: 'a', orphanings: 1 }]]);
  });

  test('pruning takes what is old and finished, but the newest, and no other state', async () => {
    await claim(['old', 'newest'].map((key) => record(key)));
    await run(
      inbox.store(record('waiting'), WAITING, 0),
      inbox.store(record('dead'), { ...WAITING, state: 'dead' }, 0),
      ...['old', 'waiting'].map((key) => store.once.record(key, key, '1', 0)),
    );
    await setPaused(database, inbox.owner, true);
    await setPaused(database, inbox.owner, false);
    await prune(database, 'm', Date.now() + 60_000, () => false);
    expect((await stage.db('mdb_inbox').pluck('key')).sort()).toEqual(['dead', 'newest', 'waiting']);
    expect(await stage.db('mdb_once').pluck('key')).toEqual(['waiting']);
    expect(await countUnfinished(database, inbox.owner)).toEqual({ waiting: 1, dead: 1 });
    expect(await readPauses(database, 'm')).toEqual(new Map([['b', false]]));
  });

  test('statements stop at the first failure, which undoes those before it', async () => {
    const once = store.once.record('k', 'k', '1', 0);
    expect(await failureOf(run(inbox.store(record('a'), WAITING, 0), once, once))).toBeDefined();
    expect([await stage.db('mdb_inbox'), await stage.db('mdb_once')]).toEqual([[], []]);
  });
});

test('two containers can make the tables at once, and the database tells the time', async () => {
  const databases = [await openStageDatabase(), await openStageDatabase()];
  expect((await Promise.all(databases.map(migrateContainerTables))).sort()).toEqual([false, true]);
  expect(await pendingSql(databases[0])).toEqual([]);
  const [{ now }] = await read<{ now: number }>(databases[0], 0, { sql: `select ${databases[0].dialect.now} as now` });
  expect(Math.abs(now - Date.now())).toBeLessThan(600_000);
});
