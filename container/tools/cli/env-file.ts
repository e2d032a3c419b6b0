import { readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import type { Command } from 'commander';
import { MdbError } from '../../../beans/errors';
import { inspectDescriptor } from '../../../descriptors';
import { isFile } from '../../../descriptors/code';
import type { Settings } from '../../../descriptors/layer';
import { listOf } from '../../../descriptors/problems';
import { unsetVariables } from '../../../descriptors/variables';
import { messageOf } from '../../util/failures';
import { printWarning } from './output';

/** The files that have been read, or warned of. */
const dealtWith = new Set<string>();

function readEnvFile(file: string): Record<string, string> {
  try {
    return parseEnv(new TextDecoder().decode(readFileSync(file))) as Record<string, string>;
  } catch (cause) {
    throw new MdbError('MDB_BAD_ARGUMENT', `Cannot read the --env-file ${file}: ${messageOf(cause)}`, { cause });
  }
}

/** As with Node's own flag, a later file wins over an earlier one, and the process's environment over both. */
export function withEnvFile(program: Command): Command {
  const description = 'read variables from a file such as .env; may be repeated';
  return program
    .configureHelp({ showGlobalOptions: true })
    .option('--env-file <file>', description, (file: string, files: string[] = []) => [file, ...files])
    .hook('preSubcommand', () => {
      for (const file of program.opts<{ envFile?: string[] }>().envFile ?? []) {
        for (const [name, value] of Object.entries(readEnvFile(file))) process.env[name] ??= value;
        dealtWith.add(resolve(file));
      }
    });
}

/** Other tools read `.env` by themselves, so a user may well think that this one has. */
export function warnOfUnreadEnv(descriptor: string): void {
  for (const file of [resolve(dirname(descriptor), '.env'), resolve('.env')]) {
    if (dealtWith.has(file) || !isFile(file)) continue;
    const missed = missedBy(descriptor, file);
    if (!missed) continue;
    dealtWith.add(file);
    const name = relative('.', file);
    printWarning(`${name} was not read, and ${missed} add --env-file ${name}`);
  }
}

/** The cause and the start of the remedy, if the descriptor has done without the file. */
function missedBy(descriptor: string, envFile: string): string | undefined {
  let written: Settings | undefined;
  let offered: Record<string, string> = {};
  try {
    ({ written } = inspectDescriptor(descriptor, { modules: false }));
    offered = readEnvFile(envFile);
  } catch {
    // The command reports a descriptor that cannot be read, and nobody asked for the other file.
  }
  if (!written) return undefined;
  const names = new Set([
    ...unsetVariables(written.datasource, process.env),
    ...unsetVariables(written, process.env).filter((name) => offered[name]),
  ]);
  if (names.size > 0)
    return `the descriptor has only its own default, if any, for ${listOf([...names], 'and')}; to read it,`;
  if (written.datasource) return undefined;
  return 'with no datasource the default is a SQLite file; for another, write datasource: ${DATABASE_URL} and';
}
