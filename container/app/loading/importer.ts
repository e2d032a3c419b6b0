import { join, resolve, sep } from 'node:path';
import { runningVitest } from '../../util/vitest';
import { currentHost, isUnreadable, type Exports, type Importer } from './host';
import type { Jiti, LoaderOptions } from './own-loader';

export type { Exports, Importer };

declare const jest: unknown;

function ownLoader(options: LoaderOptions): Jiti {
  return (require('./own-loader') as typeof import('./own-loader')).createLoader(options);
}

/**
 * Loads `.ts` and `.js`, ESM and CommonJS, with no build step. The host loads every file that it can, so that a bean
 * shares its modules, and their mocks, with the code that deployed it. Only the others are compiled here.
 */
export function createImporter(): Importer {
  const vitest = runningVitest();
  if (vitest) {
    // Vitest leaves an installed package's files to Node, unless they are asked for with `?inline`.
    const bridge = `${join(__dirname, 'vitest-import.mjs')}?inline`;
    return async (path) => (await vitest.vi.importActual<{ load: Importer }>(bridge)).load(path);
  }
  const host = currentHost();
  let loader: Jiti | undefined;
  return async (path) => {
    try {
      if (host.reads(path)) return await host.import(path);
    } catch (error) {
      if (!isUnreadable(error)) throw error;
    }
    loader ??= ownLoader({ host });
    // jest's sandbox never has `import()` for jiti's code.
    return typeof jest === 'undefined' ? loader.import<Exports>(path) : (loader(path) as Exports);
  };
}

/**
 * Loads the application's files afresh each time it is reset. Node never forgets an ES module, so these go through
 * `require`, which rules out top-level `await`.
 */
export class ReloadingImporter {
  /** Every application file that has been loaded or tried. */
  readonly files = new Set<string>();
  private loader: Jiti | undefined;
  private readonly ownFolder = resolve(__dirname, '../../..') + sep;

  readonly load: Importer = async (path) => {
    this.files.add(path);
    try {
      return (this.loader ??= ownLoader({ onTsconfig: (tsconfig) => this.files.add(tsconfig) }))(path) as Exports;
    } finally {
      for (const file of Object.keys(require.cache)) {
        if (!file.startsWith(this.ownFolder) && !file.includes(`${sep}node_modules${sep}`)) this.files.add(file);
      }
    }
  };

  reset(): void {
    this.loader = undefined;
    for (const file of this.files) delete require.cache[file];
  }
}
