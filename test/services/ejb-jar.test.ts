import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { deploy } from 'mdb-container';
import { parse } from 'yaml';
import { readDescriptor } from '../../descriptors';
import { runMdb } from '../support/mdb-command';
import { until } from '../support/until';

// Real descriptors, which are not ours to ship. Their expected.json has what each states, and null where it is silent.
if (!process.env.EJB_JAR_DIR)
  throw new Error('Set EJB_JAR_DIR to a folder of ejb-jar.xml files and their expected.json');
const corpus = resolve(process.env.EJB_JAR_DIR);
const expected = Object.entries(JSON.parse(readFileSync(join(corpus, 'expected.json'), 'utf8')));

let folder;
beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'mdb-import-'))));
afterEach(() => rmSync(folder, { recursive: true, force: true }));

const lastSegment = (name) => name.split(/[.$]/).at(-1);

test.each(expected)(
  '%s is read as it states, and imports',
  (name, { messageDriven, session, entityCount, applicationExceptions }) => {
    const file = join(corpus, name);
    const { beans, problems } = JSON.parse(runMdb(folder, ['check', '--json', file]).stdout);
    const listeners = messageDriven.filter(({ oddities }) => !oddities.includes('non-jms-listener'));
    const sessions = session.filter(({ sessionType }) => sessionType !== 'Stateful');
    const names = (list) => list.map(({ ejbName }) => ejbName).sort();
    expect(Object.keys(beans).sort()).toEqual(names([...listeners, ...sessions]));
    const leftOut = problems.filter(({ cause }) => cause.endsWith('is not deployed'));
    expect(leftOut).toHaveLength(
      entityCount + messageDriven.length + session.length - listeners.length - sessions.length,
    );

    for (const { ejbName, sessionType, transactionType } of sessions) {
      expect(beans[ejbName]).toMatchObject({
        kind: sessionType?.toLowerCase() ?? 'stateless',
        transactionType: transactionType ?? 'Container',
      });
    }
    for (const mdb of listeners) {
      expect(beans[mdb.ejbName]).toMatchObject({
        kind: 'message-driven',
        module: `./${lastSegment(mdb.ejbClass ?? mdb.ejbName)}.ts`,
        transactionType: mdb.transactionType ?? 'Container',
        transactionAttribute: mdb.transactionType === 'Bean' ? null : (mdb.onMessageTransAttribute ?? 'Required'),
        selector: mdb.selector || null,
        subscription: { durable: mdb.subscriptionDurability === 'Durable' },
      });
      const refused = (cause) =>
        problems.some((problem) => problem.bean === mdb.ejbName && problem.cause.includes(cause));
      expect(refused('has no destination')).toBe(mdb.oddities.includes('no-destination-in-file'));
      expect(refused('selector is not valid')).toBe(mdb.oddities.includes('selector-not-parseable'));
    }

    // What is still refused after an import is a mistake in the file itself.
    expect(runMdb(folder, ['import', file]).status).toBe(0);
    const imported = JSON.parse(runMdb(folder, ['check', '--json']).stdout);
    const errors = imported.problems.filter(({ severity }) => severity === 'error');
    expect(errors.filter(({ cause }) => !/selector is not valid|takes no transaction attribute/.test(cause))).toEqual(
      [],
    );
    for (const { ejbName, destinationType } of listeners) {
      expect(imported.beans[ejbName].destination).toMatch(
        destinationType?.endsWith('Topic') ? /^\/topic\/./ : /^\/queue\/./,
      );
    }
    const disabled = Object.fromEntries(Object.keys(beans).map((bean) => [bean, { enabled: false }]));
    expect(readDescriptor({ name: 'm', extends: file }, { modules: false, beans: disabled }).applicationErrors).toEqual(
      Object.fromEntries(
        applicationExceptions.map(({ exceptionClass, rollback, inherited }) => [
          lastSegment(exceptionClass),
          { rollback: rollback === 'true', inherited: inherited !== 'false' },
        ]),
      ),
    );
  },
);

test("DayTrader's descriptor, unchanged, imports and delivers a message to each listener", async () => {
  const [name] = expected.find(([name]) => name.includes('daytrader'));
  expect(runMdb(folder, ['import', join(corpus, name)]).status).toBe(0);
  const { beans } = parse(readFileSync(join(folder, 'mdb.yaml'), 'utf8'));
  for (const bean of ['TradeBrokerMDB', 'TradeStreamerMDB'])
    writeFileSync(join(folder, beans[bean].module), 'export default class { onMessage() {} }');
  const app = await deploy(join(folder, 'mdb.yaml'), {
    broker: 'embedded://127.0.0.1:0',
    datasource: 'sqlite::memory:',
    beans: { TradeBrokerMDB: { paused: false }, TradeStreamerMDB: { paused: false } },
  });
  try {
    await app.send('jms/TradeBrokerQueue', 'order', { id: 'order' });
    await app.send('jms/TradeStreamerTopic', 'quote', { id: 'quote' });
    expect(await until(() => app.lastProcessed('TradeBrokerMDB'))).toMatchObject({ messageId: 'order' });
    expect(await until(() => app.lastProcessed('TradeStreamerMDB'))).toMatchObject({ messageId: 'quote' });
  } finally {
    await app.stop();
  }
});
