import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MdbError } from '../../../beans/errors';
import { warnOfUnreadEnv } from './env-file';
import { printWarning } from './output';

export const DEFAULT_DESCRIPTOR = './mdb.yaml';

const USUAL_NAMES = ['mdb.yaml', 'mdb.yml', 'mdb.json'];
const DESCRIPTOR_NAME = /\.(ya?ml|json|xml)$/i;

/** A folder stands for the descriptor in it, and the default for the one in the working directory. */
export function locateDescriptor(named: string): string {
  const file = fileOf(named);
  warnOfUnreadEnv(file);
  return file;
}

/** A descriptor that is given as an argument wins over `--descriptor`. */
export function chooseDescriptor(argument: string | undefined, flag: string): string {
  if (argument !== undefined && flag !== DEFAULT_DESCRIPTOR && flag !== argument)
    printWarning(`--descriptor ${flag} is ignored, because ${argument} is given too`);
  return argument ?? flag;
}

function fileOf(named: string): string {
  const path = named === DEFAULT_DESCRIPTOR && !existsSync(named) ? '.' : named;
  if (!existsSync(path) || !statSync(path).isDirectory()) return path;
  const found = USUAL_NAMES.map((name) => join(path, name)).find((file) => existsSync(file));
  if (found) return found;
  const folder = path === '.' ? 'the working directory' : path;
  throw new MdbError(
    'MDB_DESCRIPTOR',
    `There is no mdb.yaml in ${folder}; name the descriptor with --descriptor FILE, or write one with \`mdb init\``,
  );
}

/** Takes a descriptor file from either end of a command's words. After `--descriptor`, every word is the command's. */
export function splitDescriptor(words: string[], flag: string): { descriptor: string; words: string[] } {
  const isFile = (word: string | undefined): boolean => DESCRIPTOR_NAME.test(word ?? '') && existsSync(word!);
  if (flag === DEFAULT_DESCRIPTOR) {
    if (isFile(words[0])) return { descriptor: words[0]!, words: words.slice(1) };
    if (isFile(words.at(-1))) return { descriptor: words.at(-1)!, words: words.slice(0, -1) };
  }
  return { descriptor: flag, words };
}

/** The same for a command with fixed operands, in which the one word too many can only be the descriptor. */
export function splitOperands(
  given: (string | undefined)[],
  operands: number,
  flag: string,
): { descriptor: string; words: string[] } {
  const words = given.filter((word) => word !== undefined);
  if (words.length <= operands) return { descriptor: flag, words };
  const split = splitDescriptor(words, flag);
  if (split.words.length === operands) return split;
  if (flag === DEFAULT_DESCRIPTOR && (existsSync(words.at(-1)!) || DESCRIPTOR_NAME.test(words.at(-1)!)))
    return { descriptor: words.at(-1)!, words: words.slice(0, -1) };
  throw new MdbError('MDB_BAD_ARGUMENT', 'There is one argument too many; put quotes around one that has spaces');
}
