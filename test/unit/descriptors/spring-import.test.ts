import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { testContainer } from 'mdb-container/testing';
import { parse } from 'yaml';
import { cronTimes } from '../../../descriptors/cron';
import { containing, imported, javaFiles, typeErrors } from './support';

const IMPORTS = [
  ...'jms.annotation jms.config scheduling.annotation transaction.annotation context.annotation'.split(' '),
  ...'messaging.handler.annotation beans.factory.annotation core.annotation'.split(' '),
]
  .map((name) => `import org.springframework.${name}.*;`)
  .join(' ');

const java = (module, classes) => javaFiles(module, classes, IMPORTS);
const resource = (module, name, text) => ({ [`${module}/src/main/resources/${name}`]: text });
const listener = (name, attributes) =>
  ({ [`a/${name}`]: `public class ${name} { @JmsListener(${attributes}) public void on(String text) {} }` }) as const;
const factory = (name, body, parameters = '') =>
  `@Bean public JmsListenerContainerFactory<?> ${name}(${parameters}) { var f = new DefaultJmsListenerContainerFactory(); ${body} return f; }`;

describe('a Spring application', () => {
  let shop;
  beforeAll(() => {
    const files = {
      ...resource(
        'app',
        'application.yml',
        `version: @project.version@
spring: { profiles: { active: eu }, jms.listener: { minConcurrency: 2, maxConcurrency: 7 } }
shop:
  order-queue: \${shop.prefix}.orders
  prefix: old
  returns: \${RETURNS:returns}
  region: none
---
spring.config.activate.on-profile: eu
shop.region: EU
---
spring.config.activate.on-profile: us
shop.region: US`,
      ),
      ...resource('app', 'application.properties', '# a comment \\\r\nshop.prefix = sh\\\r\n  op\r\nshop.pub:true\r\n'),
      ...resource(
        'app',
        'jms.xml',
        `<beans xmlns="http://www.springframework.org/schema/beans" xmlns:p="urn:p" xmlns:jms="urn:jms">
          <bean id="inXml" class="org.springframework.jms.config.DefaultJmsListenerContainerFactory" p:pubSubDomain="true"/>
          <jms:listener-container><jms:listener destination="legacy" ref="old"/></jms:listener-container></beans>`,
      ),
      'app/src/test/resources/application.properties': 'shop.prefix=test',
      ...java('app', {
        'a/Config': `class Config { public static final String AUDIT = "shop." + "audit"; @Value("\${shop.pub}") boolean pub;
          ${factory('topics', 'f.setPubSubDomain(this.pub); f.setReplyPubSubDomain(false); // f.setSubscriptionDurable(true);\n')}
          ${factory('reset', 'f.setPubSubDomain(true); configurer.configure(f, connections);', 'Object configurer')}
          @Bean("kept") DefaultJmsListenerContainerFactory other() { return make(true, "1-4"); }
          private DefaultJmsListenerContainerFactory make(boolean durable, String many) {
            var f = new DefaultJmsListenerContainerFactory(); f.setSubscriptionDurable(durable); f.setConcurrency(many); return f; } }`,
        'a/Orders': `public class Orders {
          @JmsListener(destination = "\${shop.orderQueue}", selector = "region = '\${shop.region}'", concurrency = "3-9")
          @SendTo(Config.AUDIT) @Transactional(propagation = Propagation.REQUIRES_NEW, timeout = 90)
          public Receipt place(@Payload Order order) { return null; }
          @JmsListener(destination = "\${shop.returns}") @JmsListener(destination = "\${shop.swaps:swaps}")
          @Transactional(propagation = Propagation.NOT_SUPPORTED) void takeBack(Order order) {}
          @Scheduled(fixedDelay = 5, timeUnit = java.util.concurrent.TimeUnit.MINUTES) void sweep() {} }`,
        'a/Prices': `@SendTo("quotes") public class Prices {
          @JmsListener(destination = "prices", containerFactory = "topics") public String on(String text) { return text; } }`,
        ...listener('Ledger', 'destination = "paid", containerFactory = "kept", subscription = "ledger"'),
        ...listener('Reset', 'destination = "reset", containerFactory = "reset"'),
        ...listener('Xml', 'destination = "news", containerFactory = "inXml"'),
        ...listener('Unset', 'destination = "${shop.dead-letters}"'),
        'a/Urgent': `@JmsListener(destination = "", selector = "urgent = 'yes'") public @interface Urgent {
          @AliasFor(annotation = JmsListener.class, attribute = "destination") String value(); String concurrency() default "2"; }`,
        'a/Base': 'public abstract class Base { @Urgent("alarms") public void ring() {} }',
        'a/Alarms': 'public class Alarms extends Base {}',
        'a/Hears': 'public interface Hears { @JmsListener(destination = "sounds") default void hear() {} }',
        'a/Ear': `public class Ear implements Hears {
          Object make() { return new Object() { @JmsListener(destination = "echo") void on() {} }; } }`,
        'a/Books':
          'public interface Books { @Transactional(propagation = Propagation.MANDATORY) void post(long cents); }',
        'a/Accounts': `public class Accounts implements Books { public void post(long cents) {}
          public long total() { return 0; } public long count() { return 0; }
          @jakarta.transaction.Transactional(jakarta.transaction.Transactional.TxType.REQUIRES_NEW) public void note() {} }`,
        'a/Manual': `import jakarta.jms.*; public class Manual implements MessageListener {
          void open(MessageConsumer from) { from.setMessageListener(this); }
          public void onMessage(Message m) { m.getLongProperty("n");
            m.getStringProperty("JMSXGroupID"); } }`,
      }),
      ...resource('other', 'application.properties', 'shop.orderQueue=elsewhere\nspring.jms.pub-sub-domain=true'),
      ...java('other', listener('Other', 'destination = "${shop.order-queue}"')),
    };
    shop = imported(files, { SHOP_DEAD_LETTERS: 'dead' });
  });

  test.each([
    ['OrdersPlace', { destinations: ['/queue/shop.orders'], selector: "region = 'EU'", concurrency: 9 }],
    ['OrdersPlace', { sendTo: '/queue/shop.audit', transactionAttribute: 'Required', timeoutMs: 90_000 }],
    ['OrdersTakeBack', { destinations: ['/queue/returns'], concurrency: 7, acknowledge: 'onSuccess' }],
    ['OrdersTakeBack-2', { destinations: ['/queue/swaps'], transactionAttribute: 'NotSupported' }],
    ['Orders', { kind: 'singleton', lock: 'none', schedules: { sweep: [{ everyMs: 300_000, missed: 'skip' }] } }],
    ['Prices', { destinations: ['/topic/prices'], sendTo: '/queue/quotes', concurrency: 1 }],
    ['Prices', { subscription: { durable: false, scope: 'instance' } }],
    ['Ledger', { destinations: ['/topic/paid'], subscription: { durable: true, name: 'ledger' }, concurrency: 4 }],
    ['Reset', { destinations: ['/queue/reset'], concurrency: 7 }],
    ['Xml', { destinations: ['/topic/news'] }],
    ['Unset', { destinations: ['/queue/dead'] }],
    ['Alarms', { destinations: ['/queue/alarms'], selector: "urgent = 'yes'", concurrency: 2 }],
    ['Accounts', { transactionAttribute: 'Supports', methods: { post: 'Mandatory', note: 'RequiresNew' } }],
    ['Ear', { destinations: ['/queue/sounds'] }],
    ['Other', { destinations: ['/topic/elsewhere'] }],
  ])('%s has %j', (name, expected) => expect(shop.beans[name]).toMatchObject(expected));

  test('there is no other bean and no problem, and variables keep their defaults', () => {
    expect([Object.keys(shop.beans).length, shop.problems]).toEqual([13, []]);
    expect(parse(shop.read('mdb.yaml')).beans.OrdersTakeBack.destination).toBe('/queue/${RETURNS:-returns}');
  });

  test.each([
    /shop\.region has another value in application\.yml \(us\)/,
    /Unset\.java:2: no application file settles shop\.dead-letters/,
    /OrdersPlace: Spring sends what place returns to the message's JMSReplyTo/,
    /Listeners that code or XML registers: .*\n.*Manual\.java:3: setMessageListener\n.*Manual\.java:2.*\n.*jms\.xml:3: legacy/,
    /Ear\.java:3: a class inside make has @JmsListener/,
    /Typed properties: .*\n.*Manual\.java:4: getLongProperty/,
    /Message groups: .*\n.*Manual\.java:5/,
  ])('the report has %s', (line) => expect(shop.report).toMatch(line));

  test('the skeletons name the methods that they port, compile, and deploy paused', async () => {
    expect(shop.read('beans/OrdersPlace.ts')).toMatch(/Receipt place\(Order order\) \*\/\n {2}async onMessage/);
    const files = readdirSync(join(shop.folder, 'port/beans')).map((name) => `port/beans/${name}`);
    const options = '--noEmit --strict --noUnusedLocals --skipLibCheck --module node16 --types node'.split(' ');
    expect(typeErrors(shop.folder, [...options, ...files])).toBe('');
    const app = await testContainer(shop.file, { beans: { Unset: { enabled: false } } });
    try {
      await app.send('/queue/returns', 'a parcel');
      await app.settle();
      expect(app.deliveries()).toEqual([]);
    } finally {
      await app.stop();
    }
  });
});

describe('schedules, and what the sources leave open', () => {
  const schedules = {
    'fixedRate = 2000': '2s',
    'fixedRate = 60 * 60 * 1000L': '1h',
    'fixedDelayString = "PT6H"': '6h',
    'fixedDelayString = "${pause:1d}"': '1d',
    'cron = "0 30 4 ? * MON-FRI", zone = "Europe/Oslo"': '0 30 4 * * MON-FRI',
    'cron = "${nightly}"': '0 0 1 L * *',
    'cron = "@midnight"': '@midnight',
    'cron = "0 0 9 13 * FRI"': '0 0 9 13 * +FRI',
    'cron = "-"': undefined,
    'fixedRate = 45000': '45s',
    'fixedRate = 500': '500ms',
    'cron = "0 0 0 L-3 * *"': '${TODO}',
    'cron = "#{@times.next}"': '${TODO}',
    'initialDelay = 1000': '${TODO}',
  };
  let shop;
  let beans;
  beforeAll(() => {
    const methods = Object.keys(schedules).map((attributes, n) => `@Scheduled(${attributes}) void job${n}() {}`);
    shop = imported({
      ...resource('app', 'application.properties', 'nightly=0 0 1 L * ?\nloop=${loop}${loop}'),
      ...resource('app', 'application-broken.yml', 'a: [1\nb: "'),
      ...java('app', {
        'a/Jobs': `public class Jobs { ${methods.join('\n')} }`,
        'a/Config': `class Config { ${factory('maybe', 'if (wide()) f.setPubSubDomain(true);')}
          @Bean JmsListenerContainerFactory<?> foreign() { return Library.make(); } }`,
        ...listener('Spel', 'destination = "#{@names.orders}"'),
        ...listener('Picky', 'destination = "picky", selector = "#{@names.selector}"'),
        ...listener('Maybe', 'destination = "maybe", containerFactory = "maybe"'),
        ...listener('Foreign', 'destination = "foreign", containerFactory = "foreign"'),
        ...listener('Loop', 'destination = "${loop}"'),
      }),
    });
    beans = parse(shop.read('mdb.yaml')).beans;
  });

  test.each(Object.entries(schedules).map((entry, n) => [...entry, n]))('@Scheduled(%s) is %s', (_, cron, n) => {
    const schedule = beans.Jobs.schedule[`job${n}`];
    expect(schedule?.cron ?? schedule?.every ?? schedule).toBe(cron);
  });

  test('a day of the month and a weekday must both fit, as in Spring', () => {
    const next = cronTimes(beans.Jobs.schedule.job7.cron, 'UTC')(Date.parse('2024-01-01'));
    expect(new Date(next).toISOString()).toBe('2024-09-13T09:00:00.000Z');
  });

  test('an expression or an open kind of destination is a gap, with which the module does not deploy', () => {
    expect([beans.Spel.destination, beans.Picky.selector, beans.Maybe.destination]).toEqual(Array(3).fill('${TODO}'));
    expect(shop.problems).toEqual(
      expect.arrayContaining(containing('Spel: destination needs', 'Picky: selector needs', 'Loop: destination needs')),
    );
  });

  test.each([
    /error: \S+Spel\.java:2: Spel: its destination is a Spring expression/,
    /Maybe: the sources do not settle whether maybe makes maybe a queue or a topic/,
    /Foreign: the factory foreign is made where the import cannot see it/,
    /job13 cannot be a schedule, since it runs only once.*ctx\.timers\.set/,
    /application-broken\.yml: the file is left out/,
  ])('the report has %s', (line) => expect(shop.report).toMatch(line));
});

describe('names as applications write them', () => {
  const destinations = {
    'destination = "${grouped}"': '/queue/right',
    'destination = "${included}"': '/queue/right',
    'destination = "${negated}"': '/queue/right',
    'destination = "${combined}"': '/queue/right',
    'destination = "${queues[1].name}"': '/queue/second',
    [`destination = "#{'\${grouped}' + '.in'}"`]: '/queue/right.in',
    'destination = "#{T(a.Config).ORDERS}"': '/queue/orders',
    'destination = "news", containerFactory = "boxed"': '/topic/news',
    'destination = "news", containerFactory = "subclassed"': '/topic/news',
  };
  let beans;
  beforeAll(() => {
    const under = (profile, text) => `spring.config.activate.on-profile: "${profile}"\n${text}`;
    const documents = [
      'spring.profiles: { active: prod, include: common, group.prod: [mq] }\nqueues: [name: first, name: second]\n' +
        'grouped: wrong\nincluded: wrong\nnegated: wrong\ncombined: wrong\nfilter: >\n  size > 1',
      under('mq', 'grouped: right'),
      under('!test', 'negated: right'),
      under('mq & (dev | prod)', 'combined: right'),
      under('!(dev | prod)', 'combined: wrong'),
    ];
    const durable = (name, more) => listener(name, `destination = "paid", containerFactory = "kept"${more}`);
    const shop = imported({
      ...resource('app', 'application.yml', `\ufeff${documents.join('\n---\n')}\n`.replaceAll('\n', '\r\n')),
      ...resource('app', 'application-common.properties', 'included = right'),
      ...java('app', {
        'a/Config': `class Config { static final String ORDERS = "orders";
          ${factory('boxed', 'f.setPubSubDomain(Boolean.TRUE);')} ${factory('kept', 'f.setSubscriptionDurable(true);')}
          @Bean JmsListenerContainerFactory<?> subclassed() { var f = new Own(); f.setPubSubDomain(true); return f; } }`,
        ...Object.assign({}, ...Object.keys(destinations).map((attributes, n) => listener(`L${n}`, attributes))),
        ...durable('Some', ', selector = "${filter}"'),
        ...durable('All', ''),
      }),
    });
    beans = parse(shop.read('mdb.yaml')).beans;
  });

  test.each(Object.entries(destinations).map((entry, n) => [...entry, n]))('%s is %s', (_, destination, n) => {
    expect(beans[`L${n}`].destination).toBe(destination);
  });

  test('a durable subscription keeps the exact text of its selector, for a takeover', () => {
    expect(beans.Some).toMatchObject({ selector: 'size > 1', subscription: { javaSelector: 'size > 1\n' } });
    expect(beans.All.subscription.javaSelector).toBe('');
  });
});
