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
      '`stomp://user:password@host:port`, `stomp+ssl://...`, `embedded` or `embedded://127.0.0.1:PORT`. Several, in a list or between commas, are tried in order.',
    ),
  profile: choice('activemq', 'artemis', 'rabbitmq', 'embedded')
    .optional()
    .describe('The kind of broker, which is recognised by default.'),
  virtualHost: value.name.optional().describe("The broker's virtual host. By default, the URL's path."),
  queueType: choice('classic', 'quorum', 'existing')
    .optional()
    .describe('On RabbitMQ, the type of a new queue. With `existing`, no `/queue/NAME` is declared.'),
  heartbeat: duration('0').prefault('10s').describe('The interval between heartbeats. 0 turns them off.'),
  connectTimeout: duration('1ms').prefault('10s').describe('How long one attempt to connect may take.'),
  maxMessageSize: value.byteSize.prefault('16MB').describe('The largest body that may be sent, received or unpacked.'),
  maxFrameSize: value.byteSize.optional().describe("The broker's limit on a STOMP frame, if you have changed it."),
  mapMessages: value.flag.prefault(false).describe('Has ActiveMQ convert Java MapMessages for `message.map()`.'),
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
    .describe("knex's driver, unless `connection` is a URL."),
  connection: z.unknown().optional().describe("A URL, or knex's connection settings."),
  pool: z
    .looseObject(
      {
        min: integer(0, 10_000).optional().describe('How many idle connections stay open.'),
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
      "On PostgreSQL, the schema of the `mdb_` tables. By default, the one that holds them, or else the search path's first.",
    ),
  preparedStatements: value.flagOrAll
    .prefault(true)
    .describe(
      "On PostgreSQL, `true` prepares the container's statements. `all` also prepares the beans', which can store wrong values after a column's type changes.",
    ),
  isolationLevel: choice('read committed', 'repeatable read', 'serializable')
    .optional()
    .describe("By default the server's level, but `read committed` in place of MySQL's `repeatable read`."),
  lockTimeout: duration('1ms').prefault('5s').describe('How long an inner transaction waits for a lock.'),
});

const excludeDefaultInterceptors = flag.prefault(false).describe("Skips the module's interceptors.");

const methodName = value.text('method', "write a method's name");

const callbacks = {
  postConstruct: list(methodName).optional().describe('What to call on a new instance.'),
  preDestroy: list(methodName).optional().describe('What to call before an instance is destroyed.'),
  aroundInvoke: list(methodName).optional().describe('What intercepts each call, outermost first.'),
};

export const commonBeanKeys = {
  kind: choice('message-driven', 'stateless', 'singleton')
    .prefault('message-driven')
    .describe('The first is a listener, and the others are session beans.'),
  module: code
    .optional()
    .describe(
      "The bean's class. By default, a file named after its Java class or the bean, beside the descriptor or under `beans/`.",
    ),
  id: value.name
    .optional()
    .describe("Identifies the bean's stored work. By default its name, so give the old name after a rename."),
  enabled: flag.prefault(true).describe('With `false`, the bean is left out.'),
  transactionType: choice('Container', 'Bean')
    .prefault('Container')
    .describe('Who begins and ends transactions: the container (CMT) or the bean (BMT).'),
  transactionAttribute: attribute
    .prefault('Required')
    .describe('Which transaction a CMT method runs in. A listener takes `Required` or `NotSupported`.'),
  methods: map(attribute).prefault({}).describe("The attribute of each method. `'*'` stands for the rest."),
  timeout: duration('1ms').prefault('30s').describe('How long a delivery, or a call from outside any bean, may run.'),
  env: map(value.envValue).prefault({}).describe("Values for `ctx.env`, which win over the module's."),
  references: map(value.name)
    .prefault({})
    .describe("Aliases for `lookup`, such as `ejb/Payments`, each with its bean's name."),
  interceptors: list(code).prefault([]).describe('Interceptors around every method of this bean.'),
  excludeDefaultInterceptors,
  methodInterceptors: map(
    value.withShortForm(
      'interceptors',
      section({
        interceptors: list(code).prefault([]).describe('Interceptors around this method.'),
        excludeDefaultInterceptors,
        excludeClassInterceptors: flag.prefault(false).describe("Skips the bean's interceptors."),
      }),
    ),
  )
    .prefault({})
    .describe("Each method's interceptors, as a list or a map."),
  callbacks: section({
    ...callbacks,
    onTimeout: methodName.optional().describe('What to call when a timer is due.'),
  })
    .optional()
    .describe('The callback methods of a class that uses other names.'),
  schedule: map(
    list(
      value.withShortForm(
        'cron',
        section({
          cron: value
            .text('cron expression', "write one in quotes, such as '0 2 * * *'")
            .optional()
            .describe('Minute, hour, day, month and weekday. The second may come first.'),
          every: duration('1ms')
            .optional()
            .describe('A period in place of `cron`, counted from the start of 1970 in UTC.'),
          zone: value.name.prefault('UTC').describe('The time zone of `cron`, such as `Europe/Berlin`.'),
          missed: choice('once', 'all', 'skip')
            .prefault('once')
            .describe('Which runs to make up after downtime: the latest, all or none.'),
          info: value.envValue.optional().describe('A value that the method gets as `timer.info`.'),
        }),
      ),
    ),
  )
    .prefault({})
    .describe("Each method's schedule: a cron expression, a map, or a list of either."),
  concurrency: integer(1, 1000)
    .prefault(1)
    .describe(
      'How many deliveries run at once in one container. Messages, and each timed or asynchronous method, count separately.',
    ),
  redelivery: section({
    maxDeliveries: integer(1, 1_000_000).prefault(6).describe('How many attempts a message gets, including the first.'),
    delay: duration('0').prefault('1s').describe('The wait before the second delivery.'),
    multiplier: value.decimal(1, 1000).prefault(2).describe('Each wait is this many times the one before.'),
    maxDelay: duration('0').optional().describe('The longest wait. By default 5m, or `delay` if that is longer.'),
    jitter: value.decimal(0, 1).prefault(0).describe('The share by which each wait varies at random.'),
    maxAge: duration('1ms', '3650d')
      .prefault('7d')
      .describe('How long after its arrival a message may still be deferred.'),
    maxHops: integer(1, 1_000_000).prefault(100).describe('How many times a message may be forwarded.'),
  })
    .prefault({})
    .describe('How a message comes back, and when it becomes a dead letter.'),
  maxTimeout: duration('1ms')
    .optional()
    .describe('Each timeout doubles the time, up to this limit. By default 5m, or `timeout` if that is longer.'),
  deadLetterTo: destination.optional().describe('Where to send a copy of each dead letter.'),
  paused: flag
    .prefault(false)
    .describe('Deploys the bean paused. Any `mdb pause` or `mdb resume` overrides it from then on.'),
  rateLimit: section({
    max: integer(1, 1_000_000).optional().describe('The most starts in any one period. It is required.'),
    per: duration('1ms', '366d').prefault('1s').describe('The length of the period.'),
    key: list(value.field)
      .optional()
      .describe('Gives each value its own limit. A message that lacks the field becomes a dead letter.'),
  })
    .optional()
    .describe('Limits how fast messages or asynchronous calls start, across all containers.'),
};

const lock = choice('write', 'read', 'none');

export const sessionKeys = {
  asynchronous: list(methodName)
    .prefault([])
    .describe("Methods whose calls are stored and run later. `'*'` stands for all."),
  lock: lock
    .prefault('write')
    .describe("A singleton's lock. A `write` method runs alone, and `read` methods run together."),
  locks: map(lock).prefault({}).describe('The lock of single methods, by name.'),
  accessTimeout: duration('0').optional().describe('How long a call waits for the lock. By default, `timeout`.'),
};

export const listenerKeys = {
  destination: list(destination).optional().describe('Where the bean listens. It is required.'),
  formerly: list(destination)
    .prefault([])
    .describe('Earlier names of `destination`, which are still read and share its ids.'),
  selector: value
    .text('text', 'write a JMS selector, such as "region = \'EU\'"', /^/)
    .optional()
    .describe('A JMS selector, which a message must match.'),
  subscription: section({
    name: value.name.optional().describe("The subscription's name. By default, the bean's `id`."),
    clientId: value.name.optional().describe('Takes over the durable subscription `name` of this Java client.'),
    javaSelector: value.exactText
      .optional()
      .describe("That client's selector, with any space around it. Empty for none."),
    durable: flag
      .optional()
      .describe('Keeps what is published while no container runs. By default `true`, except with `scope: instance`.'),
    scope: choice('module', 'instance')
      .prefault('module')
      .describe('Whether one container handles each message, or every running one.'),
  })
    .prefault({})
    .describe('How the bean subscribes to topics.'),
  prefetch: integer(1, 65_535)
    .optional()
    .describe(
      "How many unacknowledged messages the broker may hand over. By default, it follows from the bean's other settings.",
    ),
  idempotencyKey: list(value.field)
    .optional()
    .describe('Identifies duplicates in place of the id. A message that lacks the field becomes a dead letter.'),
  sendTo: destination.optional().describe("Where the listener's return value is sent."),
  acknowledge: choice('always', 'onSuccess')
    .prefault('always')
    .describe('With `onSuccess`, a BMT or `NotSupported` listener that throws gets its message again.'),
  exceptionHandler: code
    .optional()
    .describe("A separate class with the listener's `onException` or `onSuccess` method."),
  pauseAfter: section({
    failures: integer(1, 1_000_000).prefault(5).describe('How many different messages must fail in a row.'),
    probeEvery: duration('1ms').prefault('30s').describe('How often the paused bean tries a message.'),
  })
    .optional()
    .describe('Pauses the bean while every message fails.'),
  batch: section({
    size: integer(1, 10_000).prefault(100).describe('The most messages in one transaction.'),
    maxWait: duration('0').prefault('50ms').describe('How long to wait for a batch to fill.'),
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
    key: list(value.field).optional().describe("Names a message's process. It is required."),
  })
    .optional()
    .describe('Keeps a `ctx.state` for each key, whose messages and timers then take turns.'),
  ordering: section({
    key: list(value.field).optional().describe("A message's key, such as `body.account`. It is required."),
    sequence: value.field
      .optional()
      .describe("A message's number within its key. Without it, the order is that of arrival."),
    first: integer(0, Number.MAX_SAFE_INTEGER).prefault(1).describe('The number that each sequence starts from.'),
    gapTimeout: duration('1ms', '3650d').optional().describe('How long to wait for a missing number.'),
    gapPolicy: choice('wait', 'skip', 'deadLetter')
      .prefault('wait')
      .describe('Waits for ever, or after `gapTimeout` skips the number or makes the waiting message a dead letter.'),
  })
    .optional()
    .describe('Runs messages that have the same key one at a time, in order.'),
};

export const beanSchema = section({ ...commonBeanKeys, ...sessionKeys, ...listenerKeys } satisfies KeysOf<BeanSetting>);

export const moduleSchema = section({
  $schema: value.file.optional().describe('The JSON Schema, for editors only.'),
  name: value.name.optional().describe("Identifies the module's stored work, so keep it unchanged. It is required."),
  extends: list(value.file).optional().describe('The YAML, JSON or ejb-jar.xml files that this one inherits from.'),
  broker: value.withShortForm('url', broker).prefault({}).describe('The message broker.'),
  startWithoutBroker: flag.prefault(false).describe('Lets a deploy succeed while the broker is out of reach.'),
  datasource: value
    .withShortForm('connection', datasource)
    .prefault({})
    .describe(
      'The database: `postgres://...`, `mysql://...`, `sqlite:FILE`, `sqlite::memory:`, `better-sqlite3:FILE`, or a knex configuration. By default, the SQLite file `NAME.db` beside the descriptor.',
    ),
  migrations: value.file.optional().describe("The folder of the application's knex migrations."),
  migrate: choice('auto', 'verify')
    .prefault('auto')
    .describe('Whether a deploy runs pending migrations, or fails until `mdb migrate` has.'),
  resources: map(code).prefault({}).describe('Factories for `ctx.resources`, by name.'),
  env: map(value.envValue).prefault({}).describe("Values for every bean's `ctx.env`."),
  destinations: map(destination).prefault({}).describe('Aliases, such as `jms/Orders`, each with its destination.'),
  interceptors: list(code).prefault([]).describe('Interceptors around every bean, outermost first.'),
  interceptorCallbacks: map(section(callbacks))
    .prefault({})
    .describe("Each interceptor's `callbacks`, by the name of its export, or else of its file."),
  applicationErrors: map(
    section({
      rollback: flag.prefault(false).describe('Whether throwing it rolls the transaction back.'),
      inherited: flag.prefault(true).describe('Whether its subclasses are application errors too.'),
    }),
  )
    .prefault({})
    .describe('The error classes, by name, that stand for a business outcome and not a fault.'),
  shutdownTimeout: duration('0').prefault('30s').describe('How long a shutdown waits before it rolls deliveries back.'),
  propagate: list(value.name)
    .prefault([])
    .describe('Headers that follow a message into its sends, timers and asynchronous calls.'),
  history: choice('outcomes', 'full', 'off')
    .prefault('outcomes')
    .describe("`outcomes` keeps each message's cause and end. `full` adds headers, bodies, sends and attempts."),
  retention: duration('1ms', '3650d')
    .prefault('7d')
    .describe('How long a finished message is remembered, for history and to recognise its duplicates.'),
  beans: map(beanSchema).prefault({}).describe('The beans, by name.'),
} satisfies KeysOf<Descriptor>);

export type ValidModule = z.output<typeof moduleSchema>;
export type ValidBean = z.output<typeof beanSchema>;
