import type { ColumnTypes, Dialect } from '../dialect';

export const FORMAT = 3;

interface Table {
  columns: string[];
  /** By the end of each one's name: its columns, and the rows that it needs to hold. */
  indexes?: Record<string, [columns: string, where?: string]>;
}

/** Times are epoch milliseconds, and stamps microseconds. */
function definitions({ name, word, text, bytes, key, serial, smallSerial }: ColumnTypes) {
  return {
    consumers: {
      columns: [
        `id ${smallSerial}`,
        `module ${name} not null`,
        `bean ${name} not null`,
        `method ${name} not null`,
        `seed ${text} not null`,
        'polled integer not null',
        'paused integer',
        'resumes integer',
        'retention bigint',
        `ordering ${text}`,
        'ordering_changed_at bigint',
        'starts_version bigint not null',
        `starts ${text}`,
        'unique (module, bean, method)',
      ],
    },
    sources: {
      columns: [
        `id ${smallSerial}`,
        `signature ${name} not null unique`,
        'consumer integer not null',
        `destination ${text} not null`,
        `settings ${text}`,
        `key_space ${text} not null`,
        'retired_at bigint',
        'drained integer not null',
      ],
    },
    // The record of ids, and the only large table. The numbers come first, so that PostgreSQL pads none of them.
    seen: {
      columns: [
        'stamp bigint not null',
        'conversation_key bigint',
        'source integer not null',
        'digest integer',
        'attempts integer',
        `message_key ${key} not null primary key`,
        `message_id ${text}`,
        `caused_by ${text}`,
        `conversation ${text}`,
      ],
      indexes: { by_age: ['source, stamp'], by_conversation: ['conversation_key', 'conversation_key is not null'] },
    },
    messages: {
      columns: [
        `message_key ${key} not null primary key`,
        'consumer integer not null',
        `state ${word} not null`,
        'stamp bigint not null',
        'due_at bigint not null',
        'received_at bigint not null',
        `marked_by ${name}`,
        `audience ${name}`,
        'attempts integer not null',
        'deferrals integer not null',
        'timeouts integer not null',
        'crashes integer not null',
        `line ${name}`,
        'sequence bigint',
        `process ${name}`,
        `timer ${name}`,
        `rate_key ${name}`,
        'source_id integer not null',
        `source ${text} not null`,
        `destination ${text}`,
        `message_id ${text}`,
        'id_key bigint',
        `cause ${word}`,
        `reason ${text}`,
        `error ${text}`,
        `envelope ${text} not null`,
        `body ${bytes} not null`,
      ],
      indexes: {
        by_due: ['consumer, due_at, stamp'],
        by_state: ['consumer, state, stamp, message_key'],
        by_mark: ['marked_by', 'marked_by is not null'],
        by_line: ['line, state, sequence', 'line is not null'],
        by_audience: ['consumer, state, audience, due_at', 'audience is not null'],
        by_timer: ['timer', 'timer is not null'],
        by_rate_key: ['rate_key, consumer, received_at, stamp', 'rate_key is not null'],
        by_id: ['id_key', "state = 'dead'"],
      },
    },
    sequences: {
      columns: [
        `line ${name} not null primary key`,
        'consumer integer not null',
        'by_arrival integer not null',
        'next bigint not null',
        'moved_at bigint not null',
        `fields ${text} not null`,
        // The time by which the index finds it. Pruning renews it, so that moving a cursor changes no index.
        'checked_at bigint not null',
      ],
      indexes: { by_age: ['consumer, by_arrival, checked_at, line'] },
    },
    processes: {
      columns: [
        // When it began or, if it is completed, when it ended.
        'stamp bigint not null',
        'version bigint not null',
        'consumer integer not null',
        'completed integer not null',
        `process_key ${key} not null`,
        `fields ${text} not null`,
        `state ${text} not null`,
        'primary key (consumer, process_key)',
      ],
      indexes: { by_age: ['consumer, completed, stamp'] },
    },
    rate_keys: {
      columns: [
        'stamp bigint not null',
        'consumer integer not null',
        `rate_key ${name} not null`,
        `starts ${text} not null`,
        'primary key (consumer, rate_key)',
      ],
      indexes: { by_age: ['consumer, stamp'] },
    },
    timers: {
      columns: [
        'consumer integer not null',
        `timer_key ${name} not null`,
        'kind integer not null',
        'due_at bigint not null',
        'next_rule integer not null',
        'resume_at bigint',
        `firing ${key}`,
        `name ${text} not null`,
        `rules ${text}`,
        `info ${text}`,
        `headers ${text}`,
        'conversation_key bigint',
        'primary key (consumer, timer_key)',
      ],
      indexes: {
        by_due: ['consumer, kind, due_at'],
        by_conversation: ['conversation_key', 'conversation_key is not null'],
      },
    },
    schedule_versions: {
      columns: [
        `container ${name} not null primary key`,
        `module ${name} not null`,
        `digest ${name} not null`,
        `disabled ${text} not null`,
        'since bigint not null',
      ],
    },
    once: {
      columns: [
        `once_key ${name} not null primary key`,
        `message_key ${key} not null`,
        'consumer integer not null',
        'recorded_at bigint not null',
        `result ${text} not null`,
      ],
      indexes: { by_age: ['consumer, recorded_at, once_key'] },
    },
    history: {
      columns: [
        'conversation_key bigint not null',
        'stamp bigint not null',
        `tag ${name} not null`,
        `module ${name} not null`,
        'sent_key bigint',
        `message_key ${key}`,
        `bean ${text}`,
        `message_id ${text}`,
        `conversation ${text} not null`,
        `caused_by ${text}`,
        `destination ${text} not null`,
        `outcome ${text} not null`,
        'delivery_count integer not null',
        `states ${text} not null`,
        `reason ${text}`,
        `error ${text}`,
        'size integer not null',
        `envelope ${text} not null`,
        `body ${bytes} not null`,
        'primary key (conversation_key, stamp, tag)',
      ],
      indexes: { by_age: ['module, stamp'], by_sent: ['sent_key', 'sent_key is not null'] },
    },
    outbox: {
      columns: [
        `id ${serial}`,
        `module ${name} not null`,
        `destination ${name} not null`,
        'due_at bigint not null',
        'created_at bigint not null',
        'size integer not null',
        `envelope ${text} not null`,
        `body ${bytes} not null`,
        `refusal ${text}`,
        `alias ${text}`,
      ],
      indexes: { due: ['module, destination, due_at, id'] },
    },
    containers: {
      columns: [
        `id ${name} not null primary key`,
        `module ${name} not null`,
        `host ${text} not null`,
        `process_space ${text} not null`,
        'pid integer not null',
        'started_at bigint not null',
        'beats bigint not null',
        'beat_at bigint not null',
        `serves ${text} not null`,
        `report ${text}`,
      ],
    },
    // Apart from `containers`, whose rows a peer may delete.
    pulses: {
      columns: [`container ${name} not null primary key`, 'pulses bigint not null', 'pulse_at bigint not null'],
      indexes: { by_age: ['pulse_at'] },
    },
    leases: {
      columns: [
        `module ${name} not null`,
        `name ${name} not null`,
        `holder ${name} not null`,
        'primary key (module, name)',
      ],
    },
    facts: {
      columns: [
        `module ${name} not null`,
        `name ${name} not null`,
        `fact ${text} not null`,
        'primary key (module, name)',
      ],
    },
    migration_names: {
      columns: [
        `module ${name} not null`,
        `file ${name} not null`,
        `digest ${text} not null`,
        `recorded_as ${text} not null`,
        'primary key (module, file)',
      ],
    },
    // The formats that these tables have had. Every release refuses a number that it does not know.
    migrations: { columns: ['version integer not null primary key'] },
  } satisfies Record<string, Table>;
}

export type TableName = keyof ReturnType<typeof definitions>;
export type TableNames = Record<TableName, string>;

export function tableNames(dialect: Dialect, schema: string | undefined): TableNames {
  const names = Object.keys(definitions(dialect.types));
  return Object.fromEntries(names.map((name) => [name, dialect.table(`mdb_${name}`, schema)])) as TableNames;
}

/** The SQL that creates the tables, but for those that are `kept`. */
export function createTables(dialect: Dialect, schema: string | undefined, kept: TableName[] = []): string[] {
  const tables = Object.entries(definitions(dialect.types)) as [TableName, Table][];
  return tables.flatMap(([name, { columns, indexes = {} }]) => {
    if (kept.includes(name)) return [];
    const table = dialect.table(`mdb_${name}`, schema);
    return [
      `create table ${table} (\n  ${columns.join(',\n  ')}\n)${dialect.tableOptions}`,
      ...Object.entries(indexes).map(([suffix, [indexed, where]]) =>
        dialect.createIndex({ name: `mdb_${name}_${suffix}`, table, columns: indexed, where }),
      ),
    ];
  });
}
