import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { testContainer } from 'mdb-container/testing';
import { parse } from 'yaml';
import { runMdb } from '../../support/mdb-command';
import { containing, folderWith, imported, javaFiles, typeErrors } from './support';

const IMPORTS = ['ejb', 'jms', 'annotation', 'interceptor'].map((name) => `import jakarta.${name}.*;`).join(' ');

const java = (module, classes, imports = IMPORTS) => javaFiles(module, classes, imports);

function listener(name, properties, body = '') {
  const config = Object.entries(properties).map(
    ([key, value]) => `@ActivationConfigProperty(propertyName = "${key}", propertyValue = ${value})`,
  );
  return `@MessageDriven(activationConfig = {${config}}) public class ${name} implements MessageListener {
    public void onMessage(Message message) { ${body} } }`;
}

const queue = (name) => ({ destination: `"${name}"`, destinationType: '"jakarta.jms.Queue"' });

const stems = (chain) => chain.map(({ path }) => basename(path, '.ts'));

describe('annotations', () => {
  let shop;
  beforeAll(() => {
    shop = imported({
      ...java('ejb', {
        'a/Prefixes': 'public interface Prefixes { String ROOT = "java:/" + "jms"; int TWO = 0x2; double MOST = 100; }',
        'a/Names': `@JMSDestinationDefinition(name = Names.Queues.ORDERS, interfaceName = "jakarta.jms.Queue", destinationName = "ORD.IN")
          public class Names implements Prefixes {
            public static class Queues { public static final String ORDERS = ROOT + '/' + "Orders"; }
            public static final String EU = """
              r\\u00e9gion = 'EU' \\
              AND n > """ + " " + TWO * 3 + " AND kg BETWEEN " + 1.5f + " AND " + MOST;
          }`,
        'a/out/Orders': `import static a.Names.*; import a.Names;
          @Interceptors(Audit.class) ${listener('Orders', { destinationLookup: 'Queues.ORDERS', maxSession: '"" + (TWO + 1)' }, 'ObjectMessage m;')}`,
        'a/out/Audit': 'public class Audit { @AroundInvoke Object audit(InvocationContext call) { return null; } }',
        'a/Prices': `@TransactionManagement(TransactionManagementType.BEAN) ${listener('Prices', { destination: '"prices"', destinationType: '"javax.jms.Topic"' })}`,
        'a/Europe': listener('Europe', { ...queue('eu'), messageSelector: 'Names.EU' }),
        'a/Worker': 'public abstract class Worker implements MessageListener { public void onMessage(Message m) {} }',
        ...Object.fromEntries(
          [1, 2, 3].map((n) => [
            `a/Worker${n}`,
            `@MessageDriven(mappedName = "jms/Jobs") public class Worker${n} extends Worker { /* ${n} */ Object log = Worker${n}.class; }`,
          ]),
        ),
        'a/Rival': listener('Rival', queue('Jobs'), 'other();'),
        'a/Base': `@TransactionAttribute(TransactionAttributeType.SUPPORTS) public abstract class Base<T> {
            @PostConstruct private void connect() {}
            public java.util.List<T> list(int[] ids) { return null; }
            public void save(T item) {}
          }`,
        'a/Ledger': 'public interface Ledger { void save(Order order); }',
        'a/LedgerBean': `import static jakarta.ejb.TransactionAttributeType.*;
          @Stateless(name = "Books") @TransactionAttribute(REQUIRES_NEW) public class LedgerBean extends Base<Order> implements Ledger {
            @PostConstruct void warm() {}
            public void save(Order order) throws Declined {}
            @TransactionAttribute(NEVER) @Interceptors(a.out.Audit.class) public String total(long ctx, String... function) { return ""; }
            @Asynchronous public void export(byte[] file) {}
          }`,
        'a/Declined': 'public class Declined extends Exception {}',
        'a/Fatal':
          '@ApplicationException(rollback = true) public class Fatal extends RuntimeException { public static class Worse extends Fatal {} }',
        'a/Counter': `@Singleton @Lock(LockType.READ) @AccessTimeout(value = 2, unit = java.util.concurrent.TimeUnit.SECONDS) public class Counter {
            @EJB Ledger ledger;
            @Resource(name = "jms/Out", lookup = Names.Queues.ORDERS) Queue out;
            @Lock(LockType.WRITE) public void add() {}
            @Schedules({@Schedule(hour = "2", timezone = "Asia/Tokyo"), @Schedule(year = "2001")}) private void sweep() {}
            @Timeout void expire(Timer timer) {}
          }`,
        'a/Cart':
          '@Stateful @jakarta.annotation.security.RolesAllowed("x") public class Cart { @jakarta.persistence.PersistenceContext Object db;\n void seen(@jakarta.enterprise.event.Observes Order order) {} }',
        'a/Broken': '@Stateless public class Broken {\n void a( }',
      }),
      ...java('web', { 'b/Counter': '@Singleton public class Counter {}' }, 'import javax.ejb.Singleton;'),
      ...java(
        'web',
        { 'b/Cache': '@Singleton public class Cache {}' },
        'import javax.ejb.*; import javax.inject.Singleton;',
      ),
      'ejb/src/test/java/a/Fake.java': `package a; ${IMPORTS} @Stateless public class Fake {}`,
      'ejb/target/generated/a/Copy.java': `package a; ${IMPORTS} @Stateless public class Copy {}`,
    });
  });

  test('every bean is found, and nothing else', () => {
    expect(Object.keys(shop.beans).sort().join(' ')).toBe('Books Counter Counter-2 Europe Orders Prices Rival Worker1');
    expect(shop.problems).toEqual(containing('Rival also listens on /queue/Jobs'));
  });

  test('constants are followed from file to file', () => {
    expect(shop.beans.Orders).toMatchObject({ destinations: ['/queue/ORD.IN'], concurrency: 3 });
    expect(shop.beans.Europe.selector).toBe("région = 'EU' AND n > 6 AND kg BETWEEN 1.5 AND 100.0");
    expect(shop.model.destinations['jms/Out']).toBe('/queue/ORD.IN');
  });

  test("Java's defaults are spelt out", () => {
    expect(shop.beans.Prices).toMatchObject({
      acknowledge: 'onSuccess',
      concurrency: 10,
      subscription: { scope: 'instance', durable: false },
    });
    expect(shop.beans['Counter-2'].lock).toBe('write');
    expect(shop.model.applicationErrors).toEqual({
      Declined: { rollback: false, inherited: true },
      Fatal: { rollback: true, inherited: true },
    });
  });

  test('identical workers are one bean', () => {
    expect(shop.beans.Worker1).toMatchObject({ destinations: ['/queue/Jobs'], concurrency: 3 });
  });

  test("a class's annotation covers the methods that it declares, and a superclass's callbacks come first", () => {
    const { Books } = shop.beans;
    expect(Books).toMatchObject({ transactionAttribute: 'RequiresNew', asynchronous: ['export'] });
    expect(Books.methods).toEqual({ list: 'Supports', total: 'Never' });
    expect(Books.callbacks.methods.postConstruct).toEqual(['connect', 'warm']);
    expect([stems(Books.interceptors), stems(Books.methodInterceptors.total)]).toEqual([[], ['Audit']]);
  });

  test('a singleton has its locks, timers and references', () => {
    expect(shop.beans.Counter).toMatchObject({
      lock: 'read',
      locks: { add: 'write' },
      accessTimeoutMs: 2000,
      schedules: { sweep: [{ cron: '0 0 2 * * *', zone: 'Asia/Tokyo' }] },
      callbacks: { methods: { onTimeout: ['expire'] } },
      references: { ledger: 'Books' },
    });
  });

  test.each([
    /Broken\.java:3: the file does not parse/,
    /b\/Counter\.java:2: Counter-2: the bean at \S+a\/Counter\.java:2 is also named Counter/,
    /Counter\.java:6: .*its last run is past/,
    /Cart\.java:2: Cart: a stateful session bean.*keep its state in the database/,
    /ObjectMessage: .*JSON.*\n.*Orders\.java:4/,
    /JPA: .*ctx\.db.*\n.*Cart\.java:2/,
    /CDI events: .*\n.*Cart\.java:3/,
    /Security: .*\n.*Cart\.java:2/,
    /Skipped .*ejb\/src\/test, .*ejb\/target/,
  ])('the report has %s', (line) => expect(shop.report).toMatch(line));

  test('the skeletons have the methods, with their types and places, and compile', () => {
    expect(shop.read('beans/LedgerBean.ts')).toContain(`LedgerBean.java:6: String total(long ctx, String[] function) */
  async total(_ctx: Context, _javaCtx: number, _function: string[]): Promise<string> {`);
    expect(shop.read('beans/ApplicationErrors.ts')).toContain('class Worse extends Fatal');
    const files = readdirSync(join(shop.folder, 'port/beans')).map((name) => `port/beans/${name}`);
    const options = '--noEmit --strict --noUnusedLocals --skipLibCheck --module node16 --types node'.split(' ');
    expect(typeErrors(shop.folder, [...options, ...files])).toBe('');
  });

  test('the module deploys, and a skeleton takes no message, nor commits one if it is resumed', async () => {
    const app = await testContainer(shop.file);
    try {
      await app.send('jms/Out', 'order');
      await app.settle();
      expect(app.deliveries()).toEqual([]);
      await app.resume('Orders');
      await app.settle();
      expect(app.deliveries()).toMatchObject([{ error: { message: 'Orders.onMessage is not ported yet' } }]);
    } finally {
      await app.stop();
    }
  });
});

describe('descriptors over annotations', () => {
  const property = (name, value) =>
    `<activation-config><activation-config-property><activation-config-property-name>${name}</activation-config-property-name>
    <activation-config-property-value>${value}</activation-config-property-value></activation-config-property></activation-config>`;
  const attribute = (bean, method, value) =>
    `<container-transaction><method><ejb-name>${bean}</ejb-name><method-name>${method}</method-name></method>
    <trans-attribute>${value}</trans-attribute></container-transaction>`;
  const twoMethods = `@TransactionAttribute(TransactionAttributeType.NEVER) public void a() {}
    @TransactionAttribute(TransactionAttributeType.NEVER) public void b() {}`;
  const vendors = {
    Jboss: [
      'jboss-ejb3.xml',
      `<j:ejb-jar xmlns:j="urn:j"><enterprise-beans><message-driven><ejb-name>Jboss</ejb-name>${property('destination', 'jms/In')}</message-driven></enterprise-beans>
      <assembly-descriptor><j:pool><ejb-name>*</ejb-name><j:bean-instance-pool-ref>few</j:bean-instance-pool-ref></j:pool></assembly-descriptor></j:ejb-jar>`,
    ],
    Glassfish: [
      'glassfish-ejb-jar.xml',
      '<glassfish-ejb-jar><enterprise-beans><ejb><ejb-name>Glassfish</ejb-name><jndi-name>jms/In</jndi-name><bean-pool><max-pool-size>4</max-pool-size></bean-pool></ejb></enterprise-beans></glassfish-ejb-jar>',
    ],
    Weblogic: [
      'weblogic-ejb-jar.xml',
      `<weblogic-ejb-jar><weblogic-enterprise-bean><ejb-name>Weblogic</ejb-name><message-driven-descriptor>
      <pool><max-beans-in-free-pool>4</max-beans-in-free-pool></pool><destination-jndi-name>jms/In</destination-jndi-name></message-driven-descriptor></weblogic-enterprise-bean></weblogic-ejb-jar>`,
    ],
    Ibm: [
      'ibm-ejb-jar-bnd.xml',
      '<ejb-jar-bnd><message-driven name="Ibm"><jca-adapter activation-spec-binding-name="eis/In" destination-binding-name="jms/In"/></message-driven></ejb-jar-bnd>',
    ],
  };
  let shop;
  beforeAll(() => {
    shop = imported({
      ...java('core', {
        'a/In': listener('In', { destinationLookup: '"jms/Old"', messageSelector: '"a = 1"' }),
        'a/ByName': `@Stateless @Interceptors(Inner.class) public class ByName { @Resource int limit; ${twoMethods} }`,
        'a/ByStar': `@Singleton public class ByStar { ${twoMethods} @Schedule(hour = "1") void tick() {} }`,
        'a/Plain': `public class Plain { ${twoMethods} }`,
        'a/Audit': '@Stateless public class Audit { public void record() {} }',
        'a/Unknown': `import lib.Queues; ${listener('Unknown', { ...queue('x'), destination: '"app." + Queues.ORDERS' })}`,
        'a/Untyped': `import lib.Queues; ${listener('Untyped', { destination: '"y"', destinationType: 'Queues.TYPE' })}`,
        'a/Inherited': `import static lib.Queues.*; ${listener('Inherited', { ...queue('x'), destination: 'PATH' })}`,
        'a/Sum': listener('Sum', { ...queue('x'), destination: `'a' + 1 + "s"` }),
        'a/Late':
          '@Singleton public class Late { @Schedule(hour = "1") @Schedule(dayOfMonth = "-2") public void close() {} }',
        'a/News': listener('News', { destinationLookup: '"jms/NewsTopic"' }),
      }),
      'core/src/main/resources/META-INF/ejb-jar.xml': `<ejb-jar><enterprise-beans>
        <message-driven><ejb-name>In</ejb-name>${property('destination', 'new')}</message-driven>
        <session><ejb-name>ByName</ejb-name><env-entry><env-entry-name>a.ByName/limit</env-entry-name><env-entry-value>7</env-entry-value></env-entry></session>
        <session><ejb-name>ByStar</ejb-name><timer><schedule><hour>5</hour></schedule><timeout-method><method-name>tick</method-name></timeout-method></timer></session>
        <session><ejb-name>Declared</ejb-name><ejb-class>a.Plain</ejb-class><session-type>Stateless</session-type></session>
        </enterprise-beans><assembly-descriptor>
        ${attribute('ByName', 'a', 'Mandatory')}${attribute('ByStar', '*', 'Supports')}${attribute('Audti', 'record', 'RequiresNew')}
        <interceptor-binding><ejb-name>*</ejb-name><interceptor-class>a.Outer</interceptor-class></interceptor-binding>
        </assembly-descriptor></ejb-jar>`,
      ...java('complete', { 'c/Ignored': '@Stateless public class Ignored {}' }),
      'complete/src/main/resources/META-INF/ejb-jar.xml': '<ejb-jar metadata-complete="true"/>',
      ...Object.assign(
        {},
        ...Object.entries(vendors).map(([name, [file, xml]]) => ({
          ...java(name, {
            [`v/${name}`]: listener(name, {
              destination: '"old"',
              maxSession: '"9"',
              messageSelector: `"to = '${name}'"`,
            }),
          }),
          [`${name}/src/main/resources/META-INF/${file}`]: xml,
        })),
      ),
      'web/src/main/webapp/WEB-INF/web.xml': `<web-app><jms-destination><name>jms/In</name><interface-name>javax.jms.Queue</interface-name>
        <destination-name>REAL.IN</destination-name></jms-destination></web-app>`,
      'config/standalone-full.xml': '<server><strict-max-pool name="few" max-pool-size="4"/></server>',
      'config/server.xml': '<server><jmsActivationSpec id="eis/In" maxEndpoints="4"/></server>',
    });
  });

  test('D5: ejb-jar.xml wins by property and by method, and the rest is kept', () => {
    const { In, ByName, ByStar, Declared } = shop.beans;
    expect(In).toMatchObject({ destinations: ['/queue/new'], selector: 'a = 1' });
    expect([ByName.methods, ByName.env]).toEqual([{ a: 'Mandatory', b: 'Never' }, { 'a.ByName/limit': 7 }]);
    expect([ByStar.transactionAttribute, ByStar.methods]).toEqual(['Supports', {}]);
    expect(ByStar.schedules.tick).toMatchObject([{ cron: '0 0 5 * * *' }]);
    expect(Declared.methods).toEqual({ a: 'Never', b: 'Never' });
  });

  test('default interceptors and metadata-complete hold for their own module', () => {
    expect([stems(shop.beans.ByName.interceptors), stems(shop.beans.Ibm.interceptors)]).toEqual([
      ['Outer', 'Inner'],
      [],
    ]);
    expect([shop.beans.Ignored, shop.report]).toEqual([undefined, expect.stringContaining('Ignored is no bean')]);
  });

  test.each(Object.keys(vendors))("%s's files give the destination and the pool size", (name) => {
    expect(shop.beans[name]).toMatchObject({ destinations: ['/queue/REAL.IN'], concurrency: 4 });
  });

  test('what the tree does not settle is a marked gap, with which the module does not deploy', () => {
    expect(shop.problems).toEqual(
      containing(
        'Inherited: destination needs the variable Inherited_PATH',
        'Sum: destination needs',
        'Unknown: destination needs the variable Queues_ORDERS',
        'Untyped: destination needs',
        'Audit: methods.record needs',
        'Late: schedule.close',
      ),
    );
    expect(parse(shop.read('mdb.yaml')).beans.Late.schedule.close).toMatchObject([{ cron: '0 0 1 * * *' }, '${TODO}']);
    expect(shop.read('mdb.yaml')).toMatch(/# TODO \S+Unknown\.java:2: propertyValue depends on Queues\.ORDERS/);
    expect(shop.report).toMatch(/error: \S+ejb-jar\.xml:\d+: .*Audti.*did you mean Audit\?/);
    expect(shop.report).toMatch(/^Untyped .* \$\{TODO\}$/m);
  });

  test('a destination with no type is taken for what its name says, with a warning', () => {
    expect(shop.beans.News.destinations).toEqual(['/topic/NewsTopic']);
    expect(shop.report).toMatch(/News\.java:2: .*no file says .*whether it is a queue or a topic/);
  });
});

describe('names in several modules', () => {
  const defined = (name, physical) =>
    `@JMSDestinationDefinition(name = "${name}", interfaceName = "jakarta.jms.Topic", destinationName = "${physical}")`;
  const on = (bean, name) => listener(bean, { destinationLookup: `"${name}"` });
  let shop;
  beforeAll(() => {
    const module = (name, more) =>
      java(name, {
        [`${name}/Own${name}`]:
          defined('java:module/jms/Feed', `${name}.feed`) + on(`Own${name}`, 'java:module/jms/Feed'),
        [`${name}/Guess${name}`]: on(`Guess${name}`, `jms/${name}/Work`),
        [`${name}/Rates`]: '@Stateless public class Rates {}',
        ...more,
      });
    shop = imported({
      ...module('north', { 'north/Names': `${defined('java:app/jms/All', 'everyone')} class Names {}` }),
      ...module('south', { 'south/All': on('All', 'java:app/jms/All') }),
      ...java('west', {
        'west/Lost': on('Lost', 'java:module/jms/Feed'),
        'west/Caller': `@Stateless public class Caller {
          @EJB(beanName = "south.jar#Rates") Object a; @EJB(lookup = "java:app/north/Rates") Object b; @EJB(beanName = "Rates") Object c; }`,
      }),
    });
  });

  test.each([
    ['Ownnorth', '/topic/north.feed'],
    ['Ownsouth', '/topic/south.feed'],
    ['All', '/topic/everyone'],
    ['Lost', '/queue/Feed'],
    ['Guessnorth', '/queue/jms.north.Work'],
    ['Guesssouth', '/queue/jms.south.Work'],
  ])('%s listens on %s', (bean, path) => expect(shop.beans[bean].destinations).toEqual([path]));

  test('a name with several meanings is no alias, and each guess is reported', () => {
    expect([shop.model.destinations['java:module/jms/Feed'], shop.problems]).toEqual([undefined, []]);
    expect(shop.report).toMatch(/Lost: "java:module\/jms\/Feed" is taken to be/);
    expect(shop.report).toMatch(/whether it is the same as "jms\/south\/Work"/);
  });

  test('a reference to one of two namesakes follows its module, or is left to a person', () => {
    expect(shop.beans.Caller.references).toEqual({ a: 'Rates-2', b: 'Rates' });
    expect(shop.report).toContain('the reference "c" is linked to no bean');
  });
});

test('Java 21 to 25 syntax in a body loses neither the bean nor what follows it', () => {
  const bodies = [
    `if (event instanceof Event.Refund(Money(long cents, _), var why)) { log("}", '}'); }`,
    'switch (event) { case final Integer n when n > 0 -> {} case Long _, Short _ -> {} default -> {} }',
    'ObjectMessage m; Object é = event instanceof Pair.Of(int a) ? """\n } """ : Pair.class;',
  ];
  const members = `Runnable task = () -> { ${bodies[0]} }; static { ${bodies[1]} }
    record Row(@Size({1, 2}) int n) { Row { ${bodies[0]} } }
    New(int n) { if (n < 0) throw new Error(); this(); }
    ${bodies.map((body, n) => `public void take${n}(Object event) throws Declined { ${body} }`).join('\n')}
    @TransactionAttribute(TransactionAttributeType.NEVER) public void last() {}`;
  const { beans, report } = imported(
    java('ejb', { 'a/New': `import module java.sql; @Stateless public class New { ${members} }` }),
  );
  expect(beans.New.methods).toEqual({ last: 'Never' });
  expect(report).toMatch(/ObjectMessage: .*\n.*New\.java:7/);
});

test('finding no bean is an error that says why, and writes nothing', () => {
  const folder = folderWith(
    java(
      'shop',
      { 'a/In': 'public class In { @KafkaListener void on() {} }' },
      'import org.springframework.kafka.annotation.*;',
    ),
  );
  const { status, stderr } = runMdb(folder, ['import', 'shop']);
  expect([status, readdirSync(folder)]).toEqual([1, ['shop']]);
  expect(stderr).toMatch(/no bean was found: none of its Java files \(1\).*In\.java:2 \(KafkaListener\)/);
});

test("the example's mdb.yaml is what its Java sources import as, with migrations added", () => {
  const example = join(__dirname, '../../../examples/java-port');
  // A listener that is ported already is not paused.
  const out = folderWith({ 'beans/ClaimIntakeBean.ts': readFileSync(join(example, 'beans/ClaimIntakeBean.ts')) });
  runMdb(example, ['import', 'java', '--out', out]);
  const [written, kept] = [out, example].map((folder) => parse(readFileSync(join(folder, 'mdb.yaml'), 'utf8')));
  expect(kept).toEqual({ ...written, migrations: './migrations' });
});
