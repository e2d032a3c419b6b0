import type { Socket } from 'node:net';
import { checkHostName, type MysqlConfig } from './driver';

const KEEP_ALIVE_MS = 10_000;

/** mysql2's settings, as far as the container reads them. */
export interface MysqlSettings {
  uri?: string;
  timezone?: string;
  ssl?: unknown;
}

/** mysql2's `timezone`, if the settings or their URL state one: `local`, `Z` or an offset. */
export function statedZone({ uri, timezone }: MysqlSettings): string | undefined {
  const stated = timezone ?? (uri === undefined ? undefined : new URL(uri).searchParams.get('timezone'));
  // In a URL, a plus sign stands for a space.
  return stated?.replace(' ', '+');
}

export function withSockets(given: MysqlSettings, newSocket: () => Socket): object {
  const stream = ({ config }: { config: MysqlConfig }): Socket => {
    const { host, port, socketPath, localAddress } = config;
    if (socketPath) return checkHostName(config, newSocket().connect(socketPath));
    const socket = newSocket().connect({ host, port, localAddress }).setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
    return checkHostName(config, socket);
  };
  // For the settings that bring a `stream` of their own.
  const ssl = typeof given.ssl === 'object' && given.ssl ? { ssl: { verifyIdentity: true, ...given.ssl } } : {};
  return { stream, ...given, ...ssl };
}

export function isHostOnUtc(): boolean {
  const year = new Date().getFullYear();
  return [0, 6].every((month) => new Date(year, month).getTimezoneOffset() === 0);
}
