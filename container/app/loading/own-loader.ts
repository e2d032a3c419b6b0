import { createJiti } from 'jiti';
import { hasCode } from '../../util/failures';
import type { Compiler } from './compiler';
import { isUnreadable, type Host } from './host';
import { createLinker } from './linker';
import { onSourceLines } from './source-lines';

export type Jiti = ReturnType<typeof createJiti>;

type SourceFile = Parameters<Jiti['transform']>[0];

export interface LoaderOptions {
  /** Is offered each file first. Without one, every file is loaded afresh. */
  host?: Host;
  /** Hears of each tsconfig.json that is used. */
  onTsconfig?(file: string): void;
}

const HOST_MODULE = 'mdb-container:host';

/** Code that hands over the host's copy of a file, if the host can load it. */
function borrowed(host: Host, { filename, async }: SourceFile, loaded: Map<string, unknown>): string | undefined {
  if (!host.reads(filename!)) return undefined;
  try {
    // Now, since by the time that the code runs, jiti has put an empty module under this name in Node's cache.
    loaded.set(filename!, host.require(filename!));
    return `module.exports = require('${HOST_MODULE}').loaded.get(${JSON.stringify(filename)});`;
  } catch (error) {
    if (async && hasCode(error, 'ERR_REQUIRE_ASYNC_MODULE'))
      return `module.exports = await require('${HOST_MODULE}').import(${JSON.stringify(filename)});`;
    if (isUnreadable(error)) return undefined;
    throw error;
  }
}

/** For the files that the host cannot load. TypeScript compiles `.ts` files, and jiti links modules of either kind. */
export function createLoader({ host, onTsconfig }: LoaderOptions): Jiti {
  const link = createLinker();
  const loaded = new Map<string, unknown>();
  let compiler: Compiler | undefined;

  const compile = (file: SourceFile): string => {
    if (!file.ts) return link(file);
    compiler ??= new (require('./compiler') as typeof import('./compiler')).Compiler();
    const { code, map, tsconfig } = compiler.compile(file.filename!);
    if (tsconfig) onTsconfig?.(tsconfig);
    return link({ ...file, source: code, ts: false, babel: { comments: false, plugins: [onSourceLines(map)] } });
  };

  return createJiti(__filename, {
    interopDefault: false,
    fsCache: false,
    transform: (file) => ({ code: (host && borrowed(host, file, loaded)) ?? compile(file) }),
    virtualModules: {
      [HOST_MODULE]: { loaded, import: host?.import },
      // So that a bean gets the running container's error classes, even where the package is not installed beside it.
      get 'mdb-container'() {
        return module.require('../../index') as unknown;
      },
    },
  });
}
