import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { MdbError } from '../../../beans/errors';
import { projectName, writeNewFiles } from './files';

type Section = Record<string, string>;

interface Manifest {
  version?: string;
  scripts?: Section;
  dependencies?: Section;
  devDependencies?: Section;
}

const PACKAGE = 'mdb-container';
const TOOLS = ['@types/jest', 'jest', 'ts-jest', 'typescript'];

/** Writes package.json, or adds to an existing one what it lacks. Returns a line that says which. */
export function writeManifest(folder: string): string {
  const file = join(folder, 'package.json');
  const ownFile = require.resolve(`${PACKAGE}/package.json`);
  const own = read(ownFile);
  const exists = existsSync(file);
  const manifest: Manifest = exists ? read(file) : ({ name: projectName(folder), private: true } as Manifest);
  const before = JSON.stringify(manifest);

  const lacks = (name: string): boolean => !manifest.dependencies?.[name] && !manifest.devDependencies?.[name];
  const scripts = (manifest.scripts ??= {});
  scripts.start ??= 'mdb run';
  if (!scripts.test || scripts.test.includes('no test specified')) scripts.test = 'jest';
  if (lacks(PACKAGE)) (manifest.dependencies ??= {})[PACKAGE] = sourceOf(dirname(ownFile)) ?? `^${own.version}`;
  const versions = { ...own.dependencies, ...own.devDependencies };
  for (const tool of TOOLS.filter(lacks)) (manifest.devDependencies ??= {})[tool] = versions[tool]!;

  const text = `${JSON.stringify(manifest, null, 2)}\n`;
  if (!exists) return writeNewFiles(folder, new Map([['package.json', text]]))[0]!;
  if (JSON.stringify(manifest) === before) return `kept  ${file}, which exists`;
  writeFileSync(file, text);
  return `added scripts and dependencies to ${file}`;
}

/** Where this copy of the package came from, which may be a checkout, a tarball or git and not the registry. */
function sourceOf(root: string): string | undefined {
  if (basename(dirname(root)) !== 'node_modules') return `file:${root}`;
  const host = resolve(root, '../..');
  if (!existsSync(join(host, 'package.json'))) return undefined;
  const source = read(join(host, 'package.json')).dependencies?.[PACKAGE];
  return source?.startsWith('file:') ? `file:${resolve(host, source.slice('file:'.length))}` : source;
}

function read(file: string): Manifest {
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(file))) as Manifest;
  } catch (cause) {
    throw new MdbError('MDB_CANNOT_WRITE', `${file} is not valid JSON; correct it, or choose another folder`, {
      cause,
    });
  }
}
