import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MdbError } from '../../../beans/errors';
import { warnOfUnreadEnv } from './env-file';

export const DEFAULT_DESCRIPTOR = './mdb.yaml';

const USUAL_NAMES = ['mdb.yaml', 'mdb.yml', 'mdb.json'];
const DESCRIPTOR_NAME = /\.(ya?ml|json|xml)$/i;

/** A folder stands for the descriptor in it, and the default for the one in the working directory. */
export function locateDescriptor(named: string): string {
  const file = fileOf(named);
  warnOfUnreadEnv(file);
  return file;
}

/** The descriptor is named by the last argument or by `--descriptor`. */
export function chooseDescriptor(argument: string | undefined, flag: string): string {
  if (argument === undefined || flag === DEFAULT_DESCRIPTOR || flag === argument) return argument ?? flag;
  throw new MdbError(
    'MDB_BAD_ARGUMENT',
    `--descriptor ${flag} and the argument ${argument} both name the descriptor; keep one`,
  );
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

interface Split {
  descriptor: string;
  words: string[];
}

/** For a command with fixed operands. The word after them is the descriptor. */
export function splitOperands(given: (string | undefined)[], operands: number, flag: string): Split {
  const words = given.filter((word) => word !== undefined);
  if (words.length > operands && !DESCRIPTOR_NAME.test(words[operands]!)) {
    const remedy = "put quotes around one that has spaces, and give a module's folder to --descriptor";
    throw new MdbError('MDB_BAD_ARGUMENT', `There is one argument too many; ${remedy}`);
  }
  return { descriptor: chooseDescriptor(words[operands], flag), words: words.slice(0, operands) };
}

/**
 * For a command with up to `most` operands. Its last word is also the descriptor if it ends as a descriptor's name
 * does, unless `--descriptor` is given.
 */
export function splitDescriptor(given: (string | undefined)[], flag: string, most: number = Infinity): Split {
  const words = given.filter((word) => word !== undefined);
  const named = flag === DEFAULT_DESCRIPTOR && DESCRIPTOR_NAME.test(words.at(-1) ?? '');
  return splitOperands(words, named ? words.length - 1 : most, flag);
}
