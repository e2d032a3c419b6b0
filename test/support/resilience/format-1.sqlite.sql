-- Format 1, as a container stored it. Never edit: every later release must open and finish this.
create table if not exists mdb_migrations (version integer not null primary key);
insert into mdb_migrations (version) values (1);
create table mdb_inbox (
  key text not null primary key,
  module text not null,
  bean text not null,
  state text not null,
  source text not null,
  stamp bigint not null,
  message_id text,
  envelope text,
  body blob,
  received_at bigint,
  due_at bigint,
  owner text,
  attempts integer,
  deferrals integer,
  timeouts integer,
  orphanings integer,
  reason text,
  error text,
  sequence_key text,
  sequence bigint
);
create index mdb_inbox_state on mdb_inbox (module, bean, state, source, stamp);
create index mdb_inbox_due on mdb_inbox (module, bean, due_at, stamp) where due_at is not null;
create index mdb_inbox_owner on mdb_inbox (owner) where owner is not null;
create index mdb_inbox_sequence on mdb_inbox (sequence_key, state, sequence) where sequence_key is not null;
create table mdb_outbox (
  id integer primary key autoincrement,
  module text not null,
  destination text not null,
  due_at bigint not null,
  created_at bigint not null,
  size integer not null,
  envelope text not null,
  body blob not null
);
create index mdb_outbox_due on mdb_outbox (module, destination, due_at, id);
create table mdb_once (
  key text not null primary key,
  message_key text not null,
  module text not null,
  recorded_at bigint not null,
  result text not null
);
create index mdb_once_age on mdb_once (module, recorded_at);
create table mdb_sequences (
  key text not null primary key,
  module text not null,
  bean text not null,
  fields text not null,
  by_arrival integer not null,
  next bigint not null,
  moved_at bigint not null
);
create table mdb_containers (
  id text not null primary key,
  module text not null,
  host text not null,
  pid integer not null,
  beats bigint not null
);
create table mdb_leases (
  module text not null,
  name text not null,
  owner text not null,
  primary key (module, name)
);
create table mdb_migration_names (
  module text not null,
  file text not null,
  digest text not null,
  recorded_as text not null,
  primary key (module, file)
);
create table mdb_pauses (
  module text not null,
  bean text not null,
  paused integer not null,
  primary key (module, bean)
);
insert into mdb_inbox (key, module, bean, state, source, stamp, message_id)
  values ('65b1c66f6e655a91c16691bb043d0355', 'shop', 'Orders', 'done', '/queue/orders', 1798235166863000, 'done');
insert into mdb_inbox (key, module, bean, state, source, stamp, message_id)
  values ('8806ee652031c610f4b612795104dae3', 'shop', 'Lines', 'done', '/queue/lines', 1798235166951000, 'line 1');
insert into mdb_inbox (key, module, bean, state, source, stamp, message_id, envelope, body, received_at, due_at, attempts, deferrals, timeouts, orphanings, reason, error)
  values ('e64322696e675612765607118b0897d9', 'shop', 'Orders', 'waiting', '/queue/orders', 1798235166964000, 'waiting', '{"destination":"/queue/orders","headers":{"message-id":"ID:EL2LgdJLkvaeH4NW-2","content-type":"text/plain;charset=utf-8","mdb-id":"waiting","timestamp":"1798235166805","destination":"/queue/orders"},"binary":false,"brokerId":"ID:EL2LgdJLkvaeH4NW-2"}', x'77616974696e67', 1798235166844, 1798235226964, 1, 0, 0, 0, 'try later', 'Error: try later');
insert into mdb_inbox (key, module, bean, state, source, stamp, message_id, envelope, body, received_at, attempts, deferrals, timeouts, orphanings, sequence_key, sequence)
  values ('8806ee652033f0422b49f591a04e65bc', 'shop', 'Lines', 'waiting', '/queue/lines', 1798235167000001, 'line 3', '{"destination":"/queue/lines","headers":{"message-id":"ID:EL2LgdJLkvaeH4NW-4","content-type":"text/plain;charset=utf-8","line":"x","n":"3","mdb-id":"line 3","timestamp":"1798235166829","destination":"/queue/lines"},"binary":false,"brokerId":"ID:EL2LgdJLkvaeH4NW-4"}', x'6c696e652033', 1798235166879, 0, 0, 0, 0, 'fe2f60d388ff48389d81ce970728d3cd', 3);
insert into mdb_inbox (key, module, bean, state, source, stamp, message_id, envelope, body, received_at, attempts, deferrals, timeouts, orphanings, reason)
  values ('65b1c6656164687dc30500d356daec8a', 'shop', 'Orders', 'dead', '/queue/orders', 1798235167000000, 'dead', '{"destination":"/queue/orders","headers":{"message-id":"ID:EL2LgdJLkvaeH4NW-5","content-type":"text/plain;charset=utf-8","mdb-id":"dead","timestamp":"1798235166812","destination":"/queue/orders"},"binary":false,"brokerId":"ID:EL2LgdJLkvaeH4NW-5"}', x'64656164', 1798235166882, 1, 0, 0, 0, 'refused');
insert into mdb_outbox (module, destination, due_at, created_at, size, envelope, body)
  values ('shop', '/queue/orders', 1798235226853, 1798235166855, 122, '{"headers":{"content-type":"text/plain;charset=utf-8","mdb-id":"unsent","timestamp":"1798235166853"},"binary":false}', x'756e73656e74');
insert into mdb_once (key, message_key, module, recorded_at, result)
  values ('c7d827fcee299f1b1ba37192b19f4c3e', 'e64322696e675612765607118b0897d9', 'shop', 1798235166938, '{"value":"charged before"}');
insert into mdb_sequences (key, module, bean, fields, by_arrival, next, moved_at)
  values ('fe2f60d388ff48389d81ce970728d3cd', 'shop', 'Lines', '["x"]', 0, 2, 1798235166997);
insert into mdb_pauses (module, bean, paused)
  values ('shop', 'Resting', 1);
