import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { formatProblem, inspectDescriptor } from '../../../descriptors';
import { runMdb } from '../../support/mdb-command';

const folders = [];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A scratch folder with these files in it. */
export function folderWith(files) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'mdb-descriptor-')));
  folders.push(folder);
  for (const [name, content] of Object.entries<string | Buffer>(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Reads the first of these files. Problems come as lines, without the folder. */
export function inspect(files, options = {}) {
  const folder = folderWith(files);
  const file = join(folder, Object.keys(files)[0]);
  const { model, problems } = inspectDescriptor(file, { variables: {}, modules: false, ...options });
  const lines = (severity) =>
    problems.filter((p) => p.severity === severity).map((p) => formatProblem(p).replaceAll(`${folder}/`, ''));
  const beans: Record<string, any> = Object.fromEntries(model.beans.map((bean) => [bean.name, bean])); // eslint-disable-line @typescript-eslint/no-explicit-any
  return { folder, model, beans, errors: lines('error'), warnings: lines('warning') };
}

/** Java files by path, in which a file's text starts on line 2. */
export function javaFiles(module, classes, imports) {
  return Object.fromEntries(
    Object.entries(classes).map(([path, text]) => [
      `${module}/src/main/java/${path}.java`,
      `package ${path.split('/').slice(0, -1).join('.')}; ${imports}\n${text}`,
    ]),
  );
}

/** Runs mdb import on these files, and reads what it wrote. */
export function imported(files, variables = {}) {
  const folder = folderWith(Object.fromEntries(Object.entries(files).map(([name, text]) => [`shop/${name}`, text])));
  const { status, stdout, stderr } = runMdb(folder, ['import', 'shop', '--out', 'port']);
  expect([status, stderr]).toEqual([0, '']);
  const file = join(folder, 'port/mdb.yaml');
  const { model, problems } = inspectDescriptor(file, { variables });
  return {
    folder,
    file,
    model,
    beans: Object.fromEntries(model.beans.map((bean) => [bean.name, bean])),
    problems: problems.map(formatProblem),
    report: stdout,
    read: (name) => readFileSync(join(folder, 'port', name), 'utf8'),
  };
}

export const containing = (...parts) => parts.map((part) => expect.stringContaining(part));

/** Type-checks a folder against the built package, as if it were installed there. */
export function typeErrors(folder, args) {
  const root = join(__dirname, '../../..');
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/mdb-container'));
  symlinkSync(join(root, 'node_modules/@types'), join(folder, 'node_modules/@types'));
  return spawnSync(process.execPath, [require.resolve('typescript/bin/tsc'), ...args], {
    cwd: folder,
    encoding: 'utf8',
  }).stdout;
}
