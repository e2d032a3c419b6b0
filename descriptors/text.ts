import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Origin } from './model';
import { unreadable } from './problems';

const MAX_FILE_MB = 4;

/** `namedAt` is where to point if the file is missing. */
export function readBytes(file: string, namedAt: Origin): Buffer {
  let cause: string;
  let remedy = 'check the path, or write a descriptor with mdb init';
  try {
    const stats = statSync(file);
    if (stats.isFile() && stats.size <= MAX_FILE_MB * 2 ** 20) return readFileSync(file);
    cause = stats.isFile() ? `is larger than ${MAX_FILE_MB} MB` : 'is not a file';
    remedy = stats.isFile() ? 'split the module' : `name the descriptor itself, such as ${join(file, 'mdb.yaml')}`;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    cause = code === 'ENOENT' ? 'does not exist' : `cannot be read (${code})`;
  }
  throw unreadable(namedAt, `${namedAt.file === file ? 'the descriptor' : file} ${cause}`, remedy);
}

export function decode(file: string, bytes: Buffer, encoding: string = 'UTF-8'): string {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw unreadable({ file }, `the file cannot be read as ${encoding} text`, 'save it with the encoding UTF-8');
  }
}
