import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { MdbError } from '../../../beans/errors';

/** Contents by relative path. */
export type Files = Map<string, string>;

/** Leaves alone a file that exists. Returns a line about each. */
export function writeNewFiles(folder: string, files: Files): string[] {
  return [...files].map(([name, content]) => {
    const file = join(folder, name);
    try {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content, { flag: 'wx' });
      return `wrote ${file}`;
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (code === 'EEXIST' && syscall === 'open') return `kept  ${file}, which exists`;
      throw new MdbError('MDB_CANNOT_WRITE', `${file} cannot be written (${code}); choose another folder`, {
        cause: error,
      });
    }
  });
}

/** The folder's name, in a form that suits a module and an npm package. */
export function projectName(folder: string): string {
  const words = basename(resolve(folder))
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .match(/[a-z\d]+/g);
  return words?.join('-').slice(0, 64) ?? 'app';
}

/** The lines that every new mdb.yaml starts with, after its name. */
export function connectionLines(name: string): string {
  return `broker: \${BROKER_URL:-embedded}\ndatasource: \${DATABASE_URL:-sqlite:${name}.db}`;
}

export const SCHEMA_LINE = '# yaml-language-server: $schema=./node_modules/mdb-container/docs/mdb.schema.json';
