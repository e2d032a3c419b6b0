import type { Origin } from '../model';
import type { JavaBean } from './assembly';
import { inside, type Classes } from './classes';
import type { SourceFile } from './syntax';
import type { Tree } from './tree';

/** One kind of thing that the code uses and that a person must port, with each file that has it. */
export interface Finding {
  topic: string;
  remedy: string;
  places: (Origin & { name: string })[];
}

export const REGISTERED = 'Listeners that code or XML registers';
export const FOREIGN = "Other frameworks' listeners";
const TASKS = 'Tasks that code or XML schedules';
const TRANSACTIONS = 'Transactions outside beans';

/**
 * Each pattern is of qualified names without `javax.` or `jakarta.`, of string literals in their quotes, and of the
 * methods that a file which uses JMS calls, as `name()`.
 */
const TOPICS: [topic: string, names: RegExp, remedy: string][] = [
  [
    REGISTERED,
    anyOf(
      /^(set(up)?MessageListener|registerEndpoint|messageDrivenChannelAdapter)\(\)$/,
      /^(create(Shared)?(Durable)?(Consumer|Subscriber|Receiver)|receive(AndConvert|Selected\w*))\(\)$/,
    ),
    'they are not imported: add each to mdb.yaml as a bean with a destination, or use ctx.request for a reply',
  ],
  [
    'Message groups',
    /^"JMSXGroupID"$/,
    'keep sending the header JMSXGroupID, and test on your broker that each group stays in order',
  ],
  [
    'Typed properties',
    /^[gs]et(Int|Long|Short|Byte|Float|Double|Boolean|Object)Property\(\)$/,
    'STOMP carries only text: convert each header that you read, and check the selectors that use its type',
  ],
  [
    TASKS,
    anyOf(
      /^org\.springframework\.scheduling\.(TaskScheduler|annotation\.SchedulingConfigurer|quartz\.QuartzJobBean)$/,
      /^(org\.quartz\.Job|enterprise\.concurrent\.ManagedScheduledExecutorService|io\.quarkus\.scheduler\.Scheduled)$/,
    ),
    'give the bean a schedule in mdb.yaml, or use ctx.timers.set',
  ],
  [
    "Spring's asynchronous methods and events",
    /^org\.springframework\.(scheduling\.annotation\.Async|\w+\.event\.(Transactional)?EventListener)$/,
    'make the class a session bean, and list a method under asynchronous if it may run after the commit',
  ],
  [
    'ObjectMessage',
    /^jms\.(Object|Stream)Message$/,
    'only Java can read such a body: have its senders send JSON in a TextMessage, and read it with message.json()',
  ],
  [
    'MapMessage',
    /^jms\.MapMessage$/,
    'set broker.mapMessages and read it with message.map(), or have its senders send JSON',
  ],
  [
    'JPA',
    /^persistence\.(Entity|EntityManager|EntityManagerFactory|PersistenceContext|PersistenceUnit)$/,
    'write migrations for the tables, and query them through ctx.db, which joins the transaction',
  ],
  [
    'CDI events',
    /^enterprise\.event\.(Event|Observes|ObservesAsync)$/,
    'call the observer as a session bean, or send to a topic if it may run after the commit',
  ],
  [
    'CDI interceptors',
    /^(interceptor\.(InterceptorBinding|Interceptor)|decorator\.Decorator)$/,
    'bindings are not followed: list the interceptor under interceptors in mdb.yaml',
  ],
  [
    'Interceptors of timers and constructors',
    /^interceptor\.Around(Timeout|Construct)$/,
    "move their work to the interceptor's aroundInvoke or postConstruct",
  ],
  [
    TRANSACTIONS,
    /^transaction\.Transactional$|^org\.springframework\.transaction\.support\.TransactionTemplate$/,
    'make the class a stateless bean in mdb.yaml, with that transactionAttribute, or use ctx.userTransaction',
  ],
  [
    'Security',
    /^(annotation\.security\.(RolesAllowed|DenyAll|RunAs|DeclareRoles)|security\.enterprise\.SecurityContext|org\.jboss\.ejb3\.annotation\.SecurityDomain)$/,
    'roles are not enforced: check access in an interceptor, or before the call reaches a bean',
  ],
  ['Timers set by code', /^ejb\.TimerService$/, 'use ctx.timers.set and ctx.timers.cancel'],
  ['Order of start', /^ejb\.DependsOn$/, 'look the other bean up in postConstruct'],
  [
    "Vendors' annotations",
    /^(org\.jboss\.(ejb3\.annotation|annotation\.ejb)|weblogic\.javaee)\.(Pool|PoolClass|DeliveryActive|DeliveryGroup|TransactionTimeout|TransactionTimeoutSeconds|ClusteredSingleton|MessageDestinationConfiguration)$/,
    'they are not read: set concurrency, paused, timeout or destination in mdb.yaml',
  ],
  [
    'Web endpoints',
    anyOf(
      /^(servlet\.(annotation\.WebServlet|http\.HttpServlet)|ws\.rs\.Path|jws\.WebService)$/,
      /^(websocket\.server\.ServerEndpoint|org\.springframework\.(web\.bind\.annotation\.Rest|stereotype\.)Controller)$/,
    ),
    'serve them with a Node web framework, and call beans through app.lookup',
  ],
  ['Batch jobs', /^batch\.operations\.JobOperator$/, 'make each step a listener, with batch if it handles many items'],
  [
    FOREIGN,
    anyOf(
      /^org\.(springframework\.(amqp|kafka)\.[\w.]*(Rabbit|Kafka)Listener|apache\.camel\.builder\.RouteBuilder)$/,
      /^(org\.eclipse\.microprofile\.reactive\.messaging\.Incoming|io\.micronaut\.jms\.annotations\.JMSListener)$/,
    ),
    'they are not read: add each to mdb.yaml as a bean with a destination',
  ],
];

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'));
}

export function findingsIn({ contexts }: Tree, classes: Classes, beans: JavaBean[]): Finding[] {
  const findings = new Map(
    TOPICS.map(([topic, , remedy]): [string, Finding] => [topic, { topic, remedy, places: [] }]),
  );
  const add = (topic: string, { file, line }: Origin, name: string): void =>
    void findings.get(topic)!.places.push({ file, line, name });
  const ported = new Set(beans.flatMap(({ type }) => (type ? classes.withSupertypes(type) : [])));
  for (const source of classes.sources) {
    const topics = new Set<string>();
    for (const { name, line, meanings } of namesIn(source, classes)) {
      const [topic] = TOPICS.find(([, names]) => meanings.some((meaning) => names.test(meaning))) ?? [];
      const isMapped = name.endsWith('Transactional') && source.types.some((type) => ported.has(type));
      if (!topic || topics.has(topic) || isMapped) continue;
      topics.add(topic);
      add(topic, { file: source.file, line }, name);
    }
  }
  for (const type of classes.all.filter((one) => !ported.has(one))) {
    const meanings = type.interfaces.flatMap((name) => classes.meanings(name, inside(type)));
    if (meanings.some((name) => /\.jms\.(listener\.SessionAware)?MessageListener$/.test(name)))
      add(REGISTERED, type, `${type.name} implements MessageListener`);
  }
  for (const { root } of contexts) {
    const listeners = root.descendants('listener-container').flatMap((container) => container.all('listener'));
    const containers = root
      .descendants('bean')
      .filter((at) => /ListenerContainer$/.test(at.attributes.get('class') ?? ''));
    for (const at of [...listeners, ...root.descendants('message-driven-channel-adapter'), ...containers])
      add(REGISTERED, at, at.attributes.get('destination') ?? at.attributes.get('id') ?? `<${at.name}>`);
    for (const at of root.descendants('scheduled')) add(TASKS, at, at.attributes.get('method') ?? '<scheduled>');
    for (const at of root.descendants('advice')) add(TRANSACTIONS, at, '<advice>');
  }
  return [...findings.values()].filter(({ places }) => places.length > 0);
}

function namesIn(source: SourceFile, classes: Classes): { name: string; line: number; meanings: string[] }[] {
  const imported = [...source.imports.values(), ...source.wildcardImports, ...source.mentions.keys()];
  const usesJms = imported.some((name) => /\.jms\b/.test(name));
  const types = [...source.mentions].map(([name, line]) => {
    const meanings = classes.meanings(name, { source }).map((meaning) => meaning.replace(/^(javax|jakarta)\./, ''));
    return { name, line, meanings };
  });
  const words = [...source.words].filter(([name]) => usesJms || name.startsWith('"'));
  return [
    ...types,
    ...words.map(([name, line]) => ({ name, line, meanings: [name.startsWith('"') ? name : `${name}()`] })),
  ];
}
