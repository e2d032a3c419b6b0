import type { Command } from 'commander';
import { writeNewFiles } from '../scaffold/files';
import { starterFiles } from '../scaffold/starter';
import { writeManifest } from '../scaffold/manifest';
import { print } from './output';

function init(folder: string): void {
  const files = starterFiles(folder);
  print([writeManifest(folder), ...writeNewFiles(folder, files)].join('\n'));
  print(`\nNext${folder === '.' ? '' : `, in ${folder}`}:
  npm install
  npm test
  npm start
and from a second terminal:
  npx mdb send /queue/orders '{"id":"A1","total":25}'`);
}

export function registerInit(program: Command): void {
  program
    .command('init')
    .description('write a small working project, with a bean, a migration and a jest test')
    .argument('[folder]', 'where to write', '.')
    .action(init);
}
