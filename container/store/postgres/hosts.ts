import { hostsOf } from '../../../descriptors/postgres-url';
import type { Opener } from '../knex-internals';
import { messageOf } from '../../util/failures';
import type { PgClient } from './driver';

interface Queryable {
  query(sql: string): Promise<{ rows: { transaction_read_only: string }[] }>;
}

/** Opens connections to whichever of a URL's hosts takes writes, as libpq does for `target_session_attrs=read-write`. */
export class Hosts {
  /** It is tried first, so that a host that has vanished delays only the first connection. */
  private latest: string | undefined;

  async connect(settings: { connectionString?: string }, { open, close }: Opener<PgClient>): Promise<PgClient> {
    const hosts = hostsOf(settings.connectionString ?? '');
    if (hosts.length < 2) return open(settings);
    const failures: { address: string; error: unknown }[] = [];
    for (const { address, url } of hosts.sort((a, b) => +(b.url === this.latest) - +(a.url === this.latest))) {
      let client: PgClient | undefined;
      try {
        client = await open({ ...settings, connectionString: url });
        const { rows } = await (client as unknown as Queryable).query('show transaction_read_only');
        if (rows[0]!.transaction_read_only === 'on') throw new Error('it is read-only');
        this.latest = url;
        return client;
      } catch (error) {
        if (client) void close(client).catch(() => {});
        failures.push({ address, error });
      }
    }
    const reasons = failures.map(({ address, error }) => `${address}: ${messageOf(error)}`).join('; ');
    throw new Error(`none of the hosts takes writes (${reasons})`, { cause: failures[0]!.error });
  }
}
