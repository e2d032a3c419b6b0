import { MessageGroups } from '../../../container/engine/consumer/message-groups';
import { processKeyOf } from '../../../container/store/keys';
import { fill, filledKey, fillFinished, gatherStatistics, growingSteps } from '../../support/growth';
import { recordStatements, stopAutomaticStatistics } from '../../support/growth';
import { DEAD, keyOf, openStore, WAITING } from '../../support/store';

/** Rows of each unfinished kind. There are five times as many finished messages. */
const ROWS = Number(process.env.MDB_TEST_ROWS ?? 2000);
const FEW = 100;
/** A time that a few rows of each kind are older than. */
const EARLY = 50;

async function deliver({ store, b, inbox, transact, run, record, put, claim }) {
  const keys = [7, 8].map((n) => filledKey('retry', n));
  const [finishing, failing] = keys.map((key) => record('stored', { key, marked: true }));
  await claim(['one']);
  await claim(['two', 'three']);
  await inbox.find([...keys, filledKey('done', 7)]);
  await inbox.upcoming(FEW);
  await inbox.upcoming(FEW, ['/queue/q']);
  await inbox.countDue(ROWS, FEW);
  const due = keys.map((key) => ({ key, crashCount: 0 }));
  await transact((runner) => inbox.mark(runner, due, ROWS));
  await claim([finishing]);
  await put([failing], DEAD);
  await transact((runner) => inbox.markDead(runner, filledKey('retry', 9), 'no', 0));
  await run(inbox.forget(keyOf('one')));

  const key = { line: 'line', fields: [] };
  const [process, processes] = [processKeyOf(['p']), store.processes(b)];
  const [timer, spared] = [{ consumer: b, name: 'own' }, { started: false }];
  const repeating = { ...timer, kind: 'repeating', dueAt: 0, rules: '[]', info: null, headers: null };
  for (const byArrival of [true, false]) await store.sequences(b, byArrival).cursor('line');
  await transact(async (runner) => {
    const sequences = store.sequences(b, false);
    await runner.run(sequences.lock(key, 1, 0).statements);
    await sequences.advance(runner, [{ key, sequence: 1 }], 0);
    await sequences.wakeOverdue(runner, [{ line: 'line', from: 1 }]);
    await sequences.skipTo(runner, 'line', 3, 0);
    await store.once.recall(runner, 'o7');
    await store.rateKeys.lock(runner, { limited: b, consumer: b }, 'limited');
    await runner.run(store.rateKeys.setStarts(b, 'limited', [], 0));
    await runner.run(store.rateKeys.leave(filledKey('limited', 1), filledKey('limited', 2), 0));
    const { statements, read } = processes.lock(process);
    await runner.run(processes.save(process, read(await runner.run(statements)), { state: '{}' }, 0));
    await store.timers.set(runner, repeating, spared);
    await store.timers.keep(runner, repeating, () => true);
    await store.timers.cancel(runner, timer, spared);
    await store.timers.pending(runner, b, undefined, process.id);
    await store.timers.cancelAll(runner, b, process.id, spared);
  });
  const firing = ({ name }) => ({ dueAt: 1, nextRule: 0, firing: { record: record(name), dueAt: 1 } });
  await store.timers.fire({ consumer: b, kind: 'once', now: ROWS, limit: 2 }, firing);
  await store.timers.fire({ consumer: b, kind: 'fired', now: ROWS, limit: 2 }, firing);
  await store.outbox.remove((await store.outbox.page('/queue/q', ROWS)).rows.slice(0, 2), '/queue/q');
}

async function keepUp({ store, b, c }) {
  const serves = { consumers: [], sources: [] };
  await store.containers.beat({ id: 'me', host: '', processSpace: '', pid: 1, startedAt: 0, serves });
  await store.pulses.next('me', 0, [filledKey('done', 7), filledKey('done', 8)]);
  await store.containers.freeOrphans();
  await store.containers.unmark('me');
  await store.consumers.poll();
  await store.inbox(c, 'me', 'me').leftCopies();
  await store.outbox.destinations();
  await store.timers.firstDue([{ consumer: b, kind: 'once', after: 0 }]);
  await store.timers.schedules();
  await store.checkWritable();
  await store.prune({ consumers: new Map([[b, EARLY]]), history: EARLY, now: EARLY * 2 }, () => false);
}

async function reviewDescriptor({ store, b, c, sources }) {
  const ids = sources.map(({ id }) => id);
  await store.consumers.holdings([b, c], FEW);
  await store.sources.finished(sources, 1);
  await store.sources.removeUnused(ids, 0);
  for (const consumer of [b, c]) await store.sequences(consumer, false).countBehindGaps(ROWS, FEW);
  for (const destination of [undefined, '/queue/q']) await store.outbox.count('m', destination, FEW);
  await store.outbox.modules();
}

test.each([
  ['no statistics', undefined],
  ['statistics from before the backlog', 0],
  ['statistics from its start', 40],
  ['fresh statistics', ROWS],
])('no statement of a delivery or of the upkeep reads more as the tables grow, with %s', async (_, gatheredAt) => {
  const opened = await openStore();
  const { database, sources, c } = opened;
  await stopAutomaticStatistics();
  await fillFinished(sources[0].id, ROWS * 5);
  await fill(sources[0], c, 1, gatheredAt ?? 0);
  if (gatheredAt !== undefined) await gatherStatistics();
  await fill(sources[0], c, (gatheredAt ?? 0) + 1, ROWS);

  const recorded = recordStatements(database);
  for (const work of [deliver, keepUp, reviewDescriptor]) await work(opened);
  expect(recorded.size).toBeGreaterThan(50);
  const growing = [];
  for (const each of [...recorded.values()]) {
    const steps = await growingSteps(database, each);
    if (steps.length > 0) growing.push(`${steps.join('; ')} in: ${each.statement.sql.replace(/\s+/g, ' ')}`);
  }
  expect(growing).toEqual([]);
});

test('33,000 groups can wait for retries, and each goes on when another container has finished its message', async () => {
  const { inbox, put } = await openStore();
  const ids = Array.from({ length: 33_000 }, (_, n) => `${n}`);
  const waiting = ['0', '32999'];
  await put(waiting, WAITING);
  const held = new Set(ids);
  const groups = new MessageGroups({ passTurn: ({ turn }) => held.delete(turn) }, inbox, () => {});
  for (const id of ids)
    groups.finished({ key: keyOf(id), turn: id, grouped: true }, { outcome: 'rolled-back', dueAt: 1 });
  for (let before; held.size !== before; await groups.review()) before = held.size;
  expect([...held]).toEqual(waiting);
});
