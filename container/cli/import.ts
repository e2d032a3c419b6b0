import { join } from 'node:path';
import type { Command } from 'commander';
import { formatProblem, inspectDescriptor } from '../../descriptors';
import { writeNewFiles } from '../scaffold/files';
import { portFiles } from '../scaffold/port';
import { compileSelector } from '../selector';
import { print } from './output';

function importEjbJar(file: string, { out }: { out: string }): void {
  for (const line of writeNewFiles(out, portFiles(file, out))) print(line);
  const { problems } = inspectDescriptor(join(out, 'mdb.yaml'), { checkSelector: compileSelector });
  if (problems.length > 0) print('');
  for (const problem of problems) print(`${problem.severity}: ${formatProblem(problem)}`);
  print('\nNext: confirm the destinations in mdb.yaml, port each bean, and run mdb check.');
}

export function registerImport(program: Command): void {
  program
    .command('import')
    .description('write an mdb.yaml and bean skeletons for an ejb-jar.xml, overwriting nothing')
    .argument('<ejb-jar.xml>', 'the Java descriptor, which stays in use, unchanged')
    .option('--out <folder>', 'where to write', '.')
    .action(importEjbJar);
}
