import { z } from 'zod';
import type { BeanSetting, BrokerOptions, Descriptor } from './descriptor';
import * as value from './values';

// Every key of a descriptor, with its default and its meaning. The JSON Schema and the reference are generated from
// this file.

type KeysOf<T> = Record<keyof T, z.ZodType>;

const { choice, code, duration, flag, integer, list, map, section } = value;

const attribute = choice('Required', 'RequiresNew', 'Supports', 'NotSupported', 'Mandatory', 'Never');
const destination = value.text('destination', 'write /queue/NAME, /topic/NAME or an alias');

const broker = section({
  url: list(value.text('URL', 'write embedded, or stomp://HOST:PORT'))
    .prefault('embedded')
    .describe(
      '`stomp://user:password@host:port`, `stomp+ssl://...`, `embedded` or `embedded://127.0.0.1:PORT`. For failover, give several, as a list or separated by commas. They are tried in order.',
    ),
  profile: choice('activemq', 'artemis', 'rabbitmq', 'embedded')
    .optional()
    .describe('The kind of broker. By default, the container recognises it on connecting.'),
  virtualHost: value.name.optional().describe("The broker's virtual host. By default, the URL's path."),
  queueType: choice('classic', 'quorum', 'existing')
    .optional()
    .describe(
      'On RabbitMQ, the type that the container gives a queue that is missing. With `existing`, it declares no `/queue/NAME`.',
    ),
  heartbeat: duration('0')
    .prefault('10s')
    .describe('The interval between heartbeats, which detect a dead connection. 0 turns them off.'),
  connectTimeout: duration('1ms').prefault('10s').describe('How long one attempt to connect may take.'),
  maxMessageSize: value.byteSize
    .prefault('16MB')
    .describe('The largest body that may be sent or received. It also limits a compressed body after unpacking.'),
  maxFrameSize: value.byteSize
    .optional()
    .describe('The largest STOMP frame that the broker accepts. Set it if you have changed that limit on the broker.'),
  mapMessages: value.flag
    .prefault(false)
    .describe('Asks ActiveMQ to convert Java MapMessages, so that `message.map()` can read them.'),
  tls: section({
    ca: value.file.optional().describe('A PEM file with the certificate authorities to trust.'),
    cert: value.file.optional().describe("A PEM file with the client's certificate."),
    key: value.file.optional().describe("A PEM file with the client's private key."),
    passphrase: value.secret.optional().describe("The private key's passphrase."),
    servername: value.name
      .optional()
      .describe("The name to expect in the broker's certificate. By default, the URL's host."),
  })
    .optional()
    .describe('Certificates for `stomp+ssl://`.'),
} satisfies KeysOf<BrokerOptions>);

const datasource = z.looseObject({
  client: value
    .text('`pg`, `mysql2`, `sqlite3` or `better-sqlite3`', 'write pg, mysql2, sqlite3 or better-sqlite3')
    .optional()
    .describe("knex's driver. It may be left out when `connection` is a URL."),
  connection: z.unknown().optional().describe("A URL, or knex's connection settings."),
  pool: z
    .looseObject(
      {
        min: integer(0, 10_000).optional().describe('The number of connections that stay open when idle.'),
        max: integer(1, 10_000)
          .optional()
          .describe('The most connections for outermost transactions. Inner transactions have further pools.'),
      },
      { error: 'write a map with keys such as min and max' },
    )
    .optional()
    .describe("knex's pool settings."),
  schema: value.name
    .optional()
    .describe(
      "On PostgreSQL, the schema of the container's `mdb_` tables. By default, the schema that already holds them, or else the first on the search path.",
    ),
  preparedStatements: value.flagOrAll
    .prefault(true)
    .describe(
      "On PostgreSQL, `true` prepares the container's own statements. `all` also prepares those of beans, which is faster, but can store wrong values after a column's type has changed.",
    ),
  isolationLevel: choice('read committed', 'repeatable read', 'serializable')
    .optional()
    .describe(
      "That of each transaction that asks for none. By default the server's, but `read committed` where MySQL's is `repeatable read`.",
    ),
  lockTimeout: duration('1ms')
    .prefault('5s')
    .describe('How long an inner transaction, such as a `RequiresNew` one, waits for a lock before it fails.'),
});

const excludeDefaultInterceptors = flag.prefault(false).describe("Skips the module's interceptors.");

const methodName = value.text('method', "write a method's name");

const callbacks = {
  postConstruct: list(methodName).optional().describe('Methods to call, in order, when an instance has been made.'),
  preDestroy: list(methodName).optional().describe('Methods to call, in order, before an instance is destroyed.'),
  aroundInvoke: list(methodName).optional().describe('Methods that intercept each call, outermost first.'),
};

export const commonBeanKeys = {
  kind: choice('message-driven', 'stateless', 'singleton')
    .prefault('message-driven')
    .describe('`message-driven` is a listener. The other two are session beans, which code calls through `lookup`.'),
  module: code
    .optional()
    .describe(
      "The file with the bean's class. By default, the container looks beside the descriptor and under `beans/` for a file that is named after the bean's Java class, or else after the bean.",
    ),
  id: value.name
    .optional()
    .describe(
      "Identifies the bean's rows in the database. By default, the bean's name. When you rename a bean, set this to the old name.",
    ),
  enabled: flag.prefault(true).describe('With `false` the bean is not deployed, and its other keys are not checked.'),
  transactionType: choice('Container', 'Bean')
    .prefault('Container')
    .describe('Who begins and ends transactions: the container (CMT), or the bean through `userTransaction` (BMT).'),
  transactionAttribute: attribute
    .prefault('Required')
    .describe("Which transaction a CMT bean's methods run in. A listener takes only `Required` or `NotSupported`."),
  methods: map(attribute)
    .prefault({})
    .describe("The transaction attribute of single methods, by name. `'*'` stands for all the others."),
  timeout: duration('1ms')
    .prefault('30s')
    .describe('How long a delivery, or a call from outside any bean, may run before it is rolled back.'),
  env: map(value.envValue).prefault({}).describe("Values for this bean's `ctx.env`. They win over the module's."),
  references: map(value.name)
    .prefault({})
    .describe(
      'Aliases that this bean may pass to `lookup`, such as `ejb/Payments`, each with the name of the bean that it stands for.',
    ),
  interceptors: list(code)
    .prefault([])
    .describe("Interceptors around every method of this bean. They run inside the module's."),
  excludeDefaultInterceptors,
  methodInterceptors: map(
    value.withShortForm(
      'interceptors',
      section({
        interceptors: list(code).prefault([]).describe("Interceptors around this method. They run inside the bean's."),
        excludeDefaultInterceptors,
        excludeClassInterceptors: flag.prefault(false).describe("Skips the bean's interceptors."),
      }),
    ),
  )
    .prefault({})
    .describe('Interceptors for single methods, by name. Give a list, or a map with the keys below.'),
  callbacks: section({
    ...callbacks,
    onTimeout: methodName.optional().describe('The method to call when a timer from `ctx.timers` is due.'),
  })
    .optional()
    .describe('Names the methods that serve as callbacks, for a class that does not use the usual names.'),
  schedule: map(
    list(
      value.withShortForm(
        'cron',
        section({
          cron: value
            .text('cron expression', "write one in quotes, such as '0 2 * * *'")
            .optional()
            .describe('Five fields: minute, hour, day, month and weekday. A sixth, placed first, gives the second.'),
          every: duration('1ms')
            .optional()
            .describe('A fixed period, in place of `cron`. Periods are counted from the start of 1970 in UTC.'),
          zone: value.name.prefault('UTC').describe('The time zone of `cron`, such as `Europe/Berlin`.'),
          missed: choice('once', 'all', 'skip')
            .prefault('once')
            .describe(
              'What to do about runs that were missed during downtime: run the latest, run all of them, or skip them.',
            ),
          info: value.envValue.optional().describe('A value that the method gets as `timer.info`.'),
        }),
      ),
    ),
  )
    .prefault({})
    .describe(
      'Methods that the container calls on a schedule, by name. Give a cron expression, a map with the keys below, or a list of either.',
    ),
  concurrency: integer(1, 1000)
    .prefault(1)
    .describe(
      "How many of this bean's deliveries run at once in one container. It applies separately to messages, and to the timers or asynchronous calls of each method.",
    ),
  redelivery: section({
    maxDeliveries: integer(1, 1_000_000)
      .prefault(6)
      .describe('How many attempts a message gets, including the first, before it becomes a dead letter.'),
    delay: duration('0').prefault('1s').describe('The wait before the second delivery.'),
    multiplier: value.decimal(1, 1000).prefault(2).describe('Each wait is this many times the one before.'),
    maxDelay: duration('0').optional().describe('The longest wait. By default 5m, or `delay` if that is longer.'),
    jitter: value
      .decimal(0, 1)
      .prefault(0)
      .describe(
        'Each wait varies at random by up to this share of it, so that messages which failed together do not come back together.',
      ),
    maxAge: duration('1ms', '3650d')
      .prefault('7d')
      .describe('How long after its arrival a message may still be deferred. After that, it becomes a dead letter.'),
    maxHops: integer(1, 1_000_000)
      .prefault(100)
      .describe('How many times a message may be forwarded. After that, it becomes a dead letter.'),
  })
    .prefault({})
    .describe('How often and how soon a message comes back after a rollback.'),
  maxTimeout: duration('1ms')
    .optional()
    .describe(
      'After a timeout, the next delivery gets twice the time, up to this limit. By default 5m, or `timeout` if that is longer.',
    ),
  deadLetterTo: destination
    .optional()
    .describe('Where to send a copy of each dead letter. The dead letter itself stays in the database.'),
  paused: flag
    .prefault(false)
    .describe(
      'Deploys the bean paused. Once `mdb pause` or `mdb resume` has been used on the bean, that wins over this key.',
    ),
  rateLimit: section({
    max: integer(1, 1_000_000)
      .optional()
      .describe('The most deliveries that may start in any one period. It is required.'),
    per: duration('1ms', '366d').prefault('1s').describe('The length of the period.'),
    key: list(value.field)
      .optional()
      .describe(
        'A field such as `headers.tenant`, or a list of them. Each value then has a limit of its own. A message that lacks one becomes a dead letter.',
      ),
  })
    .optional()
    .describe(
      "Limits how fast a listener's messages, or a session bean's asynchronous calls, are started. All containers share the limit.",
    ),
};

const lock = choice('write', 'read', 'none');

export const sessionKeys = {
  asynchronous: list(methodName)
    .prefault([])
    .describe(
      "Methods whose calls return at once. The call is stored, and the method runs later. `'*'` stands for all methods.",
    ),
  lock: lock
    .prefault('write')
    .describe(
      "The lock that a singleton's methods take. A `write` method runs alone, and `read` methods may run together.",
    ),
  locks: map(lock).prefault({}).describe('The lock of single methods, by name.'),
  accessTimeout: duration('0')
    .optional()
    .describe("How long a call waits for the singleton's lock. By default, as long as `timeout`."),
};

export const listenerKeys = {
  destination: list(destination).optional().describe('The queues or topics that the bean listens on. It is required.'),
  formerly: list(destination)
    .prefault([])
    .describe(
      'Earlier names of `destination`. The bean still listens on them, and an id that it has handled under one name is a duplicate under the others.',
    ),
  selector: value
    .text('text', 'write a JMS selector, such as "region = \'EU\'"', /^/)
    .optional()
    .describe('A JMS selector over headers. The bean gets only messages that match.'),
  subscription: section({
    name: value.name.optional().describe("The subscription's name. By default, the bean's `id`."),
    clientId: value.name
      .optional()
      .describe('Takes over the durable subscription that a Java client made under this client id and `name`.'),
    javaSelector: value.exactText
      .optional()
      .describe("With `clientId`, the Java client's selector, with any space or line break around it. Empty for none."),
    durable: flag
      .optional()
      .describe(
        'Has the broker keep what is published while no container is running. The default is `true`, except with `scope: instance`.',
      ),
    scope: choice('module', 'instance')
      .prefault('module')
      .describe('With `module`, one container handles each message. With `instance`, every running container does.'),
  })
    .prefault({})
    .describe('How the bean subscribes to topics.'),
  prefetch: integer(1, 65_535)
    .optional()
    .describe(
      'How many unacknowledged messages the broker may hand over. By default, this follows from `concurrency` and `batch.size`.',
    ),
  idempotencyKey: list(value.field)
    .optional()
    .describe(
      "The field, or list of fields, by which duplicates are recognised, in place of the message's id. A message that lacks one becomes a dead letter.",
    ),
  sendTo: destination.optional().describe("Where the listener's return value is sent."),
  acknowledge: choice('always', 'onSuccess')
    .prefault('always')
    .describe(
      'What happens when a BMT or `NotSupported` listener throws. With `always`, the message is acknowledged. With `onSuccess`, it is redelivered.',
    ),
  exceptionHandler: code
    .optional()
    .describe("A separate class with the listener's `onException` or `onSuccess` method."),
  pauseAfter: section({
    failures: integer(1, 1_000_000)
      .prefault(5)
      .describe('How many different messages must fail in a row before the bean pauses.'),
    probeEvery: duration('1ms').prefault('30s').describe('How often the paused bean tries a message.'),
  })
    .optional()
    .describe(
      'Pauses the bean when every message fails, as during an outage of another service. It resumes when a trial message succeeds.',
    ),
  batch: section({
    size: integer(1, 10_000).prefault(100).describe('The most messages in one transaction.'),
    maxWait: duration('0')
      .prefault('50ms')
      .describe('How long to wait for more messages before starting a batch that is not full.'),
  })
    .optional()
    .describe('Handles many messages in one transaction. The listener must be CMT and `Required`.'),
  dispatch: section({
    by: value.field.prefault('headers.type').describe("The field that holds a message's type."),
    methods: map(methodName).prefault({}).describe('For each type, the method to call. It is required.'),
    otherwise: choice('deadLetter', 'ignore')
      .prefault('deadLetter')
      .describe('What becomes of a message whose type has no method.'),
  })
    .optional()
    .describe('Calls a method for each type of message, in place of `onMessage`.'),
  state: section({
    key: list(value.field)
      .optional()
      .describe(
        "The field that names a message's process, such as `body.orderId`, or a list of fields. It is required.",
      ),
  })
    .optional()
    .describe('Keeps a `ctx.state` for each key, whose messages and timers then take turns.'),
  ordering: section({
    key: list(value.field)
      .optional()
      .describe("The fields that make up a message's key, such as `body.account`. It is required."),
    sequence: value.field
      .optional()
      .describe(
        "The field that holds a message's number within its key. Without it, a key's messages run in the order that they arrived.",
      ),
    first: integer(0, Number.MAX_SAFE_INTEGER).prefault(1).describe('The number that each sequence starts from.'),
    gapTimeout: duration('1ms', '3650d')
      .optional()
      .describe('How long a message waits for a missing number before `gapPolicy` applies.'),
    gapPolicy: choice('wait', 'skip', 'deadLetter')
      .prefault('wait')
      .describe(
        'What to do about a missing number: wait for ever, skip it, or make the waiting message a dead letter. The last two need `gapTimeout`.',
      ),
  })
    .optional()
    .describe('Runs messages that have the same key one at a time, in order.'),
};

export const beanSchema = section({ ...commonBeanKeys, ...sessionKeys, ...listenerKeys } satisfies KeysOf<BeanSetting>);

export const moduleSchema = section({
  $schema: value.file
    .optional()
    .describe('Where an editor finds the JSON Schema of a JSON descriptor. The container ignores it.'),
  name: value.name
    .optional()
    .describe("Identifies the module's rows in the database, so keep it unchanged. It is required."),
  extends: list(value.file)
    .optional()
    .describe('Descriptors whose settings this one inherits and may override: YAML, JSON or ejb-jar.xml.'),
  broker: value
    .withShortForm('url', broker)
    .prefault({})
    .describe('The message broker. Give its URL, or a map with the keys below.'),
  startWithoutBroker: flag
    .prefault(false)
    .describe('Lets the deploy succeed while the broker is out of reach. Sends wait in the outbox until it is back.'),
  datasource: value
    .withShortForm('connection', datasource)
    .prefault({})
    .describe(
      'The database: `postgres://...`, `mysql://...`, `sqlite:FILE`, `sqlite::memory:`, `better-sqlite3:FILE`, or a knex configuration. By default, the SQLite file `NAME.db` beside the descriptor.',
    ),
  migrations: value.file.optional().describe("The folder of the application's knex migrations."),
  migrate: choice('auto', 'verify')
    .prefault('auto')
    .describe(
      'With `auto`, a deploy runs pending migrations. With `verify`, it changes no table, and fails unless `mdb migrate` has run.',
    ),
  resources: map(code)
    .prefault({})
    .describe('Factories for `ctx.resources`, by name. Each is made at deploy and disposed at stop.'),
  env: map(value.envValue).prefault({}).describe("Values for every bean's `ctx.env`."),
  destinations: map(destination)
    .prefault({})
    .describe('Aliases, such as `jms/Orders`, each with the destination that it stands for.'),
  interceptors: list(code).prefault([]).describe('Interceptors around every bean, outermost first.'),
  interceptorCallbacks: map(section(callbacks))
    .prefault({})
    .describe(
      "Does for interceptors what `callbacks` does for a bean. `NAME` is the name of the interceptor's export, or else of its file.",
    ),
  applicationErrors: map(
    section({
      rollback: flag.prefault(false).describe('Whether throwing it rolls the transaction back.'),
      inherited: flag.prefault(true).describe('Whether its subclasses are application errors too.'),
    }),
  )
    .prefault({})
    .describe('The error classes, by name, that stand for a business outcome and not a fault.'),
  shutdownTimeout: duration('0')
    .prefault('30s')
    .describe('How long a shutdown waits for running deliveries before it rolls them back.'),
  propagate: list(value.name)
    .prefault([])
    .describe(
      'Headers that follow a message into the sends, timers and asynchronous calls that are made while it is handled.',
    ),
  history: choice('outcomes', 'full', 'off')
    .prefault('outcomes')
    .describe(
      'What `mdb history` can tell. `outcomes` keeps how each message ended and what caused it. `full` also keeps headers, bodies, every send and every attempt.',
    ),
  retention: duration('1ms', '3650d')
    .prefault('7d')
    .describe('How long a finished message is remembered, for history and to recognise its duplicates.'),
  beans: map(beanSchema).prefault({}).describe('The beans, by name.'),
} satisfies KeysOf<Descriptor>);

export type ValidModule = z.output<typeof moduleSchema>;
export type ValidBean = z.output<typeof beanSchema>;
