import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readDescriptor } from '../../../descriptors';
import { runMdb } from '../../support/mdb-command';
import { folderWith, typeErrors } from './support';

const root = join(__dirname, '../../..');
const listener = 'module.exports = class { onMessage() {} };';

describe('mdb check', () => {
  test('prints the beans of a descriptor that would deploy', () => {
    const { status, stdout } = runMdb(join(root, 'examples/java-port'), ['check']);
    expect(stdout).toMatch(/ClaimIntake +message-driven +CMT Required +\/queue\/claims +4 +line = 'motor'/);
    expect([status, stdout.trim().split('\n').at(-1)]).toEqual([0, './mdb.yaml would deploy.']);
  });

  test('reports code that does not load or fit, and what the named broker refuses, with the other errors', () => {
    const folder = folderWith({
      'mdb.yaml': `name: m
broker: { url: 'stomp://127.0.0.1:1', profile: rabbitmq }
beans:
  Broken: { destination: /queue/a }
  Deaf: { destination: /queue/b }
  Missing: { destination: /queue/c }
  Picky: { destination: /queue/d, selector: a = 1 }`,
      'Broken.js': 'throw new Error("no licence");',
      'Deaf.js': 'module.exports = class {};',
      'Picky.js': listener,
    });
    const { status, stdout } = runMdb(folder, ['check']);
    for (const cause of [
      /:4: Broken: .*no licence/,
      /:5: Deaf: .*no onMessage/,
      /:6: Missing/,
      /:7: Picky: RabbitMQ/,
    ]) {
      expect(stdout).toMatch(cause);
    }
    expect([status, stdout]).toEqual([1, expect.stringContaining('4 errors')]);
  });

  test('gives the line of a method that the class lacks', () => {
    const folder = folderWith({
      'mdb.yaml': 'name: m\nbeans:\n  Bank:\n    kind: stateless\n    methods:\n      Pay: Never\n      audit: Never',
      'Bank.js': 'module.exports = class { pay() {} };',
    });
    expect(runMdb(folder, ['check']).stdout).toMatch(/error: .*:6: .*mean pay.*\nerror: .*:7: Bank: .*audit/);
  });

  test('--json prints defaults and no secrets, despite an unset variable and a noisy bean', () => {
    const folder = folderWith({
      'mdb.yaml': `name: m
broker: stomp://u:hunter2@127.0.0.1:1
datasource: \${UNSET}
beans:
  A:
    destination: /queue/a
    env: { limit: 5, password: hunter2, gateway: '\${GATEWAY}', feed: 'https://u:hunter2@feed' }
  B: { enabled: false }`,
      'A.js': `console.log('loading'); setInterval(() => {}, 1000); ${listener}`,
    });
    const { status, stdout } = runMdb(folder, ['check', '--json'], { GATEWAY: 'hunter2' });
    expect([status, stdout.includes('hunter2')]).toEqual([1, false]);
    expect(JSON.parse(stdout)).toMatchObject({
      beans: {
        A: {
          kind: 'message-driven',
          transactionAttribute: 'Required',
          destination: '/queue/a',
          selector: null,
          timeout: '30s',
          env: { limit: 5 },
        },
        B: { enabled: false },
      },
      problems: [{ severity: 'error', line: 3, cause: expect.stringContaining('UNSET') }],
    });
  });

  test('--json gives beans that are themselves a valid descriptor', () => {
    const { beans } = JSON.parse(runMdb(join(root, 'examples/java-port'), ['check', '--json']).stdout);
    expect(readDescriptor({ name: 'm', beans }, { modules: false }).beans).toMatchObject([
      { concurrency: 4 },
      { methods: { assess: 'Mandatory' } },
    ]);
  });
});

describe('mdb import', () => {
  const xml = `<ejb-jar><enterprise-beans>
    <message-driven><ejb-name>Price feed</ejb-name><transaction-type>Bean</transaction-type>
      <message-destination-type>javax.jms.Topic</message-destination-type></message-driven>
    <message-driven><ejb-name>A</ejb-name><ejb-class>a.Message</ejb-class><mapped-name>jms/In</mapped-name></message-driven>
    <session><ejb-name>B</ejb-name><ejb-class>b.Message</ejb-class><session-type>Stateless</session-type></session>
  </enterprise-beans><assembly-descriptor>
    <container-transaction><method><ejb-name>B</ejb-name><method-name>pay</method-name></method>
      <trans-attribute>Never</trans-attribute></container-transaction>
    <interceptor-binding><ejb-name>*</ejb-name><interceptor-class>a.Audit</interceptor-class></interceptor-binding>
  </assembly-descriptor></ejb-jar>`;

  test('writes a module that would deploy, with skeletons that compile', () => {
    const folder = folderWith({ 'java/ejb-jar.xml': xml });
    expect(runMdb(folder, ['import', 'java/ejb-jar.xml', '--out', 'port']).status).toBe(0);
    const { beans, problems } = JSON.parse(runMdb(folder, ['check', '--json', 'port/mdb.yaml']).stdout);
    expect(problems).toEqual([]);
    expect(beans).toMatchObject({
      'Price feed': { module: './beans/PriceFeed.ts', destination: '/topic/PriceFeed', acknowledge: 'onSuccess' },
      A: { module: './beans/Message.ts', destination: '/queue/In', paused: true, interceptors: ['./beans/Audit.ts'] },
      B: { module: './beans/Message2.ts' },
    });
    const files = ['PriceFeed', 'Message', 'Message2', 'Audit'].map((name) => `port/beans/${name}.ts`);
    expect(
      typeErrors(folder, ['--noEmit', '--strict', '--skipLibCheck', '--module', 'node16', '--types', 'node', ...files]),
    ).toBe('');
  });

  test('refuses a file that declares no bean, and points to the annotations', () => {
    const folder = folderWith({ 'ejb-jar.xml': '<ejb-jar><assembly-descriptor/></ejb-jar>' });
    expect(runMdb(folder, ['import', 'ejb-jar.xml'])).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/no bean was found.*mdb import on the folder/),
    });
  });

  test('overwrites nothing', () => {
    const kept = { 'ejb-jar.xml': xml, 'mdb.yaml': 'name: mine', 'beans/Audit.ts': '// mine' };
    const folder = folderWith(kept);
    expect(runMdb(folder, ['import', 'ejb-jar.xml']).stdout).toContain('kept  mdb.yaml');
    for (const [name, text] of Object.entries(kept)) expect(readFileSync(join(folder, name), 'utf8')).toBe(text);
  });
});

describe('mdb init', () => {
  test('writes a project that would deploy, once', () => {
    const folder = folderWith({});
    expect(runMdb(folder, ['init', 'Café Shop']).status).toBe(0);
    const project = join(folder, 'Café Shop');
    expect(runMdb(project, ['check']).status).toBe(0);
    expect(readDescriptor(join(project, 'mdb.yaml'), { variables: {} }).name).toBe('cafe-shop');

    writeFileSync(join(project, 'mdb.yaml'), 'name: mine');
    expect(runMdb(project, ['init'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('nothing was written'),
    });
    expect(readFileSync(join(project, 'mdb.yaml'), 'utf8')).toBe('name: mine');
  });

  test('adds to an existing package.json only what it lacks', () => {
    const manifest = { scripts: { start: 'node web.js' }, dependencies: { 'mdb-container': 'file:../mdb.tgz' } };
    const folder = folderWith({ 'package.json': JSON.stringify(manifest) });
    runMdb(folder, ['init']);
    expect(JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))).toMatchObject({
      ...manifest,
      scripts: { start: 'node web.js', test: 'jest' },
      devDependencies: { jest: expect.any(String), 'ts-jest': expect.any(String) },
    });
  });
});
