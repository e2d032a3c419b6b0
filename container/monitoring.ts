import { MdbError } from '../beans/errors';
import type { Log } from '../beans/log';
import { quote } from '../descriptors/problems';
import type { Observer } from './engine/delivery/observer';
import type { Overrides } from './app/blueprint';
import type { Container } from './app/container';
import { ambient } from './transactions/scope';
import { anyValue, optionCheck } from './util/options';
import type { ConsoleSettings } from './tools/console/server';

export interface Monitoring {
  adminUrl: string | undefined;
  observers: Observer[];
  close(): Promise<void>;
}

const checkAdmin = optionCheck({ host: anyValue, port: anyValue, token: anyValue });

/** `PORT`, `HOST:PORT` or `[IPV6]:PORT`. */
export function parseAddress(text: string): { host: string | undefined; port: number } | undefined {
  const [, bracketed, host = bracketed, port] = /^(?:(?:\[(.+)\]|([^:]*)):)?(\d+)$/.exec(text.trim()) ?? [];
  return port !== undefined && Number(port) <= 65535 ? { host, port: Number(port) } : undefined;
}

/** An empty host or token, as from an unset shell variable, must not open the console to all. */
export function consoleSettings(host: string | undefined, port: number, token: string | undefined): ConsoleSettings {
  return { host: host || '127.0.0.1', port, token: token?.trim() || undefined };
}

function settingsOf(admin: Exclude<Overrides['admin'], false | undefined>): ConsoleSettings {
  const given: { host?: string; port: number | string; token?: string } =
    typeof admin === 'object' ? admin : { port: admin };
  checkAdmin('admin', given);
  const address = parseAddress(String(given.port));
  if (address)
    return consoleSettings(given.host ?? address.host, address.port, given.token ?? process.env.MDB_ADMIN_TOKEN);
  throw new MdbError(
    'MDB_BAD_ARGUMENT',
    `The port of admin is ${quote(given.port)}; give a port up to 65535, 'HOST:PORT', or { host, port, token }`,
  );
}

/** Honours `admin` and `registry` for one module. The console and prom-client load only if they are asked for. */
export function startMonitoring(
  { admin, registry }: Pick<Overrides, 'admin' | 'registry'>,
  module: string,
  current: () => readonly Container[],
  log: Log,
): Promise<Monitoring> {
  // A bean may deploy a module, whose server must not inherit that bean's transaction.
  return ambient.exit(async () => {
    const settings =
      admin === undefined || admin === null || admin === false || admin === '' ? undefined : settingsOf(admin);
    const share =
      registry &&
      (require('./tools/console/registry') as typeof import('./tools/console/registry')).joinRegistry(
        registry,
        module,
        current,
        log,
      );
    try {
      const server =
        settings &&
        (await (require('./tools/console/server') as typeof import('./tools/console/server')).openConsole(
          settings,
          current,
          log,
        ));
      let closing: Promise<void> | undefined;
      return {
        adminUrl: server?.url,
        observers: [...(server?.observers(module) ?? []), ...(share ? [share.observer] : [])],
        close: () => (closing ??= Promise.all([share?.leave(), server?.close()]).then(() => {})),
      };
    } catch (error) {
      share?.leave();
      throw error;
    }
  });
}
