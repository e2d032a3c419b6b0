import { stage } from '../support/stage';
import { tamper } from '../support/tampering';

/** Each message's text is the reason that it dies for, and they die in order. */
async function withDead(reasons: string[]) {
  const module = (message, ctx) => ctx.deadLetter(message.text());
  const app = await stage.deploy({ Orders: { module, concurrency: 1 } });
  await app.transaction(async (ctx) => {
    for (const [index, reason] of reasons.entries()) await ctx.send(stage.queue(), reason, { id: `m${index}` });
  });
  await stage.untilDead(app, reasons.length);
  await app.pause('Orders');
  return app.deadLetters;
}

const ids = (letters) => letters.map(({ messageId }) => messageId);

test('a reason is plain text, in its own letter case', async () => {
  const dead = await withDead(['100% lost', '100 lost', 'a_b', 'axb', "it's \\ ?", 'Timeout', 'timeout é']);
  const found = {
    '100%': ['m0'],
    a_b: ['m2'],
    "'s \\ ?": ['m4'],
    timeout: ['m6'],
    é: ['m6'],
    e: ['m5', 'm6'],
    '\0': [],
  };
  for (const [reason, expected] of Object.entries(found)) expect(ids(await dead.list({ reason }))).toEqual(expected);
  expect(await dead.replay({ reason: 'lost' })).toBe(2);
  expect(await dead.purge({ reason: 'b', bean: 'Orders' })).toBe(2);
  expect(ids(await dead())).toEqual(['m4', 'm5', 'm6']);
});

test('since and until divide the dead letters, and pages follow each other', async () => {
  const dead = await withDead(['a', 'b', 'c', 'd', 'e']);
  await tamper.backdateDeaths(['m0', 'm1'], 1_000_000);
  const { diedAt } = await dead.show('m2');
  expect(ids(await dead({ since: diedAt }))).toEqual(['m2', 'm3', 'm4']);
  expect(ids(await dead({ until: diedAt }))).toEqual(['m0', 'm1']);
  expect(ids(await dead({ limit: 2, offset: 2 }))).toEqual(['m2', 'm3']);
  expect(ids(await dead({ ids: ['m4', 'm1', 'm0'], offset: 1 }))).toEqual(['m1', 'm4']);
  expect(await dead.count({ since: diedAt })).toBe(3);
});

test('reasons that quote their message are one cause, and a few that differ in a number are not', async () => {
  const missing = Array.from({ length: 6 }, (_, index) => `No customer c-${index}f`);
  const dead = await withDead(['HTTP 404', 'HTTP 503', 'HTTP 503', 'No customer at all', ...missing]);
  const groups = await dead.groups();
  expect(groups.map(({ cause, count }) => [cause, count])).toEqual([
    ['No customer *', 6],
    ['HTTP 503', 2],
    ['HTTP 404', 1],
    ['No customer at all', 1],
  ]);
  for (const { bean, cause, count } of groups) expect(await dead.count({ bean, cause })).toBe(count);
  expect(await dead.purge({ cause: 'No customer *' })).toBe(6);
  expect(ids(await dead())).toEqual(['m0', 'm1', 'm2', 'm3']);
});

test('a list selects what it names, and an empty one nothing', async () => {
  const dead = await withDead(['a', 'b', 'c']);
  expect([await dead.purge([]), await dead.replay([]), await dead.purge({ ids: [] })]).toEqual([0, 0, 0]);
  expect(await dead.purge(await dead({ reason: 'none has this' }))).toBe(0);
  const others = Array.from({ length: 40_000 }, (_, index) => `other-${index}`);
  expect(await dead.purge([await dead.show('m0'), 'm0', 'm2', ...others])).toBe(2);
  expect(ids(await dead())).toEqual(['m1']);
});

test('a filter that is not understood is refused, and changes nothing', async () => {
  const dead = await withDead(['a']);
  const refused = { code: 'MDB_BAD_ARGUMENT' };
  const wrong = [{ colour: 'red' }, { id: 'm0', colour: 'red' }, { since: 'today' }, { since: new Date('') }];
  for (const filter of [...wrong, { reason: /a/ }, [undefined], new Set(), Promise.resolve([]), new Date(), 7]) {
    for (const method of ['list', 'count', 'groups', 'show', 'replay', 'purge']) {
      await expect(dead[method](filter)).rejects.toMatchObject(refused);
    }
  }
  for (const blank of [{ reason: '' }, { reason: undefined }, { bean: 'Orders', since: undefined }, { limit: 1 }]) {
    await expect(dead.purge(blank)).rejects.toMatchObject(refused);
  }
  await expect(dead({ resaon: 'a' } as never)).rejects.toThrow('did you mean reason?');
  expect(ids(await dead({ reason: undefined }))).toEqual(['m0']);
});
