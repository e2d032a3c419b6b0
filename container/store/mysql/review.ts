import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import { locate } from '../../../descriptors';
import type { ModuleModel } from '../../../descriptors/model';
import { read, type Database } from '../database';
import { MAX_NAME_LENGTH } from './dialect';

export interface Server {
  /** The database that holds the `mdb_` tables. */
  name: string;
  /** `max_allowed_packet` */
  packet: number;
  /** `innodb_flush_log_at_trx_commit` */
  flushing: number;
}

const MAX_TABLES_NAMED = 10;

const WITHOUT_ROLLBACK = `select table_name as name, tables.engine as kind
  from information_schema.tables as tables join information_schema.engines as engines on engines.engine = tables.engine
  where table_schema = ? and table_type <> 'SEQUENCE' and engines.transactions <> 'YES' order by table_name`;

const WITH_LOOSE_COLLATION = `select table_name as name, collation_name as kind from information_schema.columns
  where table_schema = ? and left(table_name, 4) = 'mdb_' and column_name = 'module'
  and collation_name not in ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin') order by table_name`;

interface Table {
  name: string;
  /** Its engine or its collation. */
  kind: string;
}

function listed(tables: Table[]): string {
  const named = tables.slice(0, MAX_TABLES_NAMED).map(({ name, kind }) => `${name} (${kind})`);
  return named.join(', ') + (tables.length > MAX_TABLES_NAMED ? ' and more' : '');
}

/** Refuses a module whose promise this server could not keep, and warns of what would break it for some messages. */
export async function review(database: Database, server: Server, model: ModuleModel, log: Log): Promise<void> {
  const where = locate(model.datasource.origin);
  const refuse = (problem: string): never => {
    throw new MdbError('MDB_UNSUPPORTED', `${where}: ${problem}`);
  };

  const names = model.beans.flatMap((bean) => [bean.id, ...(bean.kind === 'message-driven' ? bean.destinations : [])]);
  const long = [model.name, ...names].find((name) => [...name].length > MAX_NAME_LENGTH);
  if (long) refuse(`on MySQL, a name can have ${MAX_NAME_LENGTH} characters; shorten ${long}`);

  const find = (sql: string): Promise<Table[]> => read(database, 'upkeep', { sql, values: [server.name] });
  const loose = await find(WITH_LOOSE_COLLATION);
  if (loose.length > 0) {
    refuse(
      `these tables of the container's could take two names for one: ${listed(loose)}; convert each with ALTER TABLE ... ` +
        'CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin (MySQL 8.0.17 or later) or utf8mb4_nopad_bin (MariaDB)',
    );
  }

  const tables = await find(WITHOUT_ROLLBACK);
  const remedy = 'convert each with ALTER TABLE ... ENGINE = InnoDB';
  const own = tables.filter(({ name }) => name.startsWith('mdb_'));
  if (own.length > 0) refuse(`these tables of the container's cannot roll back: ${listed(own)}; ${remedy}`);
  if (tables.length > 0) {
    log.warn(
      `These tables cannot roll back: ${listed(tables)}. A delivery that writes to one and fails becomes a dead letter, ` +
        `and one that is cut off by a crash or a timeout writes to it again; ${remedy}`,
    );
  }

  if (server.flushing === 0 || server.flushing === 2) {
    log.warn(
      `innodb_flush_log_at_trx_commit is ${server.flushing}, so a crash of the database can lose the work of ` +
        'acknowledged messages; set it to 1',
    );
  }
  if (model.broker.maxMessageBytes > server.packet) {
    log.warn(
      `A message over the database's max_allowed_packet of ${server.packet} bytes cannot be sent, retried or made a ` +
        'dead letter; raise that setting on the server, or lower broker.maxMessageSize to it',
    );
  }
}
