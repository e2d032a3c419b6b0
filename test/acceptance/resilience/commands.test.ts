import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { enqueue, mdb, scripted, startMdb, writeDescriptor } from '../../support/resilience/processes';
import { stage } from '../../support/stage';
import { until } from '../../support/until';

async function output(...words) {
  const { code, stdout, stderr } = await mdb(...words);
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/^(Database: .*\n)?$/) });
  return stdout;
}

/** What a command that fails says: on standard error alone, and with no stack. */
async function complaint(...words) {
  const { code, stdout, stderr } = await mdb(...words);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).not.toMatch(/^\s+at /m);
  return stderr;
}

test("mdb dead list takes a bean's name, a descriptor, or both", async () => {
  const beans = { Orders: scripted(), Other: scripted({ destination: stage.queue('other') }) };
  writeDescriptor(beans);
  writeDescriptor(beans, {}, 'named.json');
  const app = await stage.deploy({ Orders: { module: (_, ctx) => ctx.deadLetter('unwanted') } });
  await app.send(stage.queue(), 'a');
  await stage.untilDead(app);
  expect(await output('dead', 'list', 'Orders')).toContain('unwanted');
  expect(await output('dead', 'list', 'named.json')).toContain('unwanted');
  expect(await output('dead', 'list', 'Other', 'named.json')).toContain('No dead letters');
});

test('mdb dead counts by cause, filters, and changes nothing in a dry run', async () => {
  writeDescriptor({ Orders: scripted() });
  const app = await stage.deploy({ Orders: { module: (message, ctx) => ctx.deadLetter(message.text()) } });
  for (const reason of ['No stock', 'Gateway down', 'Gateway down']) await app.send(stage.queue(), reason);
  await stage.untilDead(app, 3);
  await app.stop();
  expect(await output('dead', 'groups')).toMatch(/^COUNT.*\n2 +Orders .*Gateway down\n1 +Orders .*No stock\n$/);
  expect(await output('dead', 'purge', '--reason', 'Gateway', '--since', '1h', '--dry-run')).toMatch(
    /^KEY.*(\n.*Gateway down){2}\nWould have purged 2 dead letters/,
  );
  expect(await complaint('dead', 'purge', '--since', '2030-02-31')).toMatch(/Write a time such as/);
  expect(await output('dead', 'purge', '--cause', 'Gateway down')).toBe('Purged 2 dead letters.\n');
  expect(JSON.parse(await output('dead', 'list', '--json'))).toMatchObject([{ reason: 'No stock' }]);
});

describe('mdb run', () => {
  test('logs JSON with the module, bean and message id, and nothing for a delivery that goes well', async () => {
    await enqueue('a', 'condemned');
    writeDescriptor({ Orders: scripted() });
    const run = startMdb('run');
    const line = await run.untilLogged(/Dead letter: it said so/);
    expect(line).toMatchObject({ level: 'error', module: stage.name, bean: 'Orders', messageId: 'condemned' });
    expect(await stage.effects()).toEqual(['a']);
    expect(run.logs().filter(({ messageId }) => messageId === 'a')).toEqual([]);
  });

  test('--trace logs each state as it is entered', async () => {
    await enqueue('a');
    writeDescriptor({ Orders: scripted() });
    const run = startMdb('run', '--trace');
    await run.untilLogged(/-> done/);
    const states = run.logs().flatMap(({ state }) => state ?? []);
    expect(states.join(' ')).toBe('received screening claiming invoking committing acknowledging done');
  });

  test('runs several modules in one process and one database, each with an inbox of its own', async () => {
    const downstream = scripted({ destination: stage.queue('out'), env: { out: stage.queue('end') } });
    writeDescriptor({ Orders: scripted() }, {}, 'first.json');
    writeDescriptor({ Orders: downstream }, { name: `${stage.name}-second` }, 'second.json');
    await enqueue('a');
    const run = startMdb('run', 'first.json', 'second.json');
    expect(await stage.untilEffects(2)).toEqual(['a', 'a']);
    run.child.kill('SIGINT');
    expect((await run.ended).code).toBe(0);
    expect(run.logs().filter(({ message }) => message === 'Stopped')).toHaveLength(2);
    expect(await complaint('run', 'first.json', 'first.json')).toMatch(/both name their module/);
  });
});

describe('mdb send', () => {
  test('sends an argument, a file or standard input, and prints the id', async () => {
    const seen = await stage.watch(stage.queue());
    writeDescriptor({}, { destinations: { orders: stage.queue() } });
    writeFileSync(join(stage.directory, 'body.bin'), Buffer.from([0, 255]));
    const id = await output('send', 'orders', '{"total":"é"}', '-H', 'shop=a=b', '--correlation-id', 'c1');
    expect(await output('send', 'orders', 'mdb.yaml', '--file', 'body.bin', '--bytes', '--id', 'b')).toBe('b\n');
    const piped = startMdb('send', stage.queue());
    piped.child.stdin.end('piped');
    await until(() => seen.length === 3);
    expect(seen[0]).toMatchObject({ id: id.trim(), correlationId: 'c1', headers: { shop: 'a=b' } });
    expect([seen[0].json(), [...seen[1].bytes()], seen[2].text()]).toEqual([{ total: 'é' }, [0, 255], 'piped']);
  });

  test('leaves a delayed message in the outbox for a container to send', async () => {
    writeDescriptor({});
    await output('send', stage.queue(), 'a', '--delay', '10ms', 'mdb.yaml');
    expect(await stage.stored.sends()).toHaveLength(1);
    await stage.deploy({ Orders: scripted() });
    expect(await stage.untilEffects(1)).toEqual(['a']);
  });

  test('puts a delayed message in the history', async () => {
    writeDescriptor({});
    await output('send', stage.queue(), 'a', '--delay', '1h', '--id', 'later');
    expect(JSON.parse(await output('history', 'later', '--json'))).toMatchObject([
      { messageId: 'later', outcome: 'scheduled', bean: null },
    ]);
  });

  test.each([
    [['nowhere', 'a'], /nowhere/],
    [['/queue/q', 'two', 'words'], /quotes/],
    [['/queue/q', '--file', 'absent'], /Cannot read the body/],
    [['/queue/q', 'a', '--priority', 'high'], /priority/],
  ])('refuses %j', async (words, cause) => {
    writeDescriptor({});
    expect(await complaint('send', ...words)).toMatch(cause);
  });
});

test('mdb dead lists, shows, replays and purges, though the bean does not load and the broker is not named', async () => {
  const beans = { Orders: scripted({ redelivery: { maxDeliveries: 1 } }) };
  const app = await stage.deploy(beans);
  await enqueue('fails', 'condemned');
  const [failed] = await stage.untilDead(app, 2);
  await app.stop();
  writeDescriptor({ Orders: { ...beans.Orders, module: './absent.js' } }, { broker: '${UNSET_BROKER_URL}' });

  expect(await output('dead', 'list')).toMatch(/^KEY.*\n.*Orders +fails .*it failed\n.*condemned .*it said so\n$/);
  expect(JSON.parse(await output('dead', 'list', '--json'))).toMatchObject([
    { bean: 'Orders', messageId: 'fails', reason: expect.stringContaining('it failed') },
    { bean: 'Orders', messageId: 'condemned', reason: 'it said so' },
  ]);
  expect(await output('dead', 'show', failed.key)).toMatch(/Body\n {2}fails\n\nError\n {2}Error: it failed/);
  expect(await complaint('dead', 'purge')).toMatch(/--all/);
  expect(await complaint('dead', 'purge', 'fails', 'unknown')).toMatch(/No dead letter has .* unknown/);
  expect(await complaint('dead', 'purge', '--all', '--bean', 'Order')).toMatch(/it has: Orders/);

  await stage.deploy({ Orders: scripted({ env: { cured: true } }) });
  expect(await output('dead', 'replay', 'fails')).toBe('Replayed 1 dead letter.\n');
  expect(await stage.untilEffects(1)).toEqual(['fails']);
  expect(await output('dead', 'purge', '--all', 'mdb.yaml')).toBe('Purged 1 dead letter.\n');
  expect(await Promise.all(['done', 'waiting', 'dead'].map((state) => stage.stored.count(state)))).toEqual([1, 0, 0]);
});

test('mdb gaps lists what is missing, and skip releases what waits behind it', async () => {
  const beans = { Orders: scripted({ ordering: { key: ['headers.name', 'headers.land'], sequence: 'headers.n' } }) };
  writeDescriptor(beans);
  await stage.deploy(beans);
  await enqueue(['third', { headers: { name: 'Serge', land: 'Canada', n: '3' } }]);
  await until(() => stage.stored.count('waiting'));
  expect(JSON.parse(await output('gaps', '--json'))).toMatchObject([
    { bean: 'Orders', key: ['Serge', 'Canada'], missing: [{ from: 1, to: 2 }] },
  ]);
  expect(await output('gaps', 'Orders', 'mdb.yaml')).toMatch(/Orders +Serge, Canada +1-2/);
  expect(await complaint('gaps', 'skip', 'Orders', 'Serge')).toMatch(/one value for each/);
  expect(await output('gaps', 'skip', 'Orders', 'Serge', 'Canada')).toBe('Skipped 1-2.\n');
  expect(await stage.untilEffects(1)).toEqual(['third']);
  expect(await output('gaps', 'mdb.yaml')).toBe('No gaps.\n');
});

test('mdb pause and resume reach a running container', async () => {
  writeDescriptor({ Orders: scripted() });
  const app = await stage.deploy({ Orders: scripted() });
  expect(await complaint('pause', 'Order')).toMatch(/it has: Orders/);
  await output('pause', 'Orders');
  await until(() => app.health().beans.Orders.paused);
  await enqueue('a');
  expect(await stage.effects()).toEqual([]);
  await output('resume', 'Orders', 'mdb.yaml');
  expect(await stage.untilEffects(1)).toEqual(['a']);
});

test('a folder stands for the descriptor in it, and a missing descriptor says what to do', async () => {
  writeDescriptor({ Orders: scripted() });
  mkdirSync(join(stage.directory, 'shop'));
  renameSync(join(stage.directory, 'mdb.yaml'), join(stage.directory, 'shop/mdb.json'));
  expect(await output('dead', 'list', '-d', 'shop')).toBe('No dead letters.\n');
  expect(await complaint('dead', 'list')).toMatch(/no mdb.yaml in the working directory.*--descriptor/);
});
