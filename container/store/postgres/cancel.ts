import { once } from 'node:events';
import { connect } from 'node:net';
import type { PgClient } from './session';

const CANCEL_REQUEST = 80877102;
const TIMEOUT_MS = 1000;

/**
 * Sends the protocol's own cancel request. Behind a pooler a client's process id is made up, so `pg_cancel_backend`
 * would miss, and only the pooler can find the server that runs the statement.
 */
export async function requestCancel({ host, port, processID, secretKey }: PgClient): Promise<void> {
  const request = Buffer.alloc(16);
  [request.length, CANCEL_REQUEST, processID, secretKey].forEach((word, index) =>
    request.writeInt32BE(word, index * 4),
  );
  const socket = connect(host.startsWith('/') ? { path: `${host}/.s.PGSQL.${port}` } : { host, port });
  socket
    .setTimeout(TIMEOUT_MS, () => socket.destroy())
    .resume()
    .write(request);
  await once(socket, 'close');
}
