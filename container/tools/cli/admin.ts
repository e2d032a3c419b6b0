import { InvalidArgumentError, Option, type Command } from 'commander';
import { MdbError } from '../../../beans/errors';
import type { Log } from '../../../beans/log';
import { consoleSettings, parseAddress } from '../../monitoring';
import type { AdminConsole } from '../console/server';
import type { Container } from '../../app/container';

export interface AdminFlags {
  admin?: { host: string | undefined; port: number };
  adminHost?: string;
  adminToken?: string;
}

function parseAdmin(text: string): NonNullable<AdminFlags['admin']> {
  const address = parseAddress(text);
  if (address) return address;
  throw new InvalidArgumentError('Write it as PORT or HOST:PORT, with a port up to 65535.');
}

export function withAdmin(command: Command): Command {
  return command
    .option('--admin <[host:]port>', 'serve the console, probes and metrics; port 0 picks a free one', parseAdmin)
    .option('--admin-host <host>', 'the address for --admin (default: 127.0.0.1); beyond loopback it needs a token')
    .addOption(new Option('--admin-token <token>', 'what the console asks its users for').env('MDB_ADMIN_TOKEN'));
}

/** Loads the console only if the flags ask for it. */
export async function openAdmin(
  { admin, adminHost, adminToken }: AdminFlags,
  current: () => readonly Container[],
  log: Log,
): Promise<AdminConsole | undefined> {
  if (adminHost && (!admin || (admin.host && admin.host !== adminHost))) {
    throw new MdbError('MDB_BAD_ARGUMENT', '--admin-host goes with --admin PORT; give both, or --admin HOST:PORT');
  }
  if (!admin) {
    if (adminToken && adminToken !== process.env.MDB_ADMIN_TOKEN)
      throw new MdbError('MDB_BAD_ARGUMENT', '--admin-token goes with --admin PORT; give both, or neither');
    return undefined;
  }
  const { openConsole } = await import('../console/server.js');
  return openConsole(consoleSettings(admin.host || adminHost, admin.port, adminToken), current, log);
}
