import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import vm from 'node:vm';
import type { Projects } from './tsconfig';

export type Exports = Record<string, unknown>;
export type Importer = (path: string) => Promise<Exports>;

/** What loads the modules of the code that deploys: Node, with any TypeScript loader that it was given, or jest. */
export interface Host {
  /** Whether the host may have this file among its modules, now or later. */
  reads(path: string): boolean;
  require(path: string): Exports;
  import: Importer;
}

// jest gives this to every module that it loads. An environment variable would also be seen by child processes.
declare const jest: unknown;

/** The codes of Node's module loader. It knows neither aliases nor imports without an extension, for example. */
const LOADER_CODE = /^(MODULE_|ERR_(MODULE|REQUIRE|IMPORT|PACKAGE|UNSUPPORTED|UNKNOWN_FILE|INVALID_MODULE)_)/;

/** Whether the host could not read a file or link its imports, as opposed to an error that the file's code threw. */
export function isUnreadable(error: unknown): boolean {
  const { name, code = '' } = Object(error) as { name?: string; code?: string };
  return name === 'SyntaxError' || LOADER_CODE.test(code);
}

/** The process runs TypeScript already: through tsx or ts-node, or by Node's own type stripping. */
function runsTypeScript(): boolean {
  const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
  return /\.[cm]?ts$/.test(process.argv[1] ?? '') || '.ts' in require.extensions || /\b(tsx|ts-node)\b/.test(flags);
}

function isInModulePackage(path: string): boolean {
  const folder = dirname(path);
  const manifest = join(folder, 'package.json');
  if (existsSync(manifest)) return /"type"\s*:\s*"module"/.test(readFileSync(manifest, 'utf8'));
  return folder !== path && isInModulePackage(folder);
}

/** Whether this TypeScript file is written for Node's type stripping, and not for tsc. */
function isForNode(path: string, projects: () => Projects): boolean {
  if (!path.endsWith('.mts') && !(path.endsWith('.ts') && isInModulePackage(path))) return false;
  const { file, options } = projects().of(path);
  const { erasableSyntaxOnly, allowImportingTsExtensions, rewriteRelativeImportExtensions } = options;
  return Boolean(!file || erasableSyntaxOnly || allowImportingTsExtensions || rewriteRelativeImportExtensions);
}

export function currentHost(): Host {
  const required = (path: string): Exports => module.require(path) as Exports;
  const imported: Importer = (path) => import(pathToFileURL(path).href) as Promise<Exports>;
  if (typeof jest !== 'undefined') {
    // Its sandbox has `import()` only under --experimental-vm-modules.
    const load: Importer = 'SourceTextModule' in vm ? imported : async (path) => required(path);
    return { reads: () => true, require: required, import: load };
  }
  const typeScript = runsTypeScript();
  let known: Projects | undefined;
  const projects = (): Projects => (known ??= new (require('./tsconfig') as typeof import('./tsconfig')).Projects());
  let loaded: Set<string> | undefined;
  const hasLoaded = (path: string): boolean =>
    (loaded ??= (require('./es-modules') as typeof import('./es-modules')).loadedEsModules()).has(realpathSync(path));
  // A Node that strips types lets a JavaScript program import TypeScript too.
  const strips = Boolean((process.features as { typescript?: unknown }).typescript);
  return {
    reads: (path) =>
      typeScript || !/\.[cm]?tsx?$/.test(path) || (strips && (isForNode(path, projects) || hasLoaded(path))),
    require: required,
    import: (path) => imported(path).finally(() => (loaded = undefined)),
  };
}
