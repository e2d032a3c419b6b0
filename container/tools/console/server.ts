import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import type { Observer } from '../../engine/delivery/observer';
import type { Container } from '../../app/container';
import { hasCode, messageOf } from '../../util/failures';
import { admit, isLoopback, type AccessPolicy } from './access';
import { clipError } from './excerpt';
import { json, Refusal, respond, type Reply, type Route } from './http';
import { Monitor } from './monitor';
import { routesOf } from './routes';

export interface ConsoleSettings {
  host: string;
  port: number;
  token?: string | undefined;
}

export interface AdminConsole {
  readonly url: string;
  /** For `Container.start`. */
  observers(module: string): Observer[];
  /** Says why a module does not run the code in its files, or with `undefined` that it does again. */
  outdated(module: string, problem: string | undefined): void;
  close(): Promise<void>;
}

const REQUEST_TIMEOUT_MS = 30_000;
const SAMPLE_EVERY_MS = 5000;
const MAX_CONNECTIONS = 256;
/** The address of a search may have the longest id, escaped. */
const MAX_HEADER_BYTES = 128 * 1024;

const STATUSES: Record<string, number> = {
  MDB_UNDECODABLE: 400,
  MDB_UNSENDABLE: 400,
  MDB_BAD_ARGUMENT: 400,
  MDB_NO_SUCH_BEAN: 404,
  MDB_ILLEGAL_STATE: 409,
  MDB_STOPPED: 503,
};

async function answer(request: IncomingMessage, routes: Map<string, Route>, policy: AccessPolicy): Promise<Reply> {
  const [, path, query] = /^([^?]*)(.*)$/s.exec(request.url!)!;
  const route = routes.get(path!);
  admit(request, route?.open ?? false, policy);
  if (!route) throw new Refusal(404, 'The console has no such page; try /');
  if (route.method !== (request.method === 'HEAD' ? 'GET' : request.method)) {
    throw new Refusal(405, `Use ${route.method}`, { allow: route.method });
  }
  return route.answer(request, new URLSearchParams(query));
}

function failure(error: unknown, log: Log): Reply {
  const body = { error: clipError(messageOf(error)) };
  if (error instanceof Refusal) return { ...json(body, error.status), headers: error.headers };
  const status = error instanceof MdbError ? STATUSES[error.code] : undefined;
  if (status === undefined) log.warn(`The console could not answer a request: ${messageOf(error)}`, { error });
  return json(body, status ?? 500);
}

/** Serves whichever containers `current` gives at the time of a request. With none, the process is not ready. */
export async function openConsole(
  { host, port, token }: ConsoleSettings,
  current: () => readonly Container[],
  log: Log,
): Promise<AdminConsole> {
  const policy = { local: isLoopback(host), token };
  if (!policy.local && !token) {
    throw new MdbError(
      'MDB_ADMIN_TOKEN_REQUIRED',
      `On ${host} the console can be reached from other machines, so it needs a token; set MDB_ADMIN_TOKEN`,
    );
  }
  const monitor = new Monitor(current, log);
  const routes = routesOf(monitor);
  const server = createServer(
    { requestTimeout: REQUEST_TIMEOUT_MS, maxHeaderSize: MAX_HEADER_BYTES },
    (request, response) => {
      void answer(request, routes, policy)
        .catch((error: unknown) => failure(error, log))
        .then((reply) => respond(response, reply));
    },
  );
  server.maxConnections = MAX_CONNECTIONS;
  const shownHost = isIPv6(host) ? `[${host}]` : host;
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    const problem = hasCode(cause, 'EADDRINUSE') ? 'the port is in use' : messageOf(cause);
    const remedy = 'give --admin another address, or 0 for any free port';
    throw new MdbError(
      'MDB_ADMIN_ADDRESS',
      `The console cannot listen on ${shownHost}:${port}: ${problem}; ${remedy}`,
      {
        cause,
      },
    );
  });
  server.on('error', (error) => log.warn(`The console could not take a connection: ${messageOf(error)}`));

  // Also while no page is open, so that one which is opened in an incident has the hour before it.
  const sampling = setInterval(() => monitor.sample(), SAMPLE_EVERY_MS).unref();
  const url = `http://${shownHost}:${(server.address() as AddressInfo).port}/`;
  log.info(`The console is at ${url}`);
  return {
    url,
    observers: (module) => monitor.observers(module),
    outdated: (module, problem) => void (monitor.module(module).outdated = problem),
    async close() {
      clearInterval(sampling);
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
