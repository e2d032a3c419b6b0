import { join, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import vm from 'node:vm';
import { runningVitest } from '../../util/vitest';
import type { Jiti } from './own-loader';

export type Exports = Record<string, unknown>;
export type Importer = (path: string) => Promise<Exports>;

// jest gives this to every module that it loads. An environment variable would also be seen by child processes.
declare const jest: unknown;

const UNREADABLE = new Set([
  'ERR_REQUIRE_ESM',
  'ERR_UNKNOWN_FILE_EXTENSION',
  'ERR_UNSUPPORTED_NODE_MODULES_TYPE_STRIPPING',
]);
const UNRESOLVED = new Set(['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND', 'ERR_UNSUPPORTED_DIR_IMPORT']);

function ownLoader(onTsconfig?: (file: string) => void): Jiti {
  return (require('./own-loader') as typeof import('./own-loader')).createLoader(onTsconfig);
}

/** The process runs TypeScript already: through tsx or ts-node, or by Node's own type stripping. */
function runsTypeScript(): boolean {
  const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
  return /\.[cm]?ts$/.test(process.argv[1] ?? '') || '.ts' in require.extensions || /\b(tsx|ts-node)\b/.test(flags);
}

/** `fallback` takes the files that `host` has no way to read. An error of the file's own stands. */
function orElse(host: Importer, fallback: Importer, alsoOn?: ReadonlySet<string>): Importer {
  return (path) =>
    host(path).catch((error: unknown) => {
      const { name, code = '' } = Object(error) as { name?: string; code?: string };
      if (name === 'SyntaxError' || UNREADABLE.has(code) || alsoOn?.has(code)) return fallback(path);
      throw error;
    });
}

/**
 * Loads `.ts` and `.js`, ESM and CommonJS, with no build step. Where a test runner or a TypeScript loader is at work,
 * the files go through it, so that a bean shares its modules, and their mocks, with the code that deployed it.
 */
export function createImporter(): Importer {
  let loader: Jiti | undefined;
  const own = (): Jiti => (loader ??= ownLoader());
  const imported: Importer = (path) => import(pathToFileURL(path).href) as Promise<Exports>;

  const vitest = runningVitest();
  if (vitest) {
    // Vitest leaves an installed package's files to Node, unless they are asked for with `?inline`.
    const bridge = `${join(__dirname, 'vitest-import.mjs')}?inline`;
    return async (path) => (await vitest.vi.importActual<{ load: Importer }>(bridge)).load(path);
  }
  if (typeof jest !== 'undefined') {
    // Its sandbox has `import()` only under --experimental-vm-modules, and never for jiti's code.
    const host: Importer = 'SourceTextModule' in vm ? imported : async (path) => module.require(path) as Exports;
    return orElse(host, async (path) => own()(path) as Exports);
  }
  const compiled: Importer = (path) => own().import<Exports>(path);
  // Type stripping knows neither aliases nor imports without an extension.
  return runsTypeScript() ? orElse(imported, compiled, UNRESOLVED) : compiled;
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
      return (this.loader ??= ownLoader((tsconfig) => this.files.add(tsconfig)))(path) as Exports;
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
