import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

/** Runs the built `mdb` command to its end. */
export function runMdb(cwd: string, args: string[], env = {}) {
  const main = join(__dirname, '../../dist/container/tools/cli/main.js');
  const options = { cwd, env: { PATH: process.env.PATH, ...env }, timeout: 50_000, maxBuffer: 2 ** 26 };
  return spawnSync(process.execPath, [main, ...args], { ...options, encoding: 'utf8' });
}
