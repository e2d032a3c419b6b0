import type { Dialect } from '../dialect';

/**
 * Format 2, step by step, each under the name that `mdb_additions` records. A step only adds: a table, an index, or a
 * column that may be null. So a release that knows only format 1 goes on working beside this one, and can be rolled
 * back to. A released step is never edited.
 */
export const ADDITIONS: Record<string, (dialect: Dialect) => string[]> = {
  // What history needs of every message. A message that starts a conversation under its own id has nulls here.
  causes: ({ types: { name, text }, createIndex }) => [
    `alter table mdb_inbox add column caused_by ${text}`,
    `alter table mdb_inbox add column conversation ${text}`,
    `alter table mdb_inbox add column conversation_key ${name}`,
    createIndex({
      name: 'mdb_inbox_conversation',
      table: 'mdb_inbox',
      columns: 'conversation_key',
      where: 'conversation_key is not null',
    }),
  ],
  // For `history: full`.
  history: ({ types: { name, text, bytes }, createIndex }) => [
    `create table mdb_history (
  key ${name} not null primary key,
  module ${name} not null,
  stamp bigint not null,
  sent_key ${name},
  inbox_key ${name},
  bean ${text},
  message_id ${text},
  conversation ${text} not null,
  caused_by ${text},
  source ${text} not null,
  outcome ${text} not null,
  delivery_count integer not null,
  states ${text} not null,
  reason ${text},
  error ${text},
  size integer not null,
  envelope ${text} not null,
  body ${bytes} not null
)`,
    createIndex({ name: 'mdb_history_age', table: 'mdb_history', columns: 'module, stamp' }),
    createIndex({ name: 'mdb_history_sent', table: 'mdb_history', columns: 'sent_key', where: 'sent_key is not null' }),
  ],
  // Where a message was sent, if its bean listens on a wildcard.
  destinations: ({ types: { text } }) => [`alter table mdb_inbox add column destination ${text}`],
  // Why the broker last refused a send, for `mdb outbox`.
  refusals: ({ types: { text } }) => [`alter table mdb_outbox add column refusal ${text}`],
  timers: ({ types: { name, text }, createIndex }) => [
    `create table mdb_timers (
  key ${name} not null primary key,
  module ${name} not null,
  schedule_of ${name},
  bean ${name} not null,
  kind integer not null,
  name ${text} not null,
  due_at bigint not null,
  rules ${text},
  info ${text},
  headers ${text},
  next_rule integer not null,
  resume_at bigint,
  firing ${name}
)`,
    createIndex({ name: 'mdb_timers_due', table: 'mdb_timers', columns: 'module, bean, kind, due_at' }),
    createIndex({
      name: 'mdb_timers_schedules',
      table: 'mdb_timers',
      columns: 'schedule_of',
      where: 'schedule_of is not null',
    }),
    `create table mdb_schedule_versions (
  container ${name} not null primary key,
  module ${name} not null,
  digest ${name} not null,
  disabled ${text} not null,
  since bigint not null
)`,
    `create table mdb_rate_limits (
  key ${name} not null primary key,
  version bigint not null,
  starts ${text} not null
)`,
  ],
  // What each descriptor has said of its beans, to recognise what it stored once the descriptor has changed.
  listeners: ({ types: { name, text } }) => [
    `create table mdb_listeners (
  key ${name} not null primary key,
  module ${name} not null,
  bean ${name} not null,
  source ${text} not null,
  settings ${text} not null,
  salted integer not null,
  retired_at bigint,
  successor ${text}
)`,
    `create table mdb_orderings (
  module ${name} not null,
  bean ${name} not null,
  ordering ${text} not null,
  changed_at bigint,
  primary key (module, bean)
)`,
    `alter table mdb_containers add column listeners ${text}`,
    'alter table mdb_containers add column beat_at bigint',
    `alter table mdb_inbox add column audience ${name}`,
  ],
};
