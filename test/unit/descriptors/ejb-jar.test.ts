import { basename, join } from 'node:path';
import { testContainer } from 'mdb-container/testing';
import { runMdb } from '../../support/mdb-command';
import { containing, folderWith, inspect } from './support';

const tags = (children) =>
  Object.entries(children)
    .map(([name, text]) => `<${name}>${text}</${name}>`)
    .join('');
const jar = (beans, assembly = '') =>
  `<ejb-jar><module-name>m</module-name>\n<enterprise-beans>${beans}</enterprise-beans>\n<assembly-descriptor>${assembly}</assembly-descriptor></ejb-jar>`;
const property = ([name, value]) =>
  tags({
    'activation-config-property': tags({
      'activation-config-property-name': name,
      'activation-config-property-value': value,
    }),
  });
const mdb = (properties, more = '') =>
  tags({
    'message-driven':
      tags({ 'ejb-name': 'M', 'activation-config': Object.entries(properties).map(property).join('') }) + more,
  });
const session = (name, more = '') => tags({ session: tags({ 'ejb-name': name, 'session-type': 'Stateless' }) + more });
const attribute = (bean, method, value, more = '') =>
  tags({
    'container-transaction': tags({
      method: tags({ 'ejb-name': bean, 'method-name': method }) + more,
      'trans-attribute': value,
    }),
  });
const queue = { destination: 'q', destinationType: 'jakarta.jms.Queue' };
const read = (xml, options?) => inspect({ 'ejb-jar.xml': xml }, options);
const extend = (yaml, xml) => inspect({ 'mdb.yaml': `extends: ejb-jar.xml\n${yaml}`, 'ejb-jar.xml': xml });

describe('D6: the forms of the file', () => {
  const plain = jar(mdb({ ...queue, messageSelector: "ville = 'Orléans' AND n &lt; 2" }));
  const declared = (encoding) => `<?xml version="1.0" encoding="${encoding}"?>\n${plain}`;

  test.each([
    [
      'a DOCTYPE',
      `<!DOCTYPE ejb-jar PUBLIC "-//Sun Microsystems, Inc.//DTD Enterprise JavaBeans 2.0//EN" "absent.dtd">${plain}`,
    ],
    ['prefixes', plain.replace(/<(\/?)/g, '<$1j:').replace('<j:ejb-jar', '<j:ejb-jar xmlns:j="urn:any"')],
    ['CDATA and comments', plain.replace('n &lt; 2', '<!-- small --><![CDATA[n < 2]]>')],
    ['a BOM, CRLF and stray spaces', `\ufeff\r\n${declared('UTF-8').replace(/>(?=\w)/g, '>\r\n  ')}`],
    ['other letter cases', plain.replace('destinationType', 'DESTINATIONTYPE').replaceAll('ejb-name', 'EJB-Name')],
    ['ISO-8859-1', Buffer.from(declared('ISO-8859-1'), 'latin1')],
    ['UTF-16', Buffer.from(`\ufeff${declared('UTF-16')}`, 'utf16le')],
  ])('%s', (_, xml) => {
    const { beans, errors, warnings } = read(xml);
    expect([errors, warnings]).toEqual([[], []]);
    expect(beans.M).toMatchObject({ destinations: ['/queue/q'], selector: "ville = 'Orléans' AND n < 2" });
  });

  test.each([
    ['<ejb-jar>\n<a></b></ejb-jar>', 'not well formed'],
    ['', 'the file is empty'],
    ['<web-app/>', 'the root element is <web-app>'],
    [
      '<!DOCTYPE ejb-jar [<!ENTITY other SYSTEM "other.txt">]>\n<ejb-jar>&other;</ejb-jar>',
      'the entity &other; is not expanded',
    ],
    [`${'<a>'.repeat(20_000)}${'</a>'.repeat(20_000)}`, 'nest over 32'],
    ['<a>\n'.repeat(199_000), 'ejb-jar.xml:34: elements nest over 32'],
    ['<a b="/>">/>'.repeat(80_000), 'nest over 32'],
    ['<a><?b </a> ?>'.repeat(60_000), 'nest over 32'],
    [`<ejb-jar>${'<a/>'.repeat(200_000)}</ejb-jar>`, 'over 200000 tags'],
    [Buffer.from(declared('UTF-8'), 'latin1'), 'cannot be read as UTF-8'],
  ])('an unreadable file names its cause (%#)', (xml, cause) => {
    expect(() => inspect({ 'ejb-jar.xml': xml, 'other.txt': 'text' })).toThrow(cause);
  });
});

describe('activation', () => {
  test("C1, C3, C4: EJB 2.0's elements are read, and mdb.yaml supplies the destination and the class's file", () => {
    const elements = tags({
      'ejb-class': 'com.acme.OrderBean',
      'transaction-type': 'container',
      'message-selector': 'a = 1',
      'acknowledge-mode': 'DUPS_OK_ACKNOWLEDGE',
      'message-driven-destination': tags({
        'destination-type': 'javax.jms.Topic',
        'subscription-durability': 'Durable',
      }),
    });
    const xml = jar(mdb({}, elements));
    expect(read(xml).errors).toEqual(containing('ejb-jar.xml:2: M: the bean has no destination'));
    const { beans, errors, warnings, folder } = inspect(
      {
        'mdb.yaml': 'extends: META-INF/ejb-jar.xml\nbeans: { M: { destination: /topic/t } }',
        'META-INF/ejb-jar.xml': xml,
        'beans/OrderBean.js': '',
      },
      { modules: true },
    );
    expect([errors, warnings]).toEqual([[], []]);
    expect(beans.M).toMatchObject({
      module: { path: join(folder, 'beans/OrderBean.js') },
      selector: 'a = 1',
      subscription: { name: 'M', durable: true },
    });
  });

  test.each([
    [{ MAXSESSIONS: 5 }, { concurrency: 5 }],
    [{ maxSessions: 30, InstanceLimit: 3 }, { concurrency: 3 }],
    [{ maxSessions: 3, InstanceLimit: 30 }, { concurrency: 3 }],
    [{ maxSessions: 30, InstanceLimit: -1 }, { concurrency: 30 }],
    [{ maxSession: '${POOL:7}' }, { concurrency: 7 }],
    [
      { maximumRedeliveries: 2, initialRedeliveryDelay: 50 },
      { redelivery: { maxDeliveries: 3, delayMs: 50, multiplier: 1 } },
    ],
    [
      { useExponentialBackOff: true, backOffMultiplier: '1.5', maximumRedeliveryDelay: 9000 },
      { redelivery: { multiplier: 1.5, maxDelayMs: 9000 } },
    ],
    [{ transactionTimeout: 600 }, { timeoutMs: 600_000 }],
    [{ enableBatch: true, maxMessagesPerBatch: 20 }, { batch: { size: 20 } }],
    [{ DeliveryActive: 'False' }, { startPaused: true }],
    [
      { destinationType: 'Topic', topicMessagesDistributionMode: 'One-Copy-Per-Server' },
      { subscription: { scope: 'instance' } },
    ],
    [{ destination: 'topic://prices', destinationType: '' }, { destinations: ['/topic/prices'] }],
    [{ destination: '${QUEUE:orders}' }, { destinations: ['/queue/orders'] }],
  ])('%j becomes %j', (properties, expected) => {
    const { beans, errors, warnings } = read(jar(mdb({ ...queue, ...properties })));
    expect([errors, warnings]).toEqual([[], []]);
    expect(beans.M).toMatchObject(expected);
  });

  test('any other property is named in a warning, without its value', () => {
    const { warnings } = read(jar(mdb({ ...queue, password: 'hunter2', noLocal: true })));
    expect(warnings).toEqual(containing('property password is ignored', 'property noLocal is ignored'));
    expect(warnings.join()).not.toContain('hunter2');
  });

  test.each([
    [{ messageSelecter: 'a = 1' }, 'did you mean messageSelector?'],
    [{ selector: 'a = 1' }, 'did you mean messageSelector?'],
    [{ subscriptionDurablity: 'Durable' }, 'did you mean subscriptionDurability?'],
    [{ destinationType: 'javax.jms.Tpoic' }, 'neither a queue nor a topic'],
  ])('%j would give the bean other messages, and is refused', (properties, cause) => {
    expect(read(jar(mdb({ ...queue, ...properties }))).errors).toEqual(containing(cause));
  });

  test('a NotSupported listener gets its message again after a throw, as in Java', () => {
    const { beans, warnings } = read(jar(mdb(queue), attribute('M', '*', 'NotSupported')));
    expect([beans.M.acknowledge, warnings]).toEqual(['onSuccess', []]);
  });

  test('A10: a BMT listener is warned about until acknowledge is chosen', () => {
    const xml = jar(mdb(queue, tags({ 'transaction-type': 'Bean' })));
    expect(read(xml).warnings).toEqual(containing('where Java would deliver it again'));
    expect(extend('beans: { M: { acknowledge: onSuccess } }', xml).warnings).toEqual([]);
  });
});

describe('destinations', () => {
  test('C2: a JNDI name is guessed, with a warning, until an alias says what it is', () => {
    const xml = jar(mdb({ destinationLookup: 'java:/jms/topic/Prices' }));
    expect(read(xml)).toMatchObject({
      beans: { M: { destinations: ['/topic/Prices'] } },
      warnings: containing('is taken to be'),
    });
    expect(extend('destinations: { "java:/jms/topic/Prices": /topic/p }', xml)).toMatchObject({
      beans: { M: { destinations: ['/topic/p'] } },
      warnings: [],
    });
  });

  test("a link joins a sender's reference to a listener, and one alias moves both", () => {
    const reference = tags({
      'message-destination-ref': tags({
        'message-destination-ref-name': 'jms/Out',
        'message-destination-link': 'other.jar#Link',
      }),
    });
    const listener = mdb(
      {},
      tags({ 'message-destination-type': 'javax.jms.Topic', 'message-destination-link': 'Link' }),
    );
    const declaration = tags({
      'message-destination': tags({ 'message-destination-name': 'Link', 'lookup-name': 'java:app/Real' }),
    });
    const xml = jar(session('S', reference) + listener, declaration);
    for (const [{ model, beans }, path] of [
      [read(xml), '/topic/Real'],
      [extend('destinations: { Link: /topic/x }', xml), '/topic/x'],
    ]) {
      expect([model.destinations['jms/Out'], ...beans.M.destinations]).toEqual([path, path]);
    }
  });

  test('a reference that means two destinations becomes no alias', () => {
    const reference = (link) =>
      tags({
        'message-destination-ref': tags({
          'message-destination-ref-name': 'jms/Out',
          'message-destination-link': link,
        }),
      });
    const { model, warnings } = read(jar(session('S', reference('A')) + session('T', reference('B'))));
    expect(model.destinations).toEqual({ A: '/queue/A', B: '/queue/B' });
    expect(warnings).toEqual(expect.arrayContaining(containing('"jms/Out" stands for /queue/A and /queue/B')));
  });

  test.each([
    [{ destinationJndiName: 'jms/queue/Pay', destination: 'pay.v2' }, '/queue/pay.v2'],
    [{ destinationLookup: 'jms/Pay', destinationName: 'topic://pay.v2' }, '/topic/pay.v2'],
  ])("the broker's name in %j wins over a guess, for senders too", (properties, path) => {
    const { beans, model, errors, warnings } = read(jar(mdb(properties)));
    expect([beans.M.destinations, Object.values(model.destinations), errors, warnings]).toEqual([
      [path],
      [path],
      [],
      [],
    ]);
  });

  test('two names with one last part are not merged, and stop the deploy until mdb.yaml settles them', () => {
    const listener = (name) => mdb({ destinationLookup: `jms/${name}/Events` }).replace('>M<', `>${name}<`);
    const xml = jar(listener('a') + listener('b'));
    expect(read(xml).errors).toEqual(containing('the same as "jms/b/Events"', 'the same as "jms/a/Events"'));
    const { beans, errors } = extend('destinations: { jms/a/Events: /queue/x, jms/b/Events: /queue/y }', xml);
    expect([beans.a.destinations, beans.b.destinations, errors]).toEqual([['/queue/x'], ['/queue/y'], []]);
  });

  test('a name that only looks like a topic is one, as in an import, and deploys once it is confirmed', () => {
    const xml = jar(mdb({ destinationLookup: 'jms/NewsTopic' }));
    expect(read(xml).errors).toEqual(containing('is taken to be /topic/NewsTopic'));
    expect(extend('destinations: { jms/NewsTopic: /queue/NewsTopic }', xml).errors).toEqual([]);
  });

  test('a subscription is durable only if the file says so', () => {
    const { M } = read(jar(mdb({ destination: 't', destinationType: 'javax.jms.Topic' }))).beans;
    expect(M.subscription.durable).toBe(false);
  });
});

describe('transaction attributes', () => {
  const parameters = tags({ 'method-params': tags({ 'method-param': 'jakarta.jms.Message' }) });

  test('D2: parameters beat a name, which beats *, in any order', () => {
    const entries = [
      attribute('M', 'onMessage', 'NotSupported', parameters),
      attribute('M', 'onMessage', 'Required'),
      attribute('M', '*', 'Never'),
    ];
    for (const assembly of [entries, entries.toReversed()]) {
      expect(read(jar(mdb(queue), assembly.join(''))).beans.M.transactionAttribute).toBe('NotSupported');
    }
    const { S } = read(jar(session('S'), attribute('S', 'pay', 'RequiresNew') + attribute('S', '*', 'Supports'))).beans;
    expect(S).toMatchObject({ transactionAttribute: 'Supports', methods: { pay: 'RequiresNew' } });
  });

  test('D3: two attributes for * are an error, which mdb.yaml can settle', () => {
    const xml = jar(session('S'), attribute('S', '*', 'Never') + attribute('S', '*', 'Required'));
    expect(read(xml).errors).toEqual(containing('* is Required here, but Never on line 3'));
    expect(extend('beans: { S: { transactionAttribute: Never } }', xml).errors).toEqual([]);
  });

  test('overloads that differ are refused until mdb.yaml gives them one attribute', () => {
    const xml = jar(session('S'), attribute('S', 'pay', 'Never', parameters) + attribute('S', 'pay', 'Required'));
    expect(read(xml).errors).toEqual(containing('pay is given several attributes'));
    expect(extend('beans: { S: { methods: { pay: Required } } }', xml).errors).toEqual([]);
  });

  test('an entry for a near miss of a bean is an error, until mdb.yaml says what was meant', () => {
    const xml = jar(session('Audit'), attribute('Audti', 'record', 'RequiresNew'));
    expect(read(xml).errors).toEqual(containing('Audti, which this file does not declare; did you mean Audit?'));
    for (const beans of ['{ Audit: { methods: { record: RequiresNew } } }', '{ Audti: { kind: stateless } }']) {
      expect(extend(`beans: ${beans}`, xml)).toMatchObject({ errors: [], warnings: containing('Audti') });
    }
  });

  test('D4: an attribute on a BMT bean is an error, which mdb.yaml can take back', () => {
    const xml = jar(session('S', tags({ 'transaction-type': 'Bean' })), attribute('S', '*', 'Required'));
    expect(read(xml).errors).toEqual(containing('write transactionAttribute: null'));
    expect(extend('beans: { S: { transactionAttribute: null } }', xml).errors).toEqual([]);
  });
});

describe('the environment', () => {
  const entry = (name, type, more) =>
    tags({ 'env-entry': tags({ 'env-entry-name': name, 'env-entry-type': `java.lang.${type}`, ...more }) });
  const valued = (type, text) => read(jar(session('S', entry('java:comp/env/e', type, { 'env-entry-value': text }))));

  test.each([
    ['String', '007', '007'],
    ['Integer', '-15', -15],
    ['Integer', '${LIMIT:15}', 15],
    ['Long', '9007199254740993', '9007199254740993'],
    ['Float', '1.5f', 1.5],
    ['Boolean', 'TRUE', true],
    ['Character', ' ', ' '],
    ['Class', 'com.acme.A', 'com.acme.A'],
  ])('D7: the %s %j is %j', (type, text, value) => expect(valued(type, text).beans.S.env).toEqual({ e: value }));

  test.each([
    ['Byte', '128'],
    ['Integer', '1.5'],
    ['Double', ''],
    ['Boolean', 'si'],
    ['Character', 'ab'],
  ])('D7: the %s %j is an error', (type, text) =>
    expect(valued(type, text).errors).toEqual(containing(`not a valid ${type}`)),
  );

  test('D8: an entry with no value is absent, and one with a lookup as well is an error', () => {
    const { beans, errors } = read(
      jar(session('S', entry('a', 'String', {}) + entry('b', 'String', { 'env-entry-value': 1, 'lookup-name': 'x' }))),
    );
    expect([beans.S.env, errors]).toEqual([{}, containing('b has both a value and a lookup-name')]);
  });

  test('a reference finds its bean by link, by JNDI name or by interface', () => {
    const reference = (name, more) => tags({ 'ejb-local-ref': tags({ 'ejb-ref-name': name, ...more }) });
    const references =
      reference('a', { 'ejb-link': 'x.jar#T' }) +
      reference('b', { 'lookup-name': 'java:app/x/T!com.I' }) +
      reference('c', { local: 'com.I' });
    const { beans } = read(jar(session('S', references) + session('T', tags({ 'business-local': 'com.I' }))));
    expect(beans.S.references).toEqual({ a: 'T', b: 'T', c: 'T' });
  });

  test('E2: application exceptions match by their last segment', () => {
    const exception = (more) => tags({ 'application-exception': tags(more) });
    const { model } = read(
      jar(
        '',
        exception({ 'exception-class': 'a.Declined' }) +
          exception({ 'exception-class': 'a.B$Fatal', rollback: true, inherited: false }),
      ),
    );
    expect(model.applicationErrors).toEqual({
      Declined: { rollback: false, inherited: true },
      Fatal: { rollback: true, inherited: false },
    });
  });
});

describe('interceptors', () => {
  const binding = (bean, more) => tags({ 'interceptor-binding': tags({ 'ejb-name': bean, ...more }) });
  const order = (...classes) => ({
    'interceptor-order': classes.map((name) => tags({ 'interceptor-class': name })).join(''),
  });
  const base = binding('*', { 'interceptor-class': 'a.Default' }) + binding('S', { 'interceptor-class': 'a.Class' });
  const method = binding('S', {
    'interceptor-class': 'a.Method',
    'exclude-default-interceptors': true,
    method: tags({ 'method-name': 'pay' }),
  });
  const chains = (assembly) => {
    const { S } = read(jar(session('S'), assembly)).beans;
    return [S.interceptors, S.methodInterceptors.pay].map((chain) => chain.map(({ path }) => basename(path, '.ts')));
  };

  test('N1, N2: the levels nest, less what is excluded', () => {
    expect(chains(method + base)).toEqual([
      ['Default', 'Class'],
      ['Class', 'Method'],
    ]);
  });

  test('N3: an order replaces the levels, and must name them all', () => {
    expect(chains(base + method + binding('S', order('a.Class', 'a.Default')))).toEqual([
      ['Class', 'Default'],
      ['Class', 'Method'],
    ]);
    expect(read(jar(session('S'), base + binding('S', order('a.Class')))).errors).toEqual(
      containing('leaves out a.Default'),
    );
  });
});

describe('timers, asynchronous methods and locks', () => {
  const method = (name, element = 'method') => tags({ [element]: tags({ 'method-name': name }) });
  const timer = (name, schedule, more = {}) =>
    tags({ timer: tags({ schedule: tags(schedule), ...more }) + method(name, 'timeout-method') });
  const singleton = (more) => tags({ session: tags({ 'ejb-name': 'S', 'session-type': 'Singleton' }) + more });

  test("a method's timers become its schedule, and Timer attributes apply to them alone", () => {
    const timers =
      timer('sweep', { hour: '23/6', 'day-of-month': '2nd Fri' }, { timezone: 'GMT+2', info: 'late' }) +
      timer('sweep', { minute: '*/5', hour: '*' }, { persistent: false }) +
      method('expire', 'timeout-method');
    const xml = jar(session('S', timers), attribute('S', '*', 'NotSupported', tags({ 'method-intf': 'Timer' })));
    const { beans, errors, warnings } = read(xml);
    expect([errors, warnings]).toEqual([[], []]);
    expect(beans.S).toMatchObject({
      schedules: {
        sweep: [
          { cron: '0 0 23 * * 5#2', zone: 'Etc/GMT-2', missed: 'once', info: 'late' },
          { cron: '0 */5 * * * *', missed: 'skip' },
        ],
      },
      callbacks: { methods: { onTimeout: ['expire'] } },
      transactionAttribute: 'Required',
      methods: { sweep: 'NotSupported', onTimeout: 'NotSupported' },
    });
  });

  test.each([
    [{ year: 2999 }, {}, 'year "2999"'],
    [{ 'day-of-month': -3 }, {}, 'dayOfMonth "-3"'],
    [{ hours: 3 }, {}, '<hours>'],
    [{}, { timezone: 'Europe/Berln' }, 'timezone "Europe/Berln"'],
    [{}, { end: '2999-01-01T00:00:00Z' }, '<end>'],
  ])('a timer with %j and %j stops the deploy, until mdb.yaml replaces or removes it', (schedule, more, name) => {
    const xml = jar(session('S', timer('sweep', schedule, more)));
    expect(read(xml).errors).toEqual(containing(name));
    for (const sweep of ['null', "'0 3 * * *'"])
      expect(extend(`beans: { S: { schedule: { sweep: ${sweep} } } }`, xml).errors).toEqual([]);
  });

  test('a timer that has ended is left out, and one that has started runs', () => {
    const past = '2001-01-01T00:00:00Z';
    const timers =
      timer('a', { year: '2000-2001' }) +
      timer('b', {}, { end: past }) +
      timer('c', {}, { start: past, timezone: 'UTC' });
    const { beans, errors } = read(jar(session('S', timers)));
    expect([Object.keys(beans.S.schedules), errors]).toEqual([['c'], []]);
  });

  test.each([
    ['UTC', 'warning'],
    ['Asia/Tokyo', 'error'],
  ])("a timer with no zone runs by the server's in Java, so on a host in %s it is a(n) %s", (TZ, severity) => {
    const folder = folderWith({ 'ejb-jar.xml': jar(session('S', timer('sweep', {}))) });
    const { problems } = JSON.parse(runMdb(folder, ['check', '--json', 'ejb-jar.xml'], { TZ }).stdout);
    expect(problems).toContainEqual(expect.objectContaining({ severity, cause: expect.stringContaining('by UTC') }));
  });

  test('a singleton takes the write lock, unless the file says otherwise', () => {
    const reading = method('peek') + tags({ lock: 'Read', 'access-timeout': tags({ timeout: 2, unit: 'Seconds' }) });
    expect(
      read(jar(singleton(tags({ 'concurrent-method': reading }) + method('mail', 'async-method')))).beans.S,
    ).toMatchObject({
      lock: 'write',
      locks: { peek: 'read' },
      accessTimeoutMs: 2000,
      asynchronous: ['mail'],
    });
    expect(read(jar(singleton(tags({ 'concurrency-management-type': 'Bean' })))).beans.S.lock).toBe('none');
  });
});

test('the callbacks that the file names are called, on the bean and on its interceptors', async () => {
  const lifecycle = (name) => tags({ 'lifecycle-callback-method': name });
  const own = tags({ 'post-construct': lifecycle('open'), 'around-invoke': tags({ 'method-name': 'guard' }) });
  const audit = tags({ 'interceptor-class': 'a.Audit', 'around-invoke': tags({ 'method-name': 'audit' }) });
  const binding = tags({ 'interceptor-binding': tags({ 'ejb-name': 'S', 'interceptor-class': 'a.Audit' }) });
  const folder = folderWith({
    'ejb-jar.xml': jar(session('S', own), binding).replace(
      '<assembly',
      `${tags({ interceptors: tags({ interceptor: audit }) })}$&`,
    ),
    'Audit.js': 'module.exports = class { async audit(call) { return `audit ${await call.proceed()}`; } }',
    'S.js': `module.exports = class {
      open() { this.state = 'open'; }
      async guard(call) { return 'guard ' + (await call.proceed()); }
      describe() { return this.state; }
    }`,
  });
  const app = await testContainer(join(folder, 'ejb-jar.xml'));
  await expect(
    app
      .lookup('S')
      .describe()
      .finally(() => app.stop()),
  ).resolves.toBe('audit guard open');
});

test('what has no counterpart is named in a warning, and the rest deploys', () => {
  const beans = [
    tags({ entity: tags({ 'ejb-name': 'E' }) }),
    tags({ session: tags({ 'ejb-name': 'F', 'session-type': 'Stateful' }) }),
    tags({ 'message-driven': tags({ 'ejb-name': 'Mail', 'messaging-type': 'com.acme.MailListener' }) }),
    mdb(queue, '\n<around-timeout/>'),
  ];
  const xml = jar(beans.join('\n'), `<security-role/>\n${attribute('Annotated', '*', 'Never')}`);
  const { model, errors, warnings } = inspect({ 'ejb-jar.xml': xml, 'jboss.xml': '' });
  expect([model.beans.map(({ name }) => name), errors]).toEqual([['M'], []]);
  expect(warnings).toEqual(
    containing(
      'jboss.xml',
      'E: an entity',
      'F: a stateful',
      'MailListener',
      '<around-timeout>',
      '<security-role>',
      'Annotated',
    ),
  );
});

test.each([
  [jar(mdb(queue, '<transaction-typ>Bean</transaction-typ>')), 'did you mean <transaction-type>?'],
  [jar(mdb(queue, '<message-selector>a</message-selector><message-selector>b</message-selector>')), 'already set'],
  [jar(mdb(queue, tags({ 'message-destination-type': 'javax.jms.Topic' }))), 'both a queue and a topic'],
  [jar(session('S'), attribute('S', '*', '')), 'is incomplete'],
  [jar(session('S', '<timer/>')), 'names no method'],
  [jar(tags({ session: tags({ 'ejb-name': 'S', 'init-on-startup': true }) })), 'has no type'],
])('a mistake that would change what a bean does is refused (%#)', (xml, cause) => {
  expect(read(xml).errors).toEqual(containing(cause));
});

test('two beans of one name, or two classes of one last segment, are an error', () => {
  expect(read(jar(session('S') + session('S'))).errors).toEqual(containing('already used'));
  const namesakes = session('S', tags({ 'ejb-class': 'a.Bean' })) + session('T', tags({ 'ejb-class': 'b.Bean' }));
  expect(read(jar(namesakes)).errors).toEqual(containing('would both be Bean.ts'));
});
